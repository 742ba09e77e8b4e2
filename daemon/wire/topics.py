"""The topics of one box. A topic never holds a customer's id."""

from msgspec import Struct

ROOT = "paraph/v1"


class Topics(Struct, frozen=True):
    """Any part may be the wildcard `+`, which makes the topic a filter."""

    site: str
    device: str

    def of(self, suffix: str) -> str:
        return f"{ROOT}/{self.site}/{self.device}/{suffix}"

    @property
    def status(self) -> str:
        return self.of("status")

    @property
    def metrics(self) -> str:
        return self.of("metrics")

    @property
    def progress(self) -> str:
        return self.of("progress")

    @property
    def check(self) -> str:
        return self.of("check")

    @property
    def office_ask(self) -> str:
        return self.of("office/ask")

    @property
    def office_reply(self) -> str:
        return self.of("office/reply")

    def request(self, op: str) -> str:
        return self.of(f"request/{op}")

    def response(self, op: str) -> str:
        return self.of(f"response/{op}")

    def event(self, kind: str) -> str:
        return self.of(f"event/{kind}")
