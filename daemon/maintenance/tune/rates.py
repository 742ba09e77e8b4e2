"""Groups attempts into sales, and counts the sales and customers that each point turns away."""

from collections import Counter
from datetime import UTC, datetime
from typing import Any

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from paraph.daemon.maintenance.tune.attempts import POINTS_PERCENT, Attempts

MAX_RETRY_S = 600  # Tills use receipt numbers again, so a later attempt is another sale.
TRIES = 3  # The manual tells a till to ask at most this often.


class TurnedAway(Struct, frozen=True):
    """Each list has a share in per cent for each of the operating points."""

    name: str
    sales: int
    customers: int
    first_tries_percent: list[float]
    sales_percent: list[float]  # No recorded attempt of these sales would pass.
    customers_percent: list[float]  # These customers have at least one such sale.


class Tuning(Struct, frozen=True):
    first_day: str
    last_day: str
    attempts: int
    replays: int
    sales_with_retry: int
    applied_percent: float | None  # Most of the decisions were made at this point.
    false_accept_percent: tuple[float, ...]
    false_accept_three_tries_percent: list[float]
    total: TurnedAway
    shops: list[TurnedAway]
    pads: list[TurnedAway]
    left_out: dict[str, int]


def tune(attempts: Attempts) -> Tuning:
    order = np.argsort(attempts.rows["sale"], kind="stable")
    rows, unix_s, kinds = attempts.rows[order], attempts.unix_s[order], attempts.kinds
    ended = (np.diff(rows["sale"]) != 0) | (np.abs(np.diff(unix_s)) > MAX_RETRY_S)
    starts = np.flatnonzero(np.append(True, ended | (rows["told_accepted"][:-1] == 1)))
    thresholds = np.array([kind.thresholds or POINTS_PERCENT for kind in kinds])
    failed = attempts.scores[order, None] < thresholds[rows["kind"]]  # (attempts, points)
    first_failed, all_failed = failed[starts], np.logical_and.reduceat(failed, starts)
    sales = rows[starts]

    def grouped(names_by_kind: list[str]) -> list[TurnedAway]:
        names, numbers = np.unique(names_by_kind, return_inverse=True)
        by_name = np.argsort(own := numbers[sales["kind"]])
        parts = np.split(by_name, np.cumsum(np.bincount(own)))
        return [
            _turned_away(str(name), sales["customer"][part], first_failed[part], all_failed[part])
            for name, part in zip(names, parts, strict=False)
            if len(part)
        ]

    applied: Counter[float | None] = Counter()
    for kind, count in zip(kinds, np.bincount(rows["kind"]), strict=False):
        applied[kind.applied_percent] += count
    return Tuning(
        first_day=_day(unix_s.min()),
        last_day=_day(unix_s.max()),
        attempts=len(rows),
        replays=int(np.isinf(attempts.scores).sum()),
        sales_with_retry=int((np.diff(starts, append=len(rows)) > 1).sum()),
        applied_percent=applied.most_common(1)[0][0],
        false_accept_percent=POINTS_PERCENT,
        false_accept_three_tries_percent=_percent(
            1 - (1 - np.array(POINTS_PERCENT) / 100) ** TRIES
        ),
        total=_turned_away("all", sales["customer"], first_failed, all_failed),
        shops=grouped([kind.site for kind in kinds]),
        pads=grouped([kind.pad for kind in kinds]),
        left_out=attempts.left_out,
    )


def _turned_away(
    name: str, customers: NDArray[Any], first_failed: NDArray[Any], all_failed: NDArray[Any]
) -> TurnedAway:
    distinct, numbers = np.unique(customers, return_inverse=True)
    struck = [np.count_nonzero(np.bincount(numbers[column])) for column in all_failed.T]
    return TurnedAway(
        name=name,
        sales=len(customers),
        customers=len(distinct),
        first_tries_percent=_percent(first_failed.mean(axis=0)),
        sales_percent=_percent(all_failed.mean(axis=0)),
        customers_percent=_percent(np.array(struck) / len(distinct)),
    )


def _percent(shares: NDArray[Any]) -> list[float]:
    return [round(100 * float(share), 3) for share in shares]


def _day(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).date().isoformat()
