"""Many decisions and many customers: the real desk, store and verifier on a simulated clock."""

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
from tests.daemon.counter import Counter

FILLER_BYTES = 4000  # each template has pages of its own, so its size adds nothing to a look-up
BATCH = 1000


def measure_soak(folder: Path, decisions: int) -> dict[str, str]:
    """Every signature is a fresh one, so that each is accepted and remembered against replay."""
    counter, signer, resident_mb = Counter(folder), Signer(1), []
    counter.ask("enrol", *map(signer.sign, range(5)), customer="c")
    for number in range(decisions):
        assert counter.verify(signer.sign(5 + number), "c")["outcome"] != "no_decision"
        _tidy(counter)
        if number + 1 in (decisions // 10, decisions):
            resident_mb.append(_resident_mb())
    growth_mb = resident_mb[1] - resident_mb[0]
    return {f"Growth from decision {decisions // 10} to {decisions}": f"{growth_mb:+.1f} MB"}


def measure_crowd(folder: Path, sample: Sample, customers: int) -> dict[str, str]:
    counter = Counter(folder)
    template = encode_template(paraph.enrol(sample.references))
    for first in range(0, customers, BATCH):
        with counter.store.transaction():
            for number in range(first, min(first + BATCH, customers)):
                real = number % (customers // 10) == 0
                customer = counter.store.customers.add(f"c{number}")
                stored = template if real else os.urandom(FILLER_BYTES)
                counter.store.customers.set_template(customer, stored, 1)
    counter.store.close()
    os.sync()  # or the first commits would wait for the filling to reach the disk

    def request_ms() -> float:
        waits_s = []
        for place, signature in enumerate(sample.questioned):
            start_s = time.perf_counter()
            answer = counter.verify(signature, f"c{place * customers // 10}")
            waits_s.append(time.perf_counter() - start_s)
            assert answer["outcome"] != "no_decision", answer
        return median(waits_s) * 1e3

    before_mb, start_s = _resident_mb(), time.perf_counter()
    others = set(threading.enumerate())
    counter.start()
    opening_ms, at_once_ms = (time.perf_counter() - start_s) * 1e3, request_ms()
    for integrity_check in set(threading.enumerate()) - others:
        integrity_check.join()
    later_ms = request_ms()
    growth_mb = _resident_mb() - before_mb
    counter.store.close()
    return {
        f"{customers} customers": f"opens in {opening_ms:.0f} ms; a whole request takes "
        f"{at_once_ms:.0f} ms at once and {later_ms:.0f} ms later; memory {growth_mb:+.1f} MB"
    }


def _resident_mb() -> float:
    return psutil.Process().memory_info().rss / 1e6


def _tidy(counter: Counter) -> None:
    """What the daemon's loop would do between two customers."""
    counter.ask("unlock", customer="c")
    counter.answers.clear()
    counter.progress.clear()
    counter.clock.advance(60)
    counter.prune()
