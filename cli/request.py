"""`paraph request`: one request to a running daemon, as a till would send it."""

import inspect
import json
import signal
import sys
import uuid
from pathlib import Path
from typing import Annotated, Any

import msgspec
import msgspec.inspect
import typer

from paraph.cli.options import ConfigOption, JsonOption
from paraph.daemon.wire.answers import Outcome, Progress, Response
from paraph.daemon.wire.operations import MAX_IMPORT_BYTES, Op, Request
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Malformed, parse_request
from paraph.errors import InputError, ParaphError

OPTION_TYPES: dict[type, type] = {
    msgspec.inspect.IntType: int,
    msgspec.inspect.FloatType: float,
    msgspec.inspect.BoolType: bool,
}


def _login(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="A role's login, in place of the daemon's own")


def command(
    op: Annotated[Op, typer.Argument(case_sensitive=False, metavar="OP", help=", ".join(Op))],
    config: ConfigOption,
    bundle: Annotated[
        Path | None, typer.Option(help="export: the new file to write; import: the one to read.")
    ] = None,
    username: Annotated[str | None, _login("The MQTT user.")] = None,
    password_file: Annotated[Path | None, _login("Holds that user's password.")] = None,
    cert_file: Annotated[Path | None, _login("A client certificate.")] = None,
    key_file: Annotated[Path | None, _login("That certificate's key.")] = None,
    as_json: JsonOption = False,
    **fields: object,
) -> None:
    """Send one request to the daemon, and print its progress and its answer."""
    from paraph.daemon.config import load_config
    from paraph.daemon.wire.till import Till
    from paraph.files import as_text, naming, read_bounded, require_new, write_private

    settings = load_config(config)
    fields["request_id"] = fields["request_id"] or str(uuid.uuid4())
    if bundle and op is Op.IMPORT:
        with naming(bundle):
            fields["bundle"] = as_text(read_bounded(bundle, MAX_IMPORT_BYTES)).strip()
    elif bundle:
        require_new(bundle)
    request = _checked(op, fields)
    role = {"username": username, "password_file": password_file}
    role |= {"cert_file": cert_file, "key_file": key_file}
    try:
        login = settings.mqtt.with_login(**role) if any(role.values()) else settings.mqtt
    except ValueError as error:
        raise InputError("bad_login", str(error)) from None

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Till(login, settings.topics, [op]) as till:
        try:
            response = till.ask(op, request, lambda progress: _show_progress(progress, as_json))
        except KeyboardInterrupt:  # Otherwise the request would take the next person's signature.
            till.cancel(request)
            raise
    if bundle and response.bundle:
        with naming(bundle):
            write_private(bundle, response.bundle.encode() + b"\n")
        response = msgspec.structs.replace(response, bundle=None)
    print(msgspec.json.encode(response).decode() if as_json else _describe(response))
    if response.outcome in (Outcome.FAILED, Outcome.NO_DECISION):
        raise ParaphError(str(response.reason), f"{response.reason}: {response.message}")


def _field_option(field: msgspec.inspect.Field) -> inspect.Parameter:
    """Make the option for one field of `Request`. The daemon's parser checks its value."""
    assert isinstance(field.type, msgspec.inspect.Metadata), "each field has a description"
    kinds = getattr(field.type.type, "types", [field.type.type])
    kind = OPTION_TYPES.get(type(kinds[0]), str)
    ops = [op for op in Op if field.name in op.spec.fields]
    text = f"{(field.type.extra_json_schema or {})['description']}."
    text += f" For {', '.join(ops)}." if len(ops) < len(Op) else ""
    # A unit may be left out, as in `--timeout`.
    names = dict.fromkeys([field.name, field.name.removesuffix("_s")])
    option = typer.Option(None, *(f"--{name}".replace("_", "-") for name in names), help=text)
    return inspect.Parameter(
        field.name, inspect.Parameter.KEYWORD_ONLY, default=option, annotation=kind | None
    )


def _signature_with_fields() -> inspect.Signature:
    """Typer reads a command's options from its signature, so `**fields` is spelt out there."""
    *own, _ = inspect.signature(command).parameters.values()
    request = msgspec.inspect.type_info(Request)
    assert isinstance(request, msgspec.inspect.StructType)
    fields = [_field_option(field) for field in request.fields if field.name != "bundle"]
    return inspect.Signature([*own, *fields])


command.__signature__ = _signature_with_fields()  # type: ignore[attr-defined]


def _checked(op: Op, fields: dict[str, object]) -> Request:
    # Unlike msgspec, json writes NaN and stray bytes as they are, for the parser to refuse.
    call = parse_request(op, json.dumps(fields).encode())
    if isinstance(call, Malformed):
        cause = call.message.removesuffix(f". {Reason.INVALID.message}").replace("`$.", "`")
        raise InputError(call.reason, f"{cause}; see `paraph request --help`")
    return call.request


def _show_progress(progress: Progress, as_json: bool) -> None:
    if as_json:
        print(msgspec.json.encode(progress).decode(), flush=True)
    elif not progress.image:
        text = f"{progress.step} ({progress.sample} of {progress.of}) {progress.message or ''}"
        print(text.strip(), file=sys.stderr)


def _describe(response: Response) -> str:
    fields = msgspec.to_builtins(response) | {"result": None, "proof": None}
    fields |= {name: "shown with --json" for name in ("image", "evidence") if name in fields}
    lines = [f"{fields.pop('outcome')}: {fields.pop('message')}"]
    lines += [f"  {name}: {value}" for name, value in fields.items() if value is not None]
    return "\n".join([*lines, _describe(response.result)] if response.result else lines)
