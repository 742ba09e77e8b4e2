"""Many decisions and many customers: the real daemon on a simulated clock."""

import os
import threading
import time
from pathlib import Path
from statistics import median

import psutil

import paraph
from benchmarks.samples import Sample
from paraph.models.template import encode_template
from paraph.simulator.signers import Signer
from tests.daemon.box import Box

FILLER_BYTES = 4000  # each template has pages of its own, so its size adds nothing to a look-up
BATCH = 1000


def measure_soak(folder: Path, decisions: int) -> dict[str, str]:
    """Every signature is a fresh one, so that each is accepted and remembered against replay."""
    box, signer, resident_mb = Box(folder), Signer(1), []
    box.ask("enrol", *map(signer.sign, range(5)), customer="c")
    for number in range(decisions):
        assert box.verify(signer.sign(5 + number), "c")["outcome"] != "no_decision"
        _tidy(box)
        if number + 1 in (decisions // 10, decisions):
            resident_mb.append(_resident_mb())
    growth_mb = resident_mb[1] - resident_mb[0]
    return {f"Growth from decision {decisions // 10} to {decisions}": f"{growth_mb:+.1f} MB"}


def measure_crowd(folder: Path, sample: Sample, customers: int) -> dict[str, str]:
    box = Box(folder)
    template = encode_template(paraph.enrol(sample.references))
    for first in range(0, customers, BATCH):
        with box.store.transaction():
            for number in range(first, min(first + BATCH, customers)):
                real = number % (customers // 10) == 0
                customer = box.store.customers.add(f"c{number}")
                stored = template if real else os.urandom(FILLER_BYTES)
                box.store.customers.set_template(customer, stored, 1)
    box.store.close()
    os.sync()  # or the first commits would wait for the filling to reach the disk

    def request_ms() -> float:
        waits_s = []
        for place, signature in enumerate(sample.questioned):
            start_s = time.perf_counter()
            answer = box.verify(signature, f"c{place * customers // 10}")
            waits_s.append(time.perf_counter() - start_s)
            assert answer["outcome"] != "no_decision", answer
        return median(waits_s) * 1e3

    before_mb, start_s = _resident_mb(), time.perf_counter()
    others = set(threading.enumerate())
    box.start()
    opening_ms, at_once_ms = (time.perf_counter() - start_s) * 1e3, request_ms()
    for integrity_check in set(threading.enumerate()) - others:
        integrity_check.join()
    later_ms = request_ms()
    growth_mb = _resident_mb() - before_mb
    box.store.close()
    return {
        f"{customers} customers": f"opens in {opening_ms:.0f} ms; a whole request takes "
        f"{at_once_ms:.0f} ms at once and {later_ms:.0f} ms later; memory {growth_mb:+.1f} MB"
    }


def _resident_mb() -> float:
    return psutil.Process().memory_info().rss / 1e6


def _tidy(box: Box) -> None:
    """What the daemon's loop would do between two customers."""
    box.ask("unlock", customer="c")
    box.answers.clear()
    box.progress.clear()
    box.clock.advance(60)
    box.prune()
