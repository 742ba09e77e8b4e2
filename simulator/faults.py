"""What can go wrong with a signature: at the pen, on the connection and on a busy box."""

import math
import random
from dataclasses import dataclass

from paraph.drivers.transports import Chunk


@dataclass(frozen=True)
class Faults:
    """Times count from the start of a signature, and shares run from 0 to 1."""

    clump_s: float = 0.0  # deliver only this often, as a buffering adapter or a busy host does
    loss: float = 0.0  # the share of reports that vanish
    garbage: float = 0.0  # the share of reports that are followed by random bytes
    unplug_after_s: float = math.inf
    seed: int = 0
    stall_s: float = 0.0  # the host reads nothing for this long
    pause_s: float = 0.0  # the writer takes the pen away for this long, at a lift
    at_share: float = 0.5  # how far into the signature the stall or the pause comes
    stop_share: float = 1.0  # the writer walks away after this share of the time in contact
    stop_after_mm: float = math.inf  # or after this much ink
    stuck_tip: float | None = None  # from the first contact on, the air reads as this pressure
    air_pressure: float = 0.0  # a worn pen's sensor reads this at rest, and reports it as contact
    pressure_gain: float = 1.0  # above 1, the pad sends more pressure than it declares


NO_FAULTS = Faults()


def disturb(traffic: list[Chunk], faults: Faults, queue_reports: float = math.inf) -> list[Chunk]:
    """Return the traffic as the host receives it, until the pad is unplugged.

    In a stall the host keeps the first `queue_reports` reports, and drops the rest.
    """
    chance = random.Random(faults.seed)
    stall_from_s = faults.at_share * traffic[-1].arrival_mono if traffic else 0.0
    disturbed, queued = [], 0
    for sent_s, data in traffic:
        if sent_s >= faults.unplug_after_s:
            break
        at_s = sent_s
        if stall_from_s <= sent_s < stall_from_s + faults.stall_s:
            at_s, queued = stall_from_s + faults.stall_s, queued + 1
            if queued > queue_reports:
                continue
        if faults.clump_s:
            at_s = math.ceil(at_s / faults.clump_s) * faults.clump_s
        if chance.random() >= faults.loss:
            disturbed.append(Chunk(at_s, data))
        if chance.random() < faults.garbage:
            disturbed.append(Chunk(at_s, chance.randbytes(chance.randint(1, 12))))
    return disturbed
