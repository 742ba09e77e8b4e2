"""The daemon's configuration. This loads no numerical library."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from paraph.daemon.wire.client import MqttSettings
from paraph.daemon.wire.keys import PublicKey
from paraph.daemon.wire.operations import ReferenceCount
from paraph.daemon.wire.topics import Topics
from paraph.drivers.settings import PadSettings
from paraph.models.policy import DEFAULT_REFERENCES, Engine, Policy
from paraph.settings import Name, read_settings


class VerifierSettings(Struct, frozen=True, forbid_unknown_fields=True):
    engine: Engine = Engine.FUSED
    policy: Policy = Policy.STANDARD
    false_accept_percent: Annotated[float, Meta(ge=0.1, le=10)] = (
        100 * Policy.STANDARD.false_accept_rate
    )
    shadow: bool = False
    cohort: Path | None = None
    calibration: Path | None = None
    references: ReferenceCount = DEFAULT_REFERENCES

    def policy_for(self, asked: Policy | None) -> Policy:
        """A request can tighten the policy, never loosen it."""
        return self.policy.stricter(asked or self.policy)

    def percent_for(self, policy: Policy) -> float:
        """Give the share of skilled forgeries that may get in. `strict` only ever lowers it."""
        if policy is Policy.STANDARD:
            return self.false_accept_percent
        return min(self.false_accept_percent, 100 * policy.false_accept_rate)


class Retention(Struct, frozen=True, forbid_unknown_fields=True):
    answers_hours: Annotated[float, Meta(ge=1, le=24 * 365)] = 24
    max_answers: Annotated[int, Meta(ge=100, le=10**9)] = 50_000
    events_days: Annotated[float, Meta(gt=0, le=36_500)] = 90
    max_events: Annotated[int, Meta(ge=100, le=10**9)] = 200_000
    signatures_days: Annotated[float, Meta(ge=0, le=36_500)] = 0


class OfficeSettings(Struct, frozen=True, forbid_unknown_fields=True):
    public_key: PublicKey
    timeout_s: Annotated[float, Meta(ge=0.1, le=8)] = 3  # A till waits 10 s for a box.
    sync_interval_s: Annotated[float, Meta(ge=0.1, le=3600)] = 15
    max_cache_age_hours: Annotated[float, Meta(ge=0, le=24 * 365)] = 72
    max_cached: Annotated[int, Meta(ge=1, le=10**7)] = 5000


class EvidenceSettings(Struct, frozen=True, forbid_unknown_fields=True):
    public_key: PublicKey


class Config(Struct, frozen=True, forbid_unknown_fields=True):
    site: Name
    device: Name
    state_dir: Path = Path("/var/lib/paraph")
    metrics_interval_s: Annotated[float, Meta(ge=1, le=3600)] = 10
    mqtt: MqttSettings = MqttSettings()
    pad: PadSettings = PadSettings()
    verifier: VerifierSettings = VerifierSettings()
    retention: Retention = Retention()
    office: OfficeSettings | None = None
    evidence: EvidenceSettings | None = None
    peers: dict[Name, PublicKey] = {}

    @property
    def topics(self) -> Topics:
        return Topics(self.site, self.device)


def load_config(path: Path) -> Config:
    return read_settings(path, Config)
