"""The long run: `make fault-test`."""

import argparse
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.faults.record import broken_promises
from tests.faults.run import Run


def one_box(folder, seed, kills):
    run = Run(folder, seed)
    record = run.go(kills)
    endings = Counter(
        f"verify: {answer['outcome']} {answer['reason'] or ''}"
        for request_id, answer in record.repeated.items()
        if record.asked[request_id].op == "verify"
    )
    totals = Counter({"requests admitted": len(record.repeated), "events": len(record.stored)})
    return run.dealt + endings + totals, broken_promises(record)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=500, help="at least so many in all")
    parser.add_argument("--boxes", type=int, default=5, help="side by side, each with its broker")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    options = parser.parse_args()
    folder, began = Path(tempfile.mkdtemp(prefix="paraph-faults-")), time.monotonic()
    print(f"seed {options.seed}; the logs are in {folder} until it has passed", flush=True)
    kills = -(-options.kills // options.boxes)
    with ProcessPoolExecutor(options.boxes) as pool:
        boxes = [
            pool.submit(one_box, folder / str(box), options.seed + box, kills)
            for box in range(options.boxes)
        ]
        results = [box.result() for box in boxes]
    for name, number in sorted(sum((counts for counts, _ in results), Counter()).items()):
        print(f"{number:7} {name}")
    broken = [promise for _, promises in results for promise in promises]
    for promise in broken:
        print("BROKEN", *promise)
    print(f"{len(broken)} promises broken in {(time.monotonic() - began) / 60:.0f} minutes")
    if broken:
        sys.exit(1)
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
