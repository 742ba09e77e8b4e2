"""Describes the MQTT interface in AsyncAPI 3, from the types that the daemon itself uses.

python -m paraph.daemon.asyncapi > docs/asyncapi.json
"""

import json
from typing import Any, Literal, get_args

import msgspec
from msgspec import Struct

from paraph.daemon.wire.answers import Progress, Response
from paraph.daemon.wire.chain import Link
from paraph.daemon.wire.envelope import Envelope
from paraph.daemon.wire.events import EventBody
from paraph.daemon.wire.health import Echo, Metrics, Status
from paraph.daemon.wire.operations import Op, Request
from paraph.daemon.wire.topics import ROOT, Topics

Schema = dict[str, Any]

_SCHEMAS = "#/components/schemas/{name}"
_MQTT = {"bindingVersion": "0.2.0"}


class TopicSpec(Struct, frozen=True):
    suffix: str
    action: Literal["send", "receive"]  # This is seen from the daemon.
    payload: type[Struct]
    summary: str
    retained: bool = False
    op: Op | None = None

    @property
    def name(self) -> str:
        return self.suffix.replace("/", "_")


CHANNELS = [
    TopicSpec("status", "send", Status, "The box's state. Also the will.", retained=True),
    TopicSpec("metrics", "send", Metrics, "Flat numbers. Also the heartbeat."),
    TopicSpec("progress", "send", Progress, "Where a request at the pad stands."),
    *(TopicSpec(f"request/{op}", "receive", Request, f"Asks for {op}.", op=op) for op in Op),
    *(TopicSpec(f"response/{op}", "send", Response, f"The final answer to {op}.") for op in Op),
    *(
        TopicSpec(
            f"event/{body.__struct_config__.tag}", "send", body, "Signed; sent at least once."
        )
        for body in get_args(EventBody)
    ),
    TopicSpec("check", "send", Echo, "`paraph check` sends this and reads it back."),
    TopicSpec("office/ask", "send", Envelope, "A sealed question to the back office."),
    TopicSpec("office/reply", "receive", Envelope, "The back office's sealed reply."),
]


def describe() -> Schema:
    types = [Link, *(channel.payload for channel in CHANNELS)]
    _, schemas = msgspec.json.schema_components(types, ref_template=_SCHEMAS)
    return {
        "asyncapi": "3.0.0",
        "info": {
            "title": "paraph",
            "version": ROOT.rpartition("/")[2],
            "description": "Signature verification at a till, as the daemon sees it.",
        },
        "defaultContentType": "application/json",
        "servers": {"box": {"host": "127.0.0.1:18883", "protocol": "secure-mqtt"}},
        "channels": {channel.name: _channel(channel) for channel in CHANNELS},
        "operations": {channel.name: _operation(channel) for channel in CHANNELS},
        "components": {
            "parameters": {
                name: {"description": f"`{name}` in the box's configuration"}
                for name in ("site", "device")
            },
            "schemas": schemas,
        },
    }


def _channel(channel: TopicSpec) -> Schema:
    return {
        "address": Topics("{site}", "{device}").of(channel.suffix),
        "parameters": {
            name: {"$ref": f"#/components/parameters/{name}"} for name in ("site", "device")
        },
        "messages": {channel.name: {"payload": _payload(channel)}},
    }


def _operation(channel: TopicSpec) -> Schema:
    operation: Schema = {
        "action": channel.action,
        "summary": channel.summary,
        "channel": {"$ref": f"#/channels/{channel.name}"},
        "bindings": {"mqtt": {"qos": 1, "retain": channel.retained, **_MQTT}},
    }
    if channel.op:
        operation["reply"] = {"channel": {"$ref": f"#/channels/response_{channel.op}"}}
    return operation


def _payload(channel: TopicSpec) -> Schema:
    own = _ref(channel.payload)
    if channel.op:
        spec = channel.op.spec
        needed = _having({name: {"not": {"type": "null"}} for name in spec.required})
        others = (name for name in Request.__struct_fields__ if name not in spec.fields)
        needed["properties"] |= {name: {"type": "null"} for name in others}
        return {"allOf": [own, needed]}
    if channel.payload in get_args(EventBody):
        whole = {"allOf": [own, _having({"salt": {"type": "string"}})]}
        return {"allOf": [_ref(Link), {"oneOf": [whole, _having({"blanked": {"const": True}})]}]}
    return own


def _ref(struct: type[Struct]) -> Schema:
    return {"$ref": _SCHEMAS.format(name=struct.__name__)}


def _having(properties: Schema) -> Schema:
    return {"type": "object", "properties": properties, "required": list(properties)}


if __name__ == "__main__":
    print(json.dumps(describe(), indent=2))
