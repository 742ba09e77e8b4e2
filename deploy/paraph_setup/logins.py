"""Keeps the broker's logins, and writes mosquitto's password and ACL files from them."""

import hashlib
import re
import secrets
from base64 import b64encode
from pathlib import Path

import msgspec
from msgspec import Struct

from paraph.daemon.wire.topics import Topics
from paraph.errors import InputError
from paraph.settings import Name

from .files import Readers, admit, save

VERSION = 1
REGISTER = "logins.json"
ROLES = "roles.acl"
DAEMON = "device"  # paraph.toml names this login.
FIRST_LOGINS = ("till", "enroller", "admin", "monitor", DAEMON)
ANY = "+"
HASH_ROUNDS = 101  # This is mosquitto's default. Random passwords need no more.


class Login(Struct, frozen=True):
    role: str
    site: str
    device: str
    password_hash: str


class _Register(Struct):
    version: int
    logins: dict[Name, Login]


def read_logins(folder: Path) -> dict[str, Login]:
    path = folder / REGISTER
    try:
        register = msgspec.json.decode(path.read_bytes(), type=_Register)
    except ValueError as error:
        raise InputError("bad_logins", f"{path}: {error}; delete it to start afresh") from None
    if register.version > VERSION:
        message = f"{path} has format {register.version}; install the paraph that wrote it"
        raise InputError("bad_logins", message)
    return register.logins


def ensure_logins(folder: Path) -> None:
    """Only the first boot adds logins, so one that was revoked does not come back."""
    if (folder / REGISTER).exists():
        logins = read_logins(folder)
    else:
        logins = {
            role: Login(role, ANY, ANY, _issue_password(folder, role)) for role in FIRST_LOGINS
        }
    admit(password_path(folder, DAEMON), Readers.SERVICE)
    _write_files(folder, logins)


def grant(
    folder: Path,
    name: str,
    role: str | None = None,
    site: str | None = None,
    device: str | None = None,
) -> None:
    """Gives the login a new password. An existing login keeps the settings not given."""
    logins, roles = read_logins(folder), _read_roles(folder)
    known = logins.get(name, Login("", ANY, ANY, ""))
    role = known.role if role is None else role
    site = known.site if site is None else site
    device = known.device if device is None else device
    for text in (name, *{site, device} - {ANY}):
        _check_name(text)
    if role not in roles:
        raise InputError("bad_role", f"give {name} a --role: one of {', '.join(roles)}")
    _write_files(folder, logins | {name: Login(role, site, device, _issue_password(folder, name))})


def revoke(folder: Path, name: str) -> None:
    logins = read_logins(folder)
    if logins.pop(name, None) is None:
        raise InputError("unknown_login", f"{name!r} is none of the logins {', '.join(logins)}")
    _write_files(folder, logins)
    password_path(folder, name).unlink(missing_ok=True)


def password_path(folder: Path, name: str) -> Path:
    return folder / "passwords" / name


def _check_name(text: str) -> None:
    try:
        msgspec.convert(text, Name)
    except ValueError:
        raise InputError("bad_name", f"{text!r}: use up to 64 letters, digits and . _ -") from None


def _issue_password(folder: Path, name: str) -> str:
    """Saves a new password, and gives its hash as mosquitto_passwd would write it."""
    password, salt = secrets.token_hex(24).encode(), secrets.token_bytes(12)
    readers = Readers.SERVICE if name == DAEMON else Readers.ROOT
    save(password_path(folder, name), password + b"\n", readers)
    digest = hashlib.pbkdf2_hmac("sha512", password, salt, HASH_ROUNDS)
    return f"$7${HASH_ROUNDS}${b64encode(salt).decode()}${b64encode(digest).decode()}"


def _read_roles(folder: Path) -> dict[str, str]:
    """Returns the ACL lines of each role."""
    text = (folder / ROLES).read_text("utf-8-sig")
    _, *parts = re.split(r"^\s*user\s+(\S+)\s*$", text, flags=re.MULTILINE)
    return dict(zip(parts[::2], parts[1::2], strict=True))


def _write_files(folder: Path, logins: dict[str, Login]) -> None:
    register = msgspec.json.format(msgspec.json.encode(_Register(VERSION, logins)))
    save(folder / REGISTER, register + b"\n", Readers.ROOT)
    roles = _read_roles(folder)
    passwords, acl = "", f"# Written by paraph-setup from {ROLES} and {REGISTER}.\n"
    for name, login in logins.items():
        passwords += f"{name}:{login.password_hash}\n"
        lines = roles.get(login.role, "").strip()
        lines = lines.replace(Topics(ANY, ANY).of(""), Topics(login.site, login.device).of(""))
        acl += f"\nuser {name}\n{lines}\n"
    save(folder / "broker/passwords", passwords.encode(), Readers.SERVICE)
    save(folder / "broker/acl", acl.encode(), Readers.SERVICE)
