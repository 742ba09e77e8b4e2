"""Times an import of many customers beside a running daemon, while a till goes on selling.

    python -m benchmarks.importing [--customers 10000] [--office] [--manifest CORPUS.csv]

The writers of the corpus, or synthetic ones, are listed again and again under new ids, with five
files each. Every customer's files are read and trained on anew.
"""

import argparse
import csv
import itertools
import os
import subprocess
import tempfile
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from statistics import median

import psutil

from paraph.evaluation.manifest import by_writer, read_manifest
from paraph.models.policy import DEFAULT_REFERENCES
from paraph.simulator.signers import Signer
from tests.evaluation.corpus import write_corpus
from tests.rig import Mosquitto, Rig
from tests.rig.office import Office
from tests.rig.processes import PARAPH

SALES_BEFORE = 5
SIGNER = Signer(2003)


def write_manifest(path: Path, corpus: Path, customers: int) -> None:
    writers = itertools.cycle(by_writer(read_manifest(corpus.resolve())))
    with path.open("w", newline="") as file:
        rows = csv.writer(file)
        rows.writerow(["path", "format", "writer", "label"])
        for number, writer in zip(range(customers), writers, strict=False):
            for entry in writer.genuine[:DEFAULT_REFERENCES]:
                rows.writerow([entry.path, entry.format, f"c-{number}", "genuine"])


def sell(rig: Rig, attempt: int) -> float:
    """Return the seconds from `finish` to the answer, which must be a verdict."""
    request_id = rig.client.send("verify", customer="regular", transaction=str(attempt))
    rig.client.wait("progress", request_id=request_id, step="waiting")
    rig.pad.play(SIGNER.sign(attempt))
    start_s = time.perf_counter()
    rig.client.send("finish", target=request_id)
    answer = rig.client.wait("response/verify", request_id=request_id)
    assert answer["outcome"] != "no_decision", answer
    return time.perf_counter() - start_s


def watch_memory(process: subprocess.Popen, sizes_mb: list[float]) -> None:
    """Sum over the import and its workers, with shared pages counted once."""
    while process.poll() is None:
        with suppress(psutil.Error):
            parent = psutil.Process(process.pid)
            family = [parent, *parent.children()]
            sizes_mb.append(sum(each.memory_full_info().pss for each in family) / 1e6)
        time.sleep(1)


def start_shop(stack: ExitStack, folder: Path, with_office: bool) -> tuple[Rig, list]:
    """Return the box, and the import's command without its manifest."""
    if not with_office:
        rig = stack.enter_context(Rig(folder / "box"))
        return rig, ["import", "--config", rig.daemon.config]
    broker = stack.enter_context(Mosquitto(folder))
    office = stack.enter_context(Office(folder / "office", {"mqtt.port": broker.port}))
    settings = {"office.public_key": office.command("key").strip(), "office.sync_interval_s": 1}
    rig = Rig(folder / "box", broker=broker, settings=settings)
    for part in (rig.daemon, rig.pad, rig.client):
        stack.enter_context(part)
    while not (devices := office.objects("devices")):
        pass
    office.command("approve", "--may-enrol", devices[0]["fingerprint"])
    time.sleep(3)  # The box learns of it at its next heartbeat.
    return rig, ["office", "import", "--config", office.config]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--customers", type=int, default=10_000)
    parser.add_argument("--office", action="store_true")
    parser.add_argument("--manifest", type=Path)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name, ExitStack() as stack:
        folder = Path(name)
        corpus = options.manifest or write_corpus(folder, range(50), DEFAULT_REFERENCES, 0)
        write_manifest(folder / "customers.csv", corpus, options.customers)
        rig, arguments = start_shop(stack, folder, options.office)
        rig.enrol("regular", SIGNER, references=DEFAULT_REFERENCES)
        attempts = itertools.count(10)
        before_s = [sell(rig, next(attempts)) for _ in range(SALES_BEFORE)]

        command = [*PARAPH, *arguments, folder / "customers.csv"]
        with (folder / "output").open("w") as output:
            started, process = os.times(), subprocess.Popen(command, stdout=output)
        stack.callback(process.kill)
        sizes_mb, during_s, ended = [], [], []

        def watch() -> None:
            watch_memory(process, sizes_mb)
            ended.append(os.times())

        (watcher := threading.Thread(target=watch, daemon=True)).start()
        while watcher.is_alive():
            during_s.append(sell(rig, next(attempts)))
            watcher.join(10)
        cpu_s = sum(ended[0][2:4]) - sum(started[2:4])
        print((folder / "output").read_text().splitlines()[-1])
        print(f"{ended[0].elapsed - started.elapsed:.0f} s on {os.cpu_count()} cores")
        print(f"{1000 * cpu_s / options.customers:.0f} ms of CPU a customer, with the start")
        half = len(sizes_mb) // 2 + 1
        print(f"Peak memory: {max(sizes_mb[:half]):.0f} MB by half way, {max(sizes_mb):.0f} in all")
        print(
            f"From finish to answer: {1000 * median(before_s):.0f} ms before; in {len(during_s)} "
            f"sales meanwhile, {1000 * median(during_s):.0f} ms, at most {1000 * max(during_s):.0f}"
        )


if __name__ == "__main__":
    main()
