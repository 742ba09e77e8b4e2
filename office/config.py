"""The office's configuration."""

from pathlib import Path
from typing import Annotated

from msgspec import Meta, Struct

from paraph.daemon.wire.client import LOOPBACK, MqttSettings
from paraph.settings import Name, read_settings

FIRST_LOGIN = "office"  # The office makes this login unless `username` is set.


class WebSettings(Struct, frozen=True, forbid_unknown_fields=True):
    host: Annotated[str, Meta(min_length=1, max_length=253)] = "127.0.0.1"
    port: Annotated[int, Meta(ge=0, le=65535)] = 8750
    username: Annotated[str, Meta(min_length=1)] | None = None
    password_file: Path | None = None
    cert_file: Path | None = None
    key_file: Path | None = None
    # These map the names of further logins to their password files. A reader changes nothing.
    operators: dict[Name, Path] = {}
    readers: dict[Name, Path] = {}

    def __post_init__(self) -> None:
        if bool(self.username) != bool(self.password_file):
            raise ValueError("a login needs both `username` and `password_file`")
        names = [self.username or FIRST_LOGIN, *self.operators, *self.readers]
        if twice := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two logins have the name {twice[0]!r}")
        if self.key_file and not self.cert_file:
            raise ValueError("`key_file` needs a `cert_file`")
        if self.host not in LOOPBACK and not (self.username and self.cert_file):
            raise ValueError(
                "beyond loopback the page needs a login (`username`, `password_file`) "
                "and TLS (`cert_file`, `key_file`)"
            )


class OfficeConfig(Struct, frozen=True, forbid_unknown_fields=True):
    state_dir: Path = Path("/var/lib/paraph-office")
    database: str | None = None
    sites: tuple[Name, ...] = ()
    fetches_per_hour: Annotated[int, Meta(ge=1, le=10**9)] = 300
    silent_after_s: Annotated[float, Meta(ge=1, le=10**7)] = 120
    events_days: Annotated[float, Meta(gt=0, le=36_500)] = 400
    mqtt: MqttSettings = MqttSettings()
    web: WebSettings = WebSettings()


def load_office_config(path: Path) -> OfficeConfig:
    return read_settings(path, OfficeConfig)
