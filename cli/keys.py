"""`paraph keys`: show, make and rotate keys, and open what was sealed to one."""

import json
import re
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paraph.cli.options import ConfigOption, JsonOption
from paraph.files import as_text, naming, new_private_file, read_bounded, require_new

if TYPE_CHECKING:
    from paraph.daemon.wire.keys import PrivateKey, PublicKey

MAX_KEY_BYTES = 1 << 20
MAX_REPORT_BYTES = 64 << 20

command = typer.Typer(
    help="Show, make and rotate keys, and open a signature that was sealed to one.",
    no_args_is_help=True,
)


class KeyKind(StrEnum):
    DEVICE = "device"
    STORE = "store"


@command.command()
def show(
    config: ConfigOption,
    pem: Annotated[bool, typer.Option("--pem", help="In PEM, for a JWT library.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Print the box's public key, for tills, peers and auditors to pin."""
    from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

    from paraph.daemon.config import load_config
    from paraph.daemon.store.keys import read_keys
    from paraph.daemon.store.state_dir import require_store

    settings = load_config(config)
    require_store(settings.state_dir)
    key = read_keys(settings.state_dir).device.public
    if pem:
        text = key.ed25519.public_bytes(Encoding.PEM, PublicFormat.SubjectPublicKeyInfo).decode()
        print(text, end="")
    else:
        _print_key(key, as_json, f"{settings.site}/{settings.device} ")


@command.command()
def new(
    file: Annotated[Path, typer.Argument(help="The new file for the private key.")],
    as_json: JsonOption = False,
) -> None:
    """Make a recovery key or an examiner's key, and print its public key. Do this off the box."""
    from paraph.daemon.wire.keys import PrivateKey

    key = PrivateKey.generate()
    with new_private_file(file) as out, naming(file):
        out.write(key.to_pem())
    _print_key(key.public, as_json)


@command.command()
def rotate(
    which: Annotated[KeyKind, typer.Argument(case_sensitive=False)],
    config: ConfigOption,
    out: Annotated[
        Path | None,
        typer.Option(help="Write the key to this new file, for you to install as a credential."),
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Replace the device key or the store key, with the daemon stopped."""
    from paraph.daemon.config import load_config
    from paraph.daemon.maintenance.rotate import rotate as rotate_key
    from paraph.daemon.store.keys import DEVICE_KEY, STORE_KEY
    from paraph.daemon.wire.keys import PrivateKey

    settings, name = load_config(config), DEVICE_KEY if which is KeyKind.DEVICE else STORE_KEY
    key = rotate_key(settings, name, out)
    done = f"Install {out} as {name}; until then the old key serves." if out else f"{name} is new."
    if which is KeyKind.DEVICE:
        _print_key(PrivateKey.from_pem(key).public, as_json, f"{settings.site}/{settings.device} ")
        done += " Give tills, peers and the office the new public key, then make a backup."
    print(done, file=sys.stderr)


@command.command("open")
def open_(
    bundle: Annotated[
        Path, typer.Argument(help="From `paraph request export` or `paraph office access`.")
    ],
    out: Annotated[Path, typer.Argument(help="The new signature file: .csv, .iso or .json.")],
    key: Annotated[Path, typer.Option(help="The examiner's private key.")],
    sender: Annotated[
        str, typer.Option("--from", help="The sender's public key, or a file of keys.")
    ],
) -> None:
    """Open a kept signature for a dispute, and prove which box sealed it."""
    from paraph.daemon.maintenance.public_keys import read_pins
    from paraph.daemon.signers import all_references
    from paraph.daemon.wire.bundle import open_bundle
    from paraph.drivers.formats import write_signature
    from paraph.models.template import decode_signature

    recipient, senders = read_private_key(key), [pin.key for pin in read_pins(sender)]
    with naming(bundle):
        text = as_text(read_bounded(bundle, MAX_REPORT_BYTES))
        # The bundle may stand in a report, where it is by far the longest word.
        sealed = max(re.findall(r"[\w-]{64,}", text), key=len, default="")
        content = open_bundle(sealed, recipient, senders)
        if content.holds == "signature":
            signatures = {out: (f"request {content.request_id}", decode_signature(content.data))}
        else:
            signatures = {
                out.with_stem(f"{out.stem}-{number}"): (f"reference of signer {signer!r}", each)
                for number, (signer, each) in enumerate(all_references(content.data), 1)
            }
    for path in signatures:
        require_new(path)
    for path, (what, signature) in signatures.items():
        write_signature(path, signature)
        print(f"{path}: customer {content.customer!r}, {what}")


def read_private_key(path: Path) -> "PrivateKey":
    from paraph.daemon.wire.keys import PrivateKey

    with naming(path):
        return PrivateKey.from_pem(as_text(read_bounded(path, MAX_KEY_BYTES)).encode())


def _print_key(key: "PublicKey", as_json: bool, box: str = "") -> None:
    print(json.dumps(key.jwk) if as_json else f"{box}{key}  # fingerprint {key.key_id}")
