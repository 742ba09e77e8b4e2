"""`paraph request`: one request to a running daemon, as a till would send it."""

import json
import signal
import sys
import uuid
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from paraph.cli.options import ConfigOption, JsonOption
from paraph.daemon.wire.answers import Outcome, Progress, Response
from paraph.daemon.wire.operations import MAX_IMPORT_BYTES, Op, Request
from paraph.daemon.wire.reasons import Reason
from paraph.daemon.wire.requests import Malformed, parse_request
from paraph.errors import InputError, ParaphError
from paraph.models.policy import Policy

if TYPE_CHECKING:
    from paraph.daemon.wire.client import MqttSettings


def _login(text: str) -> Any:
    return typer.Option(help=text, rich_help_panel="A role's login, in place of the daemon's own")


def command(
    op: Annotated[Op, typer.Argument(case_sensitive=False, metavar="OP", help=", ".join(Op))],
    config: ConfigOption,
    customer: Annotated[str | None, typer.Option(help="The customer's id.")] = None,
    transaction: Annotated[str | None, typer.Option(help="verify: the sale's id.")] = None,
    target: Annotated[str | None, typer.Option(help="The request that this is about.")] = None,
    request_id: Annotated[str | None, typer.Option(help="To repeat one; else fresh.")] = None,
    timeout_s: Annotated[
        float | None, typer.Option("--timeout-s", "--timeout", help="For each signature.")
    ] = None,
    expires_at: Annotated[str | None, typer.Option(help="An RFC 3339 time.")] = None,
    policy: Annotated[Policy | None, typer.Option(help="verify: a stricter policy.")] = None,
    references: Annotated[int | None, typer.Option(help="enrol, replace: 3 to 10.")] = None,
    seq: Annotated[int | None, typer.Option(help="events: the first to send again.")] = None,
    peer: Annotated[str | None, typer.Option(help="export: the recipient's name.")] = None,
    bundle: Annotated[
        Path | None, typer.Option(help="export: the new file to write; import: the one to read.")
    ] = None,
    username: Annotated[str | None, _login("The MQTT user.")] = None,
    password_file: Annotated[Path | None, _login("Holds that user's password.")] = None,
    cert_file: Annotated[Path | None, _login("A client certificate.")] = None,
    key_file: Annotated[Path | None, _login("That certificate's key.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Send one request to the daemon, and print its progress and its answer."""
    from paraph.daemon.config import load_config
    from paraph.daemon.wire.till import Till
    from paraph.files import as_text, naming, read_bounded, write_private

    settings = load_config(config)
    fields: dict[str, object] = {
        "request_id": request_id or str(uuid.uuid4()),
        "target": target,
        "policy": policy,
        "customer": customer,
        "transaction": transaction,
        "references": references,
        "timeout_s": timeout_s,
        "expires_at": expires_at,
        "seq": seq,
        "peer": peer,
    }
    if bundle and op is Op.IMPORT:
        with naming(bundle):
            fields["bundle"] = as_text(read_bounded(bundle, MAX_IMPORT_BYTES)).strip()
    elif bundle and bundle.exists():
        raise InputError("file_exists", f"{bundle} exists: name a new file for the bundle")
    request = _checked(op, fields)
    login = _as_role(settings.mqtt, username, password_file, cert_file, key_file)

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Till(login, settings.topics, [op]) as till:
        try:
            response = till.ask(op, request, lambda progress: _show_progress(progress, as_json))
        except KeyboardInterrupt:  # or the request would take the next person's signature
            till.cancel(request)
            raise
    if bundle and response.bundle:
        with naming(bundle):
            write_private(bundle, response.bundle.encode() + b"\n")
        response = msgspec.structs.replace(response, bundle=None)
    print(msgspec.json.encode(response).decode() if as_json else _describe(response))
    if response.outcome in (Outcome.FAILED, Outcome.NO_DECISION):
        raise ParaphError(str(response.reason), f"{response.reason}: {response.message}")


def _checked(op: Op, fields: dict[str, object]) -> Request:
    # Unlike msgspec, json writes NaN and stray bytes as they are, for the parser to refuse.
    call = parse_request(op, json.dumps(fields).encode())
    if isinstance(call, Malformed):
        cause = call.message.removesuffix(f". {Reason.INVALID.message}").replace("`$.", "`")
        raise InputError(call.reason, f"{cause}; see `paraph request --help`")
    return call.request


def _as_role(
    settings: "MqttSettings",
    username: str | None,
    password_file: Path | None,
    cert_file: Path | None,
    key_file: Path | None,
) -> "MqttSettings":
    if not (username or password_file or cert_file or key_file):
        return settings
    login = {"username": username, "password": None, "password_file": password_file}
    login |= {"cert_file": cert_file, "key_file": key_file}
    try:
        return msgspec.structs.replace(settings, tls=settings.uses_tls or None, **login)
    except ValueError as error:
        raise InputError("bad_login", str(error)) from None


def _show_progress(progress: Progress, as_json: bool) -> None:
    if as_json:
        print(msgspec.json.encode(progress).decode(), flush=True)
    else:
        text = f"{progress.step} ({progress.sample} of {progress.of}) {progress.message or ''}"
        print(text.strip(), file=sys.stderr)


def _describe(response: Response) -> str:
    fields = msgspec.to_builtins(response) | {"result": None, "proof": None}
    lines = [f"{fields.pop('outcome')}: {fields.pop('message')}"]
    lines += [f"  {name}: {value}" for name, value in fields.items() if value is not None]
    return "\n".join([*lines, _describe(response.result)] if response.result else lines)
