"""Simulates a bad connection by delaying, dropping and corrupting a pad's traffic."""

import math
import random
from dataclasses import dataclass

from paraph.drivers.transports import Chunk


@dataclass(frozen=True)
class Faults:
    clump_s: float = 0.0  # deliver only this often, as a buffering adapter or a busy host does
    loss: float = 0.0  # the share of reports that vanish
    garbage: float = 0.0  # the share of reports that are followed by random bytes
    unplug_after_s: float = math.inf  # from the start of a signature
    seed: int = 0


NO_FAULTS = Faults()


def disturb(traffic: list[Chunk], faults: Faults) -> list[Chunk]:
    """Return the traffic as the host receives it, until the pad is unplugged."""
    chance = random.Random(faults.seed)
    disturbed = []
    for sent_s, data in traffic:
        if sent_s >= faults.unplug_after_s:
            break
        at_s = math.ceil(sent_s / faults.clump_s) * faults.clump_s if faults.clump_s else sent_s
        if chance.random() >= faults.loss:
            disturbed.append(Chunk(at_s, data))
        if chance.random() < faults.garbage:
            disturbed.append(Chunk(at_s, chance.randbytes(chance.randint(1, 12))))
    return disturbed
