"""The daemon as a till meets it: real processes, real mosquitto, a virtual pad in real time."""

import threading
import time
from pathlib import Path
from statistics import median

import psutil

import paraph
from benchmarks.computing import Timing, seconds, yardstick
from benchmarks.samples import Sample
from paraph.simulator.bench import through_pad
from tests.daemon.box import Box
from tests.rig import Rig

PAD = "wacom-v"
IDLE_S = 10


def time_answer(folder: Path, sample: Sample, rounds: int) -> Timing:
    """By the clock, from publishing `finish` until the signed answer is at the client."""
    box = Box(folder / "state")
    references = [through_pad(PAD, reference) for reference in sample.references]
    assert box.ask("enrol", *references, customer="c")["outcome"] == "done"
    box.store.close()
    template, waits_s, stocks_s = paraph.enrol(sample.references, force=True), [], []
    with Rig(folder, model=PAD) as rig:
        for signature in sample.questioned[:rounds]:
            request_id = rig.client.send("verify", customer="c", transaction="t")
            rig.client.wait("progress", request_id=request_id, step="waiting")
            rig.pad.play(signature)
            start_s = time.perf_counter()
            rig.client.send("finish", target=request_id)
            answer = rig.client.wait("response/verify", request_id=request_id)
            waits_s.append(time.perf_counter() - start_s)
            assert answer["outcome"] != "no_decision", answer
            rig.client.wait("event/stability", request_id=request_id)
            rig.client.ask("unlock", customer="c")
            stocks_s.append(seconds(yardstick(template, signature)))
    return Timing(median(waits_s), median(stocks_s))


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
