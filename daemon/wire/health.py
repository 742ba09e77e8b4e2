"""What a monitor reads besides events: `status` and `metrics`."""

from enum import StrEnum

from msgspec import Struct


class DeviceState(StrEnum):
    READY = "ready"
    BUSY = "busy"
    UNAVAILABLE = "unavailable"
    OFFLINE = "offline"


class PadState(Struct, frozen=True):
    connected: bool
    model: str | None


class Status(Struct, frozen=True):
    state: DeviceState
    reason: str | None
    message: str | None
    pad: PadState | None
    versions: dict[str, str]
    public_key: dict[str, str]  # This is a JSON Web Key.
    epoch: str | None
    office: str | None = None  # It is `connected` or a reason, and null without an office.


class Echo(Struct, frozen=True):
    """The payload of `check`, which `paraph check` sends and reads back."""

    nonce: str


class Metrics(Struct, omit_defaults=True, kw_only=True):
    """Flat numbers. Totals count from the daemon's start; what is not known is left out."""

    time_unix: float
    uptime_s: float
    clock_synced: int
    available: int
    pad_connected: int
    requests_total: int
    refused_total: int
    dropped_total: int
    accepted_total: int
    rejected_total: int
    no_decision_total: int
    lost_samples_total: int
    pad_connects_total: int
    broker_connects_total: int
    publish_denied_total: int
    office_connected: int | None = None
    office_sync_age_s: float | None = None
    seq: int | None = None
    backlog: int | None = None
    resident_bytes: int | None = None
    disk_free_bytes: int | None = None
    decision_latency_ms: float | None = None
    decision_latency_max_ms: float | None = None
    temperature_c: float | None = None
    undervoltage: int | None = None
