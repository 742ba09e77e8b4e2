"""What the desk has done since the daemon started. It stays in memory, to spare the card."""

import logging
from collections import Counter, deque
from dataclasses import dataclass, field

from paraph.daemon.wire.answers import Outcome, Response
from paraph.daemon.wire.requests import Call, Op

LATENCIES_KEPT = 100

log = logging.getLogger(__name__)


@dataclass
class Tally:
    requests: int = 0
    refused: int = 0
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    latencies_ms: deque[float] = field(default_factory=lambda: deque(maxlen=LATENCIES_KEPT))

    def count_answer(self, call: Call, response: Response) -> None:
        self.outcomes[response.outcome] += 1
        if call.op is not Op.FINISH:  # the log names no customer: `erase` could not reach it
            reason = f" ({response.reason})" if response.reason else ""
            log.info("%s %s: %s%s", call.op, response.request_id, response.outcome, reason)

    def time_decision(self, duration_s: float) -> None:
        self.latencies_ms.append(round(duration_s * 1000, 1))
