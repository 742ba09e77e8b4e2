"""`paraph run`: the daemon."""

import faulthandler
import logging
import signal

from paraph.cli.options import ConfigOption


def command(config: ConfigOption) -> None:
    """Run the daemon: read the pad, and answer requests over MQTT."""
    from paraph.daemon.config import load_config

    settings = load_config(config)

    from paraph.daemon.clock import Clock
    from paraph.daemon.service import Service
    from paraph.daemon.store.keys import load_keys
    from paraph.daemon.store.state_dir import lock_state_dir
    from paraph.drivers.formats.model_files import read_calibration, read_cohort
    from paraph.logging import start_logging
    from paraph.memory import SWAP_WARNING, keep_memory_off_disk
    from paraph.models.verifier import Verifier

    faulthandler.enable()  # The watchdog's SIGABRT then shows where each thread stood.
    start_logging()
    locked = keep_memory_off_disk()
    chosen = settings.verifier
    verifier = Verifier(
        chosen.engine, read_cohort(chosen.cohort), read_calibration(chosen.calibration)
    )
    with lock_state_dir(settings.state_dir):
        service = Service(settings, load_keys(settings.state_dir), verifier, Clock())
        for number in (signal.SIGTERM, signal.SIGINT):
            signal.signal(number, lambda *_: service.stop())
        if not locked:
            logging.warning(SWAP_WARNING)
        service.run()
