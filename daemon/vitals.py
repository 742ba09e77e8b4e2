"""Puts together `status` and `metrics` from the daemon's parts."""

import statistics
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from paraph.daemon import host
from paraph.daemon.desk import Desk
from paraph.daemon.inbox import Inbox
from paraph.daemon.publisher import Publisher
from paraph.daemon.station import Station
from paraph.daemon.store import Store
from paraph.daemon.store.database import StoreError
from paraph.daemon.wire.answers import Outcome
from paraph.daemon.wire.health import DeviceState, Metrics, PadState, Status
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.reasons import Reason
from paraph.drivers.status import PadFault, PadStatus


def offline(key: PublicKey, versions: dict[str, str], reason: str, message: str) -> Status:
    return Status(DeviceState.OFFLINE, reason, message, None, versions, key.jwk, None)


@dataclass
class Vitals:
    key: PublicKey
    store: Store
    desk: Desk
    station: Station
    publisher: Publisher
    inbox: Inbox[Any]
    started_mono: float
    pad: PadStatus = field(default=PadStatus(PadFault.ABSENT, "looking for the pad"))
    pad_connects: int = 0

    def pad_changed(self, pad: PadStatus) -> None:
        self.pad_connects += pad.ready and not self.pad.ready
        self.pad = pad

    def status(self) -> Status:
        state, reason, message = DeviceState.READY, None, None
        if hindrance := self._store_hindrance():
            state, (reason, message) = DeviceState.UNAVAILABLE, hindrance
        elif not self.pad.ready:
            state, reason, message = DeviceState.UNAVAILABLE, str(self.pad.reason), self.pad.message
        elif self.desk.state.session:
            state = DeviceState.BUSY
        pad = PadState(self.pad.ready, self.pad.pad or None)
        return Status(
            state, reason, message, pad, self.desk.versions, self.key.jwk, self.store.epoch
        )

    def _store_hindrance(self) -> tuple[str, str] | None:
        with suppress(StoreError):
            if not self.store.fault and self.store.restored:
                return str(Reason.RESTORED), Reason.RESTORED.message
            if not self.store.fault and self.store.membership.revoked:
                return str(Reason.REVOKED), Reason.REVOKED.message
        fault = self.store.fault
        return (str(fault.reason), fault.message) if fault else None

    def metrics(self) -> Metrics:
        clock, tally = self.store.clock, self.desk.tally
        seq = backlog = None
        with suppress(StoreError):
            seq = self.store.events.last_seq
            backlog = seq - max(self.publisher.sent_seq, self.store.events.sent_seq)
        latencies_ms = tally.latencies_ms
        return Metrics(
            time_unix=round(clock.unix(), 3),
            uptime_s=round(clock.mono() - self.started_mono, 1),
            clock_synced=int(clock.synced()),
            available=int(self.status().state is not DeviceState.UNAVAILABLE),
            pad_connected=int(self.pad.ready),
            requests_total=tally.requests,
            refused_total=tally.refused,
            dropped_total=self.inbox.dropped,
            accepted_total=tally.outcomes[Outcome.ACCEPTED],
            rejected_total=tally.outcomes[Outcome.REJECTED],
            no_decision_total=tally.outcomes[Outcome.NO_DECISION],
            lost_samples_total=self.station.lost_samples,
            pad_connects_total=self.pad_connects,
            broker_connects_total=self.publisher.connects,
            publish_denied_total=self.publisher.denied,
            seq=seq,
            backlog=backlog,
            decision_latency_ms=statistics.median_high(latencies_ms) if latencies_ms else None,
            decision_latency_max_ms=max(latencies_ms, default=None),
            resident_bytes=host.resident_bytes(),
            disk_free_bytes=host.disk_free_bytes(self.store.path.parent),
            temperature_c=host.temperature_c(),
            undervoltage=host.undervoltage(),
        )
