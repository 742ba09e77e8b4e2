"""The command line of `paraph-setup`."""

import secrets
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from paraph.errors import InputError, ParaphError

from . import certificates, logins
from .files import Readers, admit, save

INSTALLED = Path("/etc/paraph")

Folder = Annotated[Path, typer.Option(help="The configuration's folder.")]

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    help="Manage this box's identity, and the certificate and logins of its broker.",
)


@app.command()
def prepare(folder: Folder = INSTALLED) -> None:
    """Make whatever is missing. Each boot runs this; never run it while building an image."""
    config = folder / "paraph.toml"
    if not config.exists():
        template = (folder / "paraph.toml.template").read_bytes()
        save(config, template.replace(b"@RANDOM@", secrets.token_hex(4).encode()), Readers.SERVICE)
    admit(config, Readers.SERVICE)
    certificates.ensure_certificates(folder)
    logins.ensure_logins(folder)


@app.command("logins")
def list_logins(folder: Folder = INSTALLED) -> None:
    """List each login with its role and the boxes that it reaches."""
    for name, entry in logins.read_logins(folder).items():
        print(f"{name:<24} {entry.role:<10} {entry.site}/{entry.device}")


@app.command()
def login(
    name: str,
    role: Annotated[str | None, typer.Option(help="A role in roles.acl.")] = None,
    site: Annotated[str | None, typer.Option(help="Limit it to one site; + is any.")] = None,
    device: Annotated[str | None, typer.Option(help="Limit it to one box; + is any.")] = None,
    folder: Folder = INSTALLED,
) -> None:
    """Add a login, or give one a new password."""
    logins.grant(folder, name, role=role, site=site, device=device)
    _restart(folder, daemon=name == logins.DAEMON)
    print(f"The password of {name} is in {logins.password_path(folder, name)}")


@app.command()
def revoke(name: str, folder: Folder = INSTALLED) -> None:
    """Delete a login and end its connections."""
    logins.revoke(folder, name)
    _restart(folder)


@app.command()
def certificate(
    hosts: Annotated[list[str] | None, typer.Argument(help="Names and addresses.")] = None,
    folder: Folder = INSTALLED,
) -> None:
    """Give the broker a new key, certified for loopback and for these hosts."""
    certificates.issue_for_broker(folder, hosts or [])
    _restart(folder)


def _restart(folder: Path, *, daemon: bool = False) -> None:
    """Restarts the broker, because a reload would leave revoked clients connected."""
    if folder.resolve() != INSTALLED.resolve():
        return
    units = ["paraph-broker.service"] + (["paraph.service"] if daemon else [])
    if subprocess.run(["systemctl", "try-restart", *units]).returncode:
        raise ParaphError("not_applied", f"saved, but not in force until {units[0]} restarts")


def main() -> None:
    try:
        app(prog_name="paraph-setup")
    except ParaphError as error:
        print(f"paraph-setup: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except OSError as error:
        remedy = "run this as root, on a box that has booted with the package"
        sys.exit(f"paraph-setup: {error.filename}: {error.strerror}; {remedy}")


if __name__ == "__main__":
    main()
