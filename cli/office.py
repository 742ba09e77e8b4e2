"""`paraph office`: runs the back office, and gives it an operator's orders."""

import logging
import resource
import signal
import sys
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer
from msgspec.structs import asdict

from paraph.cli.options import ConfigOption, JsonOption
from paraph.daemon.wire.fleet import OrderKind
from paraph.daemon.wire.operations import Text
from paraph.errors import InputError, ParaphError

if TYPE_CHECKING:
    from paraph.office.database import OfficeDatabase
    from paraph.office.devices import Device
    from paraph.office.orders import Erasure

LIBRARIES = ("alembic", "cheroot", "flask", "prometheus_client", "psycopg", "sqlalchemy")
DASHES_ARE_TEXT = {"ignore_unknown_options": True}  # A key's or a customer's id may begin with one.

KeyId = Annotated[str, typer.Argument(help="The key id that `paraph keys show` prints.")]
CustomerId = Annotated[str, typer.Argument(help="The customer's id.")]

command = typer.Typer(invoke_without_command=True)


@command.callback()
def office(
    context: typer.Context,
    config: Annotated[Path | None, typer.Option(help="Runs the office with this file.")] = None,
) -> None:
    """Run the back office of a fleet, or give it an order."""
    require_office()
    if context.invoked_subcommand:
        context.default_map = {context.invoked_subcommand: {"config": config}} if config else None
    elif config:
        _run(config)
    else:
        raise InputError("usage", "give --config FILE to run the office, or see --help")


def require_office() -> None:
    if not all(map(find_spec, LIBRARIES)):
        raise ParaphError("missing_extra", "the office needs more: pip install 'paraph[office]'")


def _run(path: Path) -> None:
    from paraph.logging import start_logging
    from paraph.office.config import load_office_config
    from paraph.office.database import OfficeDatabase
    from paraph.office.service import OfficeService
    from paraph.office.web.pages import make_app
    from paraph.office.web.server import serving

    config = load_office_config(path)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core dump would hold the key.
    database = OfficeDatabase(config)
    start_logging()
    service = OfficeService(config, database)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    with serving(make_app(config, database, service), config.web) as address:
        logging.info("the office has the key %s, and its page at %s", database.key.public, address)
        service.run()


@command.command()
def key(config: ConfigOption) -> None:
    """Print the public key that each box pins as `office.public_key`."""
    print(_open(config, create=True).key.public)


