"""A minimal till, for commands that send a request and wait for its answer."""

import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Self, TypeVar

import msgspec

from paraph.daemon.wire import client as mqtt
from paraph.daemon.wire.answers import Progress, Response
from paraph.daemon.wire.health import DeviceState, Status
from paraph.daemon.wire.operations import DEFAULT_TIMEOUT_S, Op, Request
from paraph.daemon.wire.topics import Topics
from paraph.errors import ParaphError

ACKNOWLEDGE_S = 10  # A daemon answers, reports progress or becomes busy well within this.
WORK_S = 190  # Training may then take this long.

Payload = TypeVar("Payload")


class Till:
    """Connects on entering, and listens for the answers to `ops`."""

    def __init__(
        self,
        settings: mqtt.MqttSettings,
        topics: Topics,
        ops: Sequence[Op],
        *,
        events: bool = False,
    ) -> None:
        self._settings, self._topics = settings, topics
        wanted = [topics.status, topics.progress, *map(topics.response, ops)]
        wanted += [topics.event("+")] if events else []
        self._client = mqtt.BlockingClient(settings, "till", wanted)
        self.status: Status | None = None
        self.events: list[mqtt.Message] = []

    def __enter__(self) -> Self:
        self._client.start()
        events = (
            event for event in self._listen(ACKNOWLEDGE_S) if not isinstance(event, mqtt.Message)
        )
        first = next(events, mqtt.Disconnected("it does not answer"))
        if not isinstance(first, mqtt.Connected):
            self._client.stop()
            host, port = self._settings.address
            cause = first.cause if isinstance(first, mqtt.Disconnected) else first
            message = f"cannot use the broker at {host}:{port}: {cause}; check it and the login"
            raise ParaphError("no_broker", message)
        return self

    def __exit__(self, *_: object) -> None:
        self._client.stop()

    def send(self, op: Op, request: Request) -> None:
        self._client.publish(mqtt.Message(self._topics.request(op), msgspec.json.encode(request)))

    def ask(self, op: Op, request: Request, on_progress: Callable[[Progress], object]) -> Response:
        self.send(op, request)
        wait_s: float = WORK_S if op is Op.CONFIRM else ACKNOWLEDGE_S
        timeout_s = request.timeout_s or DEFAULT_TIMEOUT_S
        heard = self._hear(op, request.request_id, wait_s)
        if heard is None and op.spec.needs_pad and self._is_busy():
            # The pad is not free yet, because an earlier signature is still going on.
            heard = self._hear(op, request.request_id, timeout_s)
        while heard is not None:
            if isinstance(heard, Response):
                return heard
            on_progress(heard)
            heard = self._hear(op, request.request_id, timeout_s + WORK_S)
        where = self._topics.of("")
        raise ParaphError("no_answer", f"no answer under {where}: check the daemon and the ACL")

    def cancel(self, request: Request) -> None:
        """Cancel a request, and wait briefly for the broker because the caller is about to exit."""
        self.send(Op.CANCEL, Request(str(uuid.uuid4()), target=request.request_id))
        any(isinstance(event, mqtt.Delivered) for event in self._listen(2))

    def wait_until(self, holds: Callable[[], object], timeout_s: float) -> bool:
        """Wait for a condition on `status` or `events`."""
        return bool(holds()) or any(holds() for _ in self._listen(timeout_s))

    def _is_busy(self) -> bool:
        return self.status is not None and self.status.state is DeviceState.BUSY

    def _hear(self, op: Op, request_id: str, timeout_s: float) -> Progress | Response | None:
        for event in self._listen(timeout_s):
            if isinstance(event, mqtt.Delivered) and event.denied:
                raise ParaphError("denied", f"the broker does not let this login ask for {op}")
            if self.status and self.status.state is DeviceState.OFFLINE:
                raise ParaphError("offline", "the daemon is offline: start it with `paraph run`")
            heard = _decode(event, self._topics.progress, Progress) or _decode(
                event, self._topics.response(op), Response
            )
            if heard and heard.request_id == request_id:
                return heard
        return None

    def _listen(self, timeout_s: float) -> Iterator[mqtt.ClientEvent]:
        for event in self._client.listen(timeout_s):
            self.status = _decode(event, self._topics.status, Status) or self.status
            if isinstance(event, mqtt.Message) and event.topic.startswith(self._topics.event("")):
                self.events.append(event)
            yield event


def _decode(event: mqtt.ClientEvent, topic: str, kind: type[Payload]) -> Payload | None:
    """Anyone may have published there, so what does not fit is passed over."""
    if not isinstance(event, mqtt.Message) or event.topic != topic:
        return None
    try:
        return msgspec.json.decode(event.payload, type=kind)
    except (ValueError, RecursionError):
        return None
