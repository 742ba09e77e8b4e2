"""`paraph check`: is this box fit for service?"""

import msgspec

from paraph.cli.options import ConfigOption, JsonOption
from paraph.errors import ParaphError


def command(config: ConfigOption, as_json: JsonOption = False) -> None:
    """Prove the permissions, keys, store, clock, broker and pad, and name each remedy.

    It changes nothing, and may run beside the daemon. A warning does not make it fail.
    """
    from paraph.daemon.config import load_config

    settings = load_config(config)

    from paraph.daemon.clock import Clock
    from paraph.daemon.maintenance.check import Grade, check_box

    failed = []
    for finding in check_box(settings, Clock()):
        line = f"{finding.result:8}{finding.check:12}{finding.message}"
        print(msgspec.json.encode(finding).decode() if as_json else line, flush=True)
        if finding.result is Grade.FAILED:
            failed.append(finding.check)
    if failed:
        raise ParaphError("unfit", f"failed: {', '.join(failed)}; the remedies are above")
