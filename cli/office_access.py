"""`paraph office access`, and the question that `paraph office erase` asks first."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import typer

from paraph.cli.options import ConfigOption, JsonOption, checked_id
from paraph.cli.outputs import printable
from paraph.errors import ParaphError
from paraph.files import new_private_file

if TYPE_CHECKING:
    from paraph.office.access import Holdings
    from paraph.office.database import OfficeDatabase

OPERATOR = "operator"  # This is the origin of whatever a command does.

# These only number and sign an event, or stand in its heading.
_NOT_LISTED = {"epoch", "seq", "previous", "digest", "key_id", "signature", "salt", "order"}
_NOT_LISTED |= {"type", "site", "device", "time", "customer"}
_TITLES = {
    "decision": "A signature was asked for, to be checked",
    "capture": "A signature was asked for, and not checked",
    "stability": "The steadiness of the signature was measured",
    "admin": "The record was changed or copied",
}


def access(
    customer: Annotated[str, typer.Argument(help="The customer's id.")],
    to: Annotated[str, typer.Option(help="A public key from `paraph keys new`, or its file.")],
    config: ConfigOption,
    output: Annotated[Path | None, typer.Option(help="Write to this new, private file.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Print all that is held on a customer. `paraph keys open` gets their references from it."""
    from paraph.daemon.maintenance.public_keys import read_public_key
    from paraph.office.access import give_access
    from paraph.office.changes import Changes
    from paraph.office.config import load_office_config
    from paraph.office.database import OfficeDatabase

    name, recipient = checked_id(customer), read_public_key(to)
    with (
        closing(OfficeDatabase(load_office_config(config), create=False)) as database,
        new_private_file(output) if output else nullcontext(sys.stdout.buffer) as file,
    ):
        with database.changing() as connection:
            changes = Changes(connection, database.keys, database.unix())
            held, bundle = give_access(changes, database.key, name, recipient, OPERATOR)
        sender = str(database.key.public)
        if as_json:
            fields = msgspec.structs.asdict(held) | {"references": _reference_counts(held)}
            del fields["template"]
            file.write(msgspec.json.encode(fields | {"office_key": sender, "bundle": bundle}))
        else:
            lines = [*_describe(held, changes.now_unix)]
            if bundle:
                lines += [
                    "",
                    f"The reference signatures follow, sealed to the key {recipient.key_id}.",
                    "Whoever has its private key gets them as files with:",
                    f"  paraph keys open THIS_FILE reference.csv --key KEY.pem --from={sender}",
                    "",
                ]
            file.write("\n".join([*map(printable, lines), bundle or ""]).encode())
        file.write(b"\n")


def confirm_erasure(database: "OfficeDatabase", name: str) -> None:
    """Ask only where a person can see the question and answer it."""
    from paraph.office.access import holdings

    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        return
    with database.reading() as connection:
        held = holdings(connection, database.key, name)
    counts = _reference_counts(held)
    lost = f"{sum(counts.values())} reference signatures of {len(counts)} signer(s)"
    print(
        f"Erasing {name!r} destroys, here and at every box, and for good:\n"
        f"  {lost if counts else 'no reference signatures, as the office has none of this id'}\n"
        f"  {len(held.fingerprints_unix)} fingerprints of recent signatures\n"
        f"  the content of {len(held.events)} events\n"
        "Only the id stays, so that no box or import brings them back. Backups are not reached.\n"
        "Erase? [y/N] ",
        end="",
        file=sys.stderr,
        flush=True,
    )
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise ParaphError("cancelled", "nothing was erased")


def _reference_counts(held: "Holdings") -> dict[str, int]:
    from paraph.daemon.signers import all_references

    return Counter(signer for signer, _ in all_references(held.template or b""))


def _describe(held: "Holdings", now_unix: float) -> Iterator[str]:
    from paraph.office.customers import can_be_verified
    from paraph.office.web.wording import utc

    state = "enrolled" if held.enrolled else "erased" if held.erasures else "not enrolled"
    if held.template and not can_be_verified(held.template):
        state = "being enrolled, and cannot be verified yet"
    yield f"What the office holds on customer {held.customer}, as of {utc(now_unix)}"
    yield "All times are in UTC. Boxes hold copies of this. Receipts and backups are not covered."
    yield ""
    yield f"The customer is {state}{', and locked' * held.locked}."
    yield f"Signatures rejected in a row: {held.rejections}"
    for signer, count in _reference_counts(held).items():
        yield f"Reference signatures of signer {signer}: {count}, with their timing and pressure"
    if held.template:
        yield f"Models computed from them: version {held.template_version} of the template"
    yield f"Outlines of recent signatures, kept to spot a copy: {len(held.fingerprints_unix)}"
    yield from (f"  {utc(unix_s)}" for unix_s in held.fingerprints_unix)
    yield from ("", f"Actions on the record: {len(held.orders)}")
    for order in held.orders:
        fate = ", overruled" * order.overruled
        yield f"  {utc(order.at_unix)}  {order.kind} by {order.origin}{fate}"
    for erasure in held.erasures:
        yield (
            f"  The erasure of {utc(erasure.at_unix)} has reached {len(erasure.receipts)} boxes. "
            f"Outstanding: {', '.join(erasure.outstanding) or 'none'}"
        )
    yield from ("", f"Alerts to staff: {len(held.alerts)}")
    yield from (f"  {utc(each.at_unix)}  {each.box}: {each.meaning}" for each in held.alerts)
    yield from ("", f"Events at the tills: {len(held.events)}")
    yield "A signature passes if its score reaches the threshold. Stability runs from 0 to 1."
    for event in held.events:
        title = _TITLES.get(event["type"], event["type"])
        yield from ("", f"  {event['time']}  {event['site']}/{event['device']}  {title}")
        for field, value in event.items():
            if field not in _NOT_LISTED and value not in (None, []):
                yield f"    {field.replace('_', ' ')}: {_plain(value)}"


def _plain(value: Any) -> str:
    match value:
        case bool():
            return "yes" if value else "no"
        case float():
            return f"{value:g}"
        case list():
            return ", ".join(map(_plain, value))
        case dict():
            return ", ".join(f"{name} {_plain(each)}" for name, each in value.items())
    return str(value)
