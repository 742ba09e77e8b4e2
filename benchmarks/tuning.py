"""Times `paraph tune` on made-up decisions, beside only parsing them with `json.loads`.

python -m benchmarks.tuning [--events 1000000] [--keep FOLDER]
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from paraph.daemon.clock import rfc3339
from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.chain import Link, sign_event
from paraph.daemon.wire.events import DecisionEvent
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.reasons import Reason
from paraph.models.policy import Policy
from paraph.models.verifier import Verifier
from tests.rig.processes import PARAPH

SHOPS = 12
PADS = ("wacom-stu-540", "topaz-hsb", "signotec-delta")
SALES_PER_CUSTOMER = 10


def write_events(path: Path, count: int) -> None:
    """They have the size of real ones. Only the first is validly signed, which tuning ignores."""
    body = DecisionEvent(
        str(uuid.uuid4()), "", "", Policy.STANDARD, Outcome.NO_DECISION, Reason.SHADOW,
        Verifier().versions, false_accept_percent=2, threshold=1.409, signers=1,
        channels=["pressure"], scores=dict.fromkeys(("raw", "best", "normalised"), 1 / 3),
    )  # fmt: skip
    link = Link("decision", "", "till", "0" * 16, 1, "", clock_synced=True, previous="0" * 43)
    first = sign_event(link, body, PrivateKey.generate())
    usual, chance = json.loads(first.encode()), random.Random(0)
    with path.open("w") as file:
        for seq in range(1, count + 1):
            customer = chance.randrange(count // SALES_PER_CUSTOMER + 1)
            shop = customer % SHOPS
            own = {"seq": seq, "time": rfc3339(1.8e9 + seq * 3e6 / count), "site": f"shop-{shop}"}
            own |= {"customer": f"c-{customer}", "transaction": str(seq), "pad": PADS[shop % 3]}
            own["score"] = chance.gauss(6.5 + shop / 8 - shop % 3 / 2, 3)
            print(json.dumps(usual | own), file=file)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--keep", type=Path, help="Leave the events and the plot in this folder.")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        events = (options.keep or Path(scratch)) / "events.jsonl"
        write_events(events, options.events)
        start_s = time.process_time()
        with events.open("rb") as file:
            for line in file:
                json.loads(line)
        parsing_s = time.process_time() - start_s
        command = [*PARAPH, "tune", events, "--plot", events.with_name("tune.png")]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        assert status == 0
        cpu_s = usage.ru_utime + usage.ru_stime
        print(f"\n{events.stat().st_size / 1e6:.0f} MB. json.loads: {parsing_s:.1f} s of CPU")
        print(f"paraph tune: {cpu_s:.1f} s of CPU and {usage.ru_maxrss / 1000:.0f} MB")


if __name__ == "__main__":
    main()
