"""Collects the scored decisions in columns, each once, and counts what is left out."""

from array import array
from collections import Counter, defaultdict
from collections.abc import Hashable
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from paraph.daemon.maintenance.tune.reading import RecordedEvent, Versions
from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.signers import percent_per_signer
from paraph.models.calibration import Calibration

POINTS_PERCENT = (0.1, 0.2, 0.5, 1, 2, 5, 10)
BLANKED = "blanked by an erasure"

_ROW = np.dtype(
    [(name, "i8") for name in ("stream", "seq", "kind", "customer", "sale", "told_accepted")]
)


class Kind(Struct, frozen=True):
    """What many decisions have in common."""

    site: str = ""
    pad: str = ""
    applied_percent: float | None = None
    thresholds: tuple[float, ...] = ()  # There is one for each of POINTS_PERCENT.
    left_out: str | None = None  # It says why these decisions cannot be used.


class Attempts(Struct, frozen=True):
    """The arrays have an entry for each scored decision, in the order of each box's chain."""

    rows: NDArray[Any]  # `customer` and `sale` are hashes, and `kind` is an index into `kinds`.
    unix_s: NDArray[np.float64]
    scores: NDArray[np.float64]  # A replay has -inf, as no threshold lets it in.
    kinds: list[Kind]
    left_out: dict[str, int]


class AttemptCollector:
    """It keeps 64 bytes for each decision, so that a fleet's year fits in memory."""

    def __init__(self, calibration: Calibration) -> None:
        self._calibration, self._version = calibration, calibration.version
        self._integers, self._floats = array("q"), array("d")
        self._streams: dict[Hashable, int] = defaultdict(lambda: len(self._streams))
        self._kind_numbers: dict[Hashable, int] = {}
        self._kinds: list[Kind] = []

    def add(self, event: RecordedEvent) -> None:
        if event.type != "decision":
            return
        shared = (
            (event.site, event.pad, event.false_accept_percent, event.signers, event.channels),
            (event.versions, event.blanked, event.score is None and (event.reason,)),
        )
        if (kind := self._kind_numbers.get(shared)) is None:
            kind = self._kind_numbers[shared] = len(self._kinds)
            self._kinds.append(self._kind_of(event))
        stream = self._streams[event.site, event.device, event.epoch]
        sale = hash((event.site, event.device, event.customer, event.transaction))
        told_accepted = event.outcome == Outcome.ACCEPTED
        self._integers.extend((stream, event.seq, kind, hash(event.customer), sale, told_accepted))
        never = event.score is None or event.verdict_reason == Reason.REPLAY
        self._floats.extend((event.time.timestamp(), -np.inf if never else event.score or 0.0))

    def finish(self) -> Attempts:
        rows, floats = np.frombuffer(self._integers, _ROW), np.frombuffer(self._floats)
        causes = np.array([kind.left_out or "" for kind in self._kinds], str)
        # A copy that was blanked later sorts first, so an erased customer stays out.
        order = np.lexsort(((causes != BLANKED)[rows["kind"]], rows["seq"], rows["stream"]))
        place = rows[["stream", "seq"]][order]
        once = np.delete(order, np.flatnonzero(place[1:] == place[:-1]) + 1)
        left_out = Counter({"repeats of an event": len(order) - len(once)})
        for cause, count in zip(causes, np.bincount(rows["kind"][once]), strict=False):
            left_out[str(cause)] += int(count) if cause else 0
        used = once[(causes == "")[rows["kind"][once]]]
        unix_s, scores = floats.reshape(-1, 2)[used].T
        return Attempts(rows[used], unix_s, scores, self._kinds, dict((+left_out).most_common()))

    def _kind_of(self, event: RecordedEvent) -> Kind:
        versions = event.versions or Versions()
        if event.blanked:
            return Kind(left_out=BLANKED)
        if event.score is None:
            return Kind(left_out=f"without a score ({event.reason})")
        if event.channels is None or not event.signers:
            return Kind(left_out="from paraph 0.1.0, whose scores had another scale")
        wanted = (self._version, versions.engine, event.channels)
        for fit in self._calibration.fits:
            if (versions.calibration, fit.engine, frozenset(fit.channels)) == wanted:
                thresholds = (
                    fit.threshold_at(percent_per_signer(each, event.signers))
                    for each in POINTS_PERCENT
                )
                pad = event.pad or "unknown"
                return Kind(event.site, pad, event.false_accept_percent, tuple(thresholds))
        return Kind(
            left_out=f"scored with calibration {versions.calibration}, which --calibration can give"
        )
