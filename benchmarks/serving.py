"""The daemon as a till meets it: real processes, real mosquitto, a virtual pad in real time."""

import threading
import time
from collections import defaultdict
from pathlib import Path
from statistics import median

import psutil

import paraph
from benchmarks.computing import Timing, seconds, yardstick
from benchmarks.samples import Sample
from paraph.models.signature import Signature
from paraph.simulator.bench import through_pad
from tests.daemon.box import Box
from tests.rig import Rig

PAD = "wacom-v"
IDLE_S = 10


def time_sales(folder: Path, sample: Sample, rounds: int) -> dict[str, Timing]:
    """Answers are timed by the clock, at the client. A whole sale is the processor time of the
    daemon and its children, from the request to the stability event."""
    box = Box(folder / "state")
    references = [through_pad(PAD, reference) for reference in sample.references]
    assert box.ask("enrol", *references, customer="c")["outcome"] == "done"
    box.store.close()
    template, stocks_s = paraph.enrol(sample.references, force=True), []
    times_s = defaultdict[str, list[float]](list)
    with Rig(folder, model=PAD) as rig:
        daemon = psutil.Process(rig.daemon.process.pid)
        rig.client.wait("event/stability")
        for signature in sample.questioned[:rounds]:
            used_s = _processor_s(daemon)
            times_s["From `finish` to the answer"].append(_sell(rig, "verify", signature))
            used_s = _processor_s(daemon) - used_s
            rig.client.ask("unlock", customer="c")
            for name, image in {"The same for `capture`": False, "With `image`": True}.items():
                times_s[name].append(_sell(rig, "capture", signature, image=image))
            times_s["A whole sale"].append(used_s)
            stocks_s.append(seconds(yardstick(template, signature)))
    return {name: Timing(median(own), median(stocks_s)) for name, own in times_s.items()}


def _sell(rig: Rig, op: str, signature: Signature, **fields: object) -> float:
    """Return the wait from `finish` to the answer."""
    request_id = rig.client.send(op, customer="c", transaction="t", **fields)
    rig.client.wait("progress", request_id=request_id, step="waiting")
    rig.pad.play(signature)
    start_s = time.perf_counter()
    rig.client.send("finish", target=request_id)
    answer = rig.client.wait(f"response/{op}", request_id=request_id)
    waited_s = time.perf_counter() - start_s
    assert answer["outcome"] in ("accepted", "rejected", "done"), answer
    if op == "verify":
        rig.client.wait("event/stability", request_id=request_id)
    return waited_s


def _processor_s(daemon: psutil.Process) -> float:
    return sum(daemon.cpu_times()[:4])


def measure_footprint(folder: Path, sample: Sample) -> dict[str, str]:
    """Resident memory is summed over the daemon and its children, shared pages counted in each."""
    with Rig(folder, model=PAD) as rig:
        daemon = psutil.Process(rig.daemon.process.pid)
        with _Peak(daemon) as enrolling:
            answer = rig.sign("enrol", [*sample.references, *sample.questioned], customer="c")
            rig.client.wait("event/stability", request_id=answer["request_id"])
        with _Peak(daemon) as verifying:
            answer = rig.verify("c", sample.questioned[-1])
            rig.client.wait("event/stability", request_id=answer["request_id"])
        before_s = sum(daemon.cpu_times()[:2])
        time.sleep(IDLE_S)
        return {
            "Resident after enrolling and verifying": f"{_resident_mb(daemon):.0f} MB",
            "Peak of a verification, with its stability": f"{verifying.most_mb:.0f} MB",
            "Peak of an enrolment": f"{enrolling.most_mb:.0f} MB",
            "Processor when idle": f"{(sum(daemon.cpu_times()[:2]) - before_s) / IDLE_S:.1%}",
        }


class _Peak(threading.Thread):
    def __init__(self, daemon: psutil.Process) -> None:
        super().__init__()
        self._watched, self._over, self.most_mb = daemon, threading.Event(), 0.0

    def run(self) -> None:
        while not self._over.wait(0.02):
            self.most_mb = max(self.most_mb, _resident_mb(self._watched))

    def __enter__(self) -> "_Peak":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()
        self.join()


def _resident_mb(daemon: psutil.Process) -> float:
    try:
        return sum(each.memory_info().rss for each in [daemon, *daemon.children()]) / 1e6
    except psutil.NoSuchProcess:  # a child ended under the count
        return _resident_mb(daemon)