@command.command("devices")
def list_devices(
    config: ConfigOption,
    keys: Annotated[
        bool, typer.Option("--keys", help="Only trusted keys, as `paraph audit --key` reads them.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """List the keys that boxes have announced."""
    from paraph.office import devices

    with _open(config).reading() as connection:
        for device in devices.listing(connection):
            if not keys:
                _show_device(device, as_json)
            elif device.trust in (devices.Trust.APPROVED, devices.Trust.RETIRED):
                print(device.name, device.public_key)


@command.command(context_settings=DASHES_ARE_TEXT)
def approve(
    key_id: KeyId,
    config: ConfigOption,
    may_change: Annotated[
        bool,
        typer.Option(
            "--may-change", help="Also let it enrol, replace, confirm, erase and (un)lock."
        ),
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Let a box fetch templates. Any earlier key of the same box is retired."""
    from paraph.office import devices

    with _open(config).changing() as connection:
        device = devices.approve(connection, _text(key_id), may_change=may_change)
    _show_device(device, as_json)


@command.command(context_settings=DASHES_ARE_TEXT)
def revoke(key_id: KeyId, config: ConfigOption, as_json: JsonOption = False) -> None:
    """Give a key nothing more, and take nothing more from it."""
    from paraph.office import devices

    with _open(config).changing() as connection:
        device = devices.revoke(connection, _text(key_id))
    _show_device(device, as_json)


@command.command(context_settings=DASHES_ARE_TEXT)
def erase(customer: CustomerId, config: ConfigOption, as_json: JsonOption = False) -> None:
    """Erase a customer here, and order every box to."""
    from paraph.office import customers, orders

    database, name = _open(config), _text(customer)
    with database.changing() as connection:
        known = customers.find(connection, name)
        orders.issue(connection, OrderKind.ERASE, name, "operator", database.unix())
        [erasure] = orders.erasures(connection, name, limit=1)
    if not known.version:
        print(f"{name!r} was not enrolled here; the boxes get the order anyway", file=sys.stderr)
    _show_erasure(erasure, as_json)


@command.command(context_settings=DASHES_ARE_TEXT)
def erasures(
    config: ConfigOption,
    customer: Annotated[
        str | None, typer.Argument(help="Without one, all that are outstanding.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Show which boxes have confirmed an erasure, and which are outstanding."""
    from paraph.office import orders

    with _open(config).reading() as connection:
        found = orders.erasures(connection, customer and _text(customer))
    if customer and not found:
        raise InputError("not_erased", f"no erasure of {customer!r} was ordered: check the id")
    for erasure in found:
        _show_erasure(erasure, as_json)


@command.command(context_settings=DASHES_ARE_TEXT)
def lock(customer: CustomerId, config: ConfigOption) -> None:
    """Lock a customer at every box."""
    _order(OrderKind.LOCK, _text(customer), config)


@command.command(context_settings=DASHES_ARE_TEXT)
def unlock(customer: CustomerId, config: ConfigOption) -> None:
    """Unlock a customer at every box."""
    _order(OrderKind.UNLOCK, _text(customer), config)


@command.command("export")
def export_events(
    config: ConfigOption,
    kind: Annotated[Literal["jsonl", "csv"], typer.Option("--format")] = "jsonl",
    site: Annotated[str | None, typer.Option(help="Only this site's.")] = None,
    device: Annotated[str | None, typer.Option(help="Only this device's.")] = None,
    customer: Annotated[str | None, typer.Option(help="Only this customer's.")] = None,
) -> None:
    """Print the stored events. `paraph audit` checks the JSON Lines."""
    from paraph.office.export import ExportFormat, export

    given = {"site": site, "device": device, "customer": customer}
    wanted = {name: _text(value) for name, value in given.items() if value is not None}
    sys.stdout.buffer.writelines(export(_open(config), ExportFormat(kind), **wanted))


def _open(path: Path, *, create: bool = False) -> "OfficeDatabase":
    from paraph.office.config import load_office_config
    from paraph.office.database import OfficeDatabase

    return OfficeDatabase(load_office_config(path), create=create)


def _order(kind: OrderKind, name: str, config: Path) -> None:
    from paraph.office import customers, orders

    database = _open(config)
    with database.changing() as connection:
        if not customers.find(connection, name).version:
            raise InputError("not_enrolled", f"{name!r} is not enrolled: check the id")
        orders.issue(connection, kind, name, "operator", database.unix())
    print(f"{name} is {kind}ed")


def _text(value: str) -> str:
    try:
        return str(msgspec.json.decode(msgspec.json.encode(value), type=Text))
    except ValueError:
        message = f"{value[:140]!r} is not 1 to 128 characters without control characters"
        raise InputError("bad_id", message) from None


def _show_device(device: "Device", as_json: bool) -> None:
    fields = asdict(device)
    del fields["ticket"]
    fields = {"fingerprint": fields.pop("key_id"), **fields}  # This is its public name.
    rights = f"{device.trust}{', may change' if device.may_change else ''}"
    line = f"{device.key_id}  {device.name}  {rights}  heard {_utc(device.seen_unix)}"
    _show(fields, line, as_json)


def _show_erasure(erasure: "Erasure", as_json: bool) -> None:
    lines = [f"{erasure.customer}: erased {_utc(erasure.at_unix)} by {erasure.origin}"]
    lines += [f"  receipt      {box}  {_utc(at)}" for box, at in sorted(erasure.receipts.items())]
    lines += [f"  outstanding  {box}" for box in erasure.outstanding]
    _show(asdict(erasure), "\n".join(lines), as_json)


def _show(fields: dict[str, Any], text: str, as_json: bool) -> None:
    print(msgspec.json.encode(fields).decode() if as_json else text)


def _utc(unix_s: float) -> str:
    return datetime.fromtimestamp(unix_s, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
