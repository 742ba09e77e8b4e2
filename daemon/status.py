"""Builds `status` and `metrics`. A reading that the kernel does not offer is left out."""

import logging
import resource
import shutil
import statistics
from collections import Counter, deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from paraph.daemon.inbox import Inbox
from paraph.daemon.office_client import OfficeClient
from paraph.daemon.pad_input import PadInput
from paraph.daemon.publisher import Publisher
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.wire.answers import Outcome, Response
from paraph.daemon.wire.health import DeviceState, Metrics, PadState, Status
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Call

LATENCIES_KEPT = 100

log = logging.getLogger(__name__)


@dataclass
class Counters:
    """What the daemon has done since it started. This stays in memory, to spare the card."""

    requests: int = 0
    refused: int = 0
    outcomes: Counter[Outcome] = field(default_factory=Counter)
    latencies_ms: deque[float] = field(default_factory=lambda: deque(maxlen=LATENCIES_KEPT))

    def count_answer(self, call: Call, response: Response) -> None:
        self.outcomes[response.outcome] += 1
        if call.op is not Op.FINISH:  # No customer is named, because `erase` cannot reach a log.
            reason = f" ({response.reason})" if response.reason else ""
            log.info("%s %s: %s%s", call.op, response.request_id, response.outcome, reason)

    def time_decision(self, duration_s: float) -> None:
        self.latencies_ms.append(round(duration_s * 1000, 1))


def offline_status(key: PublicKey, versions: dict[str, str], reason: str, message: str) -> Status:
    return Status(DeviceState.OFFLINE, reason, message, None, versions, key.jwk, None)


@dataclass(kw_only=True)
class StatusReporter:
    key: PublicKey
    versions: dict[str, str]
    store: Store
    pad: PadInput
    publisher: Publisher
    inbox: Inbox[Any]
    office: OfficeClient | None
    counters: Counters
    is_busy: Callable[[], bool]
    started_mono: float

    def status(self) -> Status:
        state, reason, message, pad = DeviceState.READY, None, None, self.pad.status
        office_problem = self.office.rpc.problem if self.office else None
        if problem := self._store_problem():
            state, (reason, message) = DeviceState.UNAVAILABLE, problem
        elif not pad.ready:
            state, reason, message = DeviceState.UNAVAILABLE, str(pad.reason), pad.message
        else:
            state = DeviceState.BUSY if self.is_busy() else DeviceState.READY
            if office_problem:  # The box still verifies from its cache.
                reason, message = str(office_problem), office_problem.message
            if self.pad.pen_faulty:  # Only another signature can show that the pen was replaced.
                reason, message = str(Reason.PEN_FAULTY), Reason.PEN_FAULTY.message
        shown = PadState(connected=pad.ready, model=pad.pad or None)
        return Status(
            state=state,
            reason=reason,
            message=message,
            pad=shown,
            versions=self.versions,
            public_key=self.key.jwk,
            epoch=self.store.epoch,
            office=str(office_problem or "connected") if self.office else None,
        )

    def _store_problem(self) -> tuple[str, str] | None:
        with suppress(StoreError):
            if not self.store.fault and self.store.restored:
                return str(Reason.RESTORED), Reason.RESTORED.message
            if not self.store.fault and self.store.office.revoked:
                return str(Reason.REVOKED), Reason.REVOKED.message
            office = self.office
            if not self.store.fault and office and office.rpc.problem and office.cache_expired:
                return str(office.rpc.problem), office.rpc.problem.message
        fault = self.store.fault
        return (str(fault.reason), fault.message) if fault else None

    def metrics(self) -> Metrics:
        clock, counters = self.store.clock, self.counters
        seq = backlog = sync_age_s = None
        with suppress(StoreError):
            seq = self.store.events.last_seq
            backlog = seq - max(self.publisher.sent_seq, self.store.events.sent_seq)
            sync_age_s = round(self.office.rpc.since_sync_s, 1) if self.office else None
        latencies_ms = counters.latencies_ms
        return Metrics(
            time_unix=round(clock.unix(), 3),
            uptime_s=round(clock.mono() - self.started_mono, 1),
            clock_synced=int(clock.synced()),
            available=int(self.status().state is not DeviceState.UNAVAILABLE),
            pad_connected=int(self.pad.status.ready),
            requests_total=counters.requests,
            refused_total=counters.refused,
            dropped_total=self.inbox.dropped,
            accepted_total=counters.outcomes[Outcome.ACCEPTED],
            rejected_total=counters.outcomes[Outcome.REJECTED],
            no_decision_total=counters.outcomes[Outcome.NO_DECISION],
            lost_samples_total=self.pad.lost_samples,
            pad_connects_total=self.pad.connects,
            broker_connects_total=self.publisher.connects,
            publish_denied_total=self.publisher.denied,
            office_connected=int(not self.office.rpc.problem) if self.office else None,
            office_sync_age_s=sync_age_s,
            seq=seq,
            backlog=backlog,
            decision_latency_ms=statistics.median_high(latencies_ms) if latencies_ms else None,
            decision_latency_max_ms=max(latencies_ms, default=None),
            resident_bytes=resident_bytes(),
            disk_free_bytes=disk_free_bytes(self.store.path.parent),
            temperature_c=temperature_c(),
            undervoltage=undervoltage(),
        )


def temperature_c(sysfs: Path = Path("/sys")) -> float | None:
    millidegrees = _number(sysfs / "class/thermal/thermal_zone0/temp")
    return None if millidegrees is None else millidegrees / 1000


def undervoltage(sysfs: Path = Path("/sys")) -> int | None:
    """Give 1 while a Raspberry Pi's firmware reports a sagging supply."""
    for sensor in sysfs.glob("class/hwmon/*"):
        if _words(sensor / "name") == ["rpi_volt"]:
            return _number(sensor / "in0_lcrit_alarm")
    return None


def resident_bytes() -> int | None:
    pages = _number(Path("/proc/self/statm"), index=1)
    return None if pages is None else pages * resource.getpagesize()


def disk_free_bytes(folder: Path) -> int | None:
    try:
        return shutil.disk_usage(folder).free
    except OSError:
        return None


def _number(path: Path, index: int = 0) -> int | None:
    words = _words(path)
    return int(words[index]) if words else None


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
