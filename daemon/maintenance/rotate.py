"""Replaces one of the box's keys.

First the store learns of the new key, and only then does the key's file change, in one step. So
at every instant the box works with whichever key is in that file.
"""

from contextlib import closing, nullcontext
from pathlib import Path

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.store import Store
from paraph.daemon.store.keys import DEVICE_KEY, Cipher, key_path, new_key, offer_secret, read_keys
from paraph.daemon.store.state_dir import as_owner, lock_state_dir, require_store, write_as_owner
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import ParaphError
from paraph.files import naming, new_private_file


def rotate(config: Config, name: str, out: Path | None = None) -> bytes:
    """Return the new key. With `out`, it is written there and takes over once it is installed."""
    folder, key = config.state_dir, new_key(name)
    require_store(folder)
    with lock_state_dir(folder), new_private_file(out) if out else nullcontext() as file:
        keys = read_keys(folder)
        with as_owner(folder), closing(Store(config, keys, Clock())) as store:
            store.open()
            if name == DEVICE_KEY:
                public_key = str(PrivateKey.from_pem(key).public)
                with store.transaction():
                    store.events.append(AdminEvent(AdminAction.ROTATE, public_key=public_key))
            else:
                with naming(folder):
                    offer_secret(folder, store.raw_secret, Cipher(key))
        if file:
            file.write(key)
        else:
            _install(config, key_path(folder, name), key)
    return key


def _install(config: Config, path: Path, key: bytes) -> None:
    try:
        write_as_owner(path, key)
    except OSError as error:
        remedy = "the old key stays in use; give --out, and install the new one yourself"
        raise ParaphError("bad_key", f"cannot replace {path}: {error.strerror}; {remedy}") from None
    keys = read_keys(config.state_dir)
    with as_owner(config.state_dir), closing(Store(config, keys, Clock())) as store:
        store.open()  # Opening completes the rotation of a store key.
