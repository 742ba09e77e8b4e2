"""`paraph office`: runs the back office, and gives it an operator's orders."""

import logging
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer
from msgspec.structs import asdict

from paraph.cli.import_ import import_into_office
from paraph.cli.office_access import OPERATOR, access, confirm_erasure
from paraph.cli.options import ConfigOption, JsonOption, checked_id
from paraph.daemon.wire.fleet import OrderKind
from paraph.errors import InputError, ParaphError

if TYPE_CHECKING:
    from paraph.office.changes import Changes
    from paraph.office.database import OfficeDatabase
    from paraph.office.devices import Device
    from paraph.office.erasures import Erasure

LIBRARIES = ("alembic", "cheroot", "flask", "prometheus_client", "psycopg", "sqlalchemy")
DASHES_ARE_TEXT = {"ignore_unknown_options": True}  # A key's or a customer's id may begin with one.

KeyId = Annotated[str, typer.Argument(help="The key id that `paraph keys show` prints.")]
CustomerId = Annotated[str, typer.Argument(help="The customer's id.")]

command = typer.Typer(invoke_without_command=True)
command.command("import")(import_into_office)
command.command(context_settings=DASHES_ARE_TEXT)(access)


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
    from paraph.memory import SWAP_WARNING, keep_memory_off_disk
    from paraph.office.config import load_office_config
    from paraph.office.database import OfficeDatabase
    from paraph.office.service import OfficeService
    from paraph.office.web.pages import make_app
    from paraph.office.web.server import serving

    config = load_office_config(path)
    locked = keep_memory_off_disk()
    database = OfficeDatabase(config)
    start_logging()
    service = OfficeService(config, database)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: service.stop())
    with serving(make_app(config, database, service), config.web) as address:
        logging.info("the office has the key %s, and its page at %s", database.key.public, address)
        if not locked:
            logging.warning(SWAP_WARNING)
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
    may_enrol: Annotated[
        bool, typer.Option("--may-enrol", help="Also let it enrol, confirm and unlock.")
    ] = False,
    may_change: Annotated[
        bool, typer.Option("--may-change", help="Let it do those, and replace, erase and lock.")
    ] = False,
    verify_only: Annotated[
        bool, typer.Option("--verify-only", help="Take away the rights that the box has.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Let a box fetch templates. It keeps its rights, and any earlier key is retired."""
    from paraph.office.approvals import approve
    from paraph.office.devices import Rights

    given = {Rights.CHANGE: may_change, Rights.ENROL: may_enrol, Rights.VERIFY: verify_only}
    if verify_only and (may_enrol or may_change):
        raise InputError("usage", "--verify-only cannot go with --may-enrol or --may-change")
    with _changes(config) as changes:
        rights = next(filter(given.get, given), None)
        device = approve(changes, checked_id(key_id), rights=rights, origin=OPERATOR)
    _show_device(device, as_json)


@command.command(context_settings=DASHES_ARE_TEXT)
def revoke(key_id: KeyId, config: ConfigOption, as_json: JsonOption = False) -> None:
    """Give a key nothing more, and take nothing more from it."""
    from paraph.office import devices

    with _changes(config) as changes:
        devices.known(changes.connection, checked_id(key_id))
        changes.issue(OrderKind.REVOKE, key_id, OPERATOR)
        device = devices.known(changes.connection, key_id)
    _show_device(device, as_json)


@command.command(context_settings=DASHES_ARE_TEXT)
def erase(
    customer: CustomerId,
    config: ConfigOption,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Do not ask, on a terminal.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Erase a customer here, and order every box to."""
    from paraph.office.erasures import listing

    if not yes:
        confirm_erasure(_open(config), checked_id(customer))
    with _changes(config) as changes:
        order = changes.issue(OrderKind.ERASE, checked_id(customer), OPERATOR)
        [erasure] = listing(changes.connection, customer, limit=1)
    if not order.version:
        print(
            f"{customer!r} was not enrolled here; the boxes get the order anyway", file=sys.stderr
        )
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
    from paraph.office.erasures import listing

    with _open(config).reading() as connection:
        found = listing(connection, customer and checked_id(customer))
    if customer and not found:
        raise InputError("not_erased", f"no erasure of {customer!r} was ordered: check the id")
    for erasure in found:
        _show_erasure(erasure, as_json)


@command.command(context_settings=DASHES_ARE_TEXT)
def lock(customer: CustomerId, config: ConfigOption) -> None:
    """Lock a customer at every box."""
    _order(OrderKind.LOCK, checked_id(customer), config)


@command.command(context_settings=DASHES_ARE_TEXT)
def unlock(customer: CustomerId, config: ConfigOption) -> None:
    """Unlock a customer at every box."""
    _order(OrderKind.UNLOCK, checked_id(customer), config)


@command.command("export")
def export_events(
    config: ConfigOption,
    kind: Annotated[Literal["jsonl", "csv", "spreadsheet"], typer.Option("--format")] = "jsonl",
    site: Annotated[str | None, typer.Option(help="Only this site's.")] = None,
    device: Annotated[str | None, typer.Option(help="Only this device's.")] = None,
    customer: Annotated[str | None, typer.Option(help="Only this customer's.")] = None,
    transaction: Annotated[str | None, typer.Option(help="Only this sale's.")] = None,
    outcome: Annotated[str | None, typer.Option(help="Only decisions that ended so.")] = None,
    first_day: Annotated[str | None, typer.Option("--from", help="The first day, in UTC.")] = None,
    last_day: Annotated[str | None, typer.Option("--to", help="The last day, in UTC.")] = None,
) -> None:
    """Print the stored events. `paraph audit` checks the JSON Lines."""
    from paraph.office.export import ExportFormat, export
    from paraph.office.filters import EventFilter

    given = {"site": site, "device": device, "customer": customer, "transaction": transaction}
    given |= {"outcome": outcome, "from": first_day, "to": last_day}
    wanted = {name: checked_id(value) for name, value in given.items() if value is not None}
    database = _open(config)
    with database.reading() as connection:
        EventFilter.parse(wanted).require_known(connection)
    sys.stdout.buffer.writelines(export(database, ExportFormat(kind), **wanted))


@command.command("close-gap")
def close_gap(
    stream: Annotated[str, typer.Argument(help="SITE/DEVICE/EPOCH, as the exception shows it.")],
    config: ConfigOption,
) -> None:
    """Stop waiting for the missing events of a box that will never send them."""
    from paraph.office import streams

    with _changes(config) as changes:
        streams.close_gap(changes.connection, stream, changes.now_unix)
    print(f"the gap in {stream} is closed")


@command.command()
def backup(
    file: Annotated[Path, typer.Argument(help="The new file.")], config: ConfigOption
) -> None:
    """Copy the database to one file, also while the office runs. The key is not in it."""
    from paraph.office.backup import back_up

    database = _open(config)
    back_up(database, file)
    print(f"{file} is written. Restoring it needs {database.key_path}: keep a copy elsewhere.")


@command.command()
def restore(
    file: Annotated[Path, typer.Argument(help="From `paraph office backup`.")], config: ConfigOption
) -> None:
    """Replace the database's content by a backup. The boxes then return the later orders."""
    from paraph.office.backup import restore
    from paraph.office.config import load_office_config

    restore(load_office_config(config), file)
    print(f"{file} is restored. The exception `restored` will list the orders that boxes return.")
    print("Repeat each `approve` since the backup, also one that only took rights away.")


@command.command()
def rotate(config: ConfigOption) -> None:
    """Give the office a new key, and print it. Boxes may pin the former one until `retire`."""
    from paraph.daemon.wire.keys import PrivateKey
    from paraph.office.keys import OfficeKeys

    database = _open(config)
    with database.changing() as connection:
        OfficeKeys([PrivateKey.generate(), *database.keys.all]).write(database.key_path)
        database.adopt_keys(connection)
    print(database.key.public)
    print(f"Pin this key at each box, and make a new copy of {database.key_path}.", file=sys.stderr)


@command.command()
def retire(
    config: ConfigOption,
    force: Annotated[bool, typer.Option("--force", help="Even if a box still pins one.")] = False,
) -> None:
    """Delete the office's former keys. Restart the office afterwards."""
    from paraph.office import devices
    from paraph.office.keys import OfficeKeys

    database = _open(config)
    with database.changing() as connection:
        serving = (
            box for box in devices.listing(connection) if box.trust is devices.Trust.APPROVED
        )
        late = [box.name for box in serving if box.office_key_id != database.key.public.key_id]
        if late and not force:
            message = f"{len(late)} boxes do not use the current key yet: {', '.join(late[:20])}"
            raise InputError("key_in_use", f"{message}; pin it there, or give --force")
        OfficeKeys([database.key]).write(database.key_path)
    print("The former keys are deleted. Restart the office, and make a new backup.")


def _open(path: Path, *, create: bool = False) -> "OfficeDatabase":
    from paraph.office.config import load_office_config
    from paraph.office.database import OfficeDatabase

    return OfficeDatabase(load_office_config(path), create=create)


@contextmanager
def _changes(config: Path) -> Iterator["Changes"]:
    from paraph.office.changes import Changes

    database = _open(config)
    with database.changing() as connection:
        yield Changes(connection, database.keys, database.unix())


def _order(kind: OrderKind, name: str, config: Path) -> None:
    from paraph.office import customers

    with _changes(config) as changes:
        if not customers.find(changes.connection, name).enrolled:
            raise InputError("not_enrolled", f"{name!r} is not enrolled: check the id")
        changes.issue(kind, name, OPERATOR)
    print(f"{name} is {kind}ed")


def _show_device(device: "Device", as_json: bool) -> None:
    fields = asdict(device)
    del fields["ticket"]
    fields = {"fingerprint": fields.pop("key_id"), **fields}  # This is its public name.
    rights = f"{device.trust}{f', may {device.rights}' if device.may_enrol else ''}"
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
