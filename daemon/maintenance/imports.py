"""Adds customers from files to a box's store, also while the daemon runs on it."""

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.store import Store
from paraph.daemon.store.keys import load_keys, read_keys
from paraph.daemon.store.state_dir import as_owner, has_store, lock_state_dir
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.errors import InputError, ParaphError


class BoxImport:
    def __init__(self, config: Config, *, dry_run: bool) -> None:
        if config.office:
            message = "this box's office holds its customers: run `paraph office import` there"
            raise InputError("not_permitted", message)
        self._folder = folder = config.state_dir
        self._store: Store | None = None
        self._erased: set[str] = set()
        self._read_seq = 0
        if not has_store(folder):
            if dry_run:
                return
            with lock_state_dir(folder), as_owner(folder):
                (new := Store(config, load_keys(folder), Clock())).open()
                new.close()
        self._store = store = Store(config, read_keys(folder), Clock())
        with as_owner(folder):
            store.open_to_read() if dry_run else store.open()
        self._opened = self._identity(store)
        if store.restored:  # It does not know yet who was erased since the backup.
            raise RequestError(Reason.RESTORED)

    def close(self) -> None:
        if self._store:
            self._store.close()

    def obstacle(self, name: str) -> str | None:
        """Give `already_enrolled` or `erased` if the customer must not be added."""
        if not (store := self._store):
            return None
        if store.customers.find(name):
            return Reason.ALREADY_ENROLLED
        last_seq = store.events.last_seq
        self._erased |= store.events.erased_customers(after_seq=self._read_seq)
        self._read_seq = last_seq
        return "erased" if name in self._erased else None

    def add(
        self, name: str, template: bytes, *, references: int, complexity: float, consistency: float
    ) -> str | None:
        """Commit the customer with their event, or give the obstacle that has arisen meanwhile."""
        store = self._store
        assert store, "a dry run adds nobody"
        with store.transaction():
            if self._identity(store) != self._opened:
                message = "the box was restored or got a new key meanwhile: run this again"
                raise ParaphError("state_in_use", message)
            if obstacle := self.obstacle(name):
                return obstacle
            store.customers.set_template(store.customers.add(name), template, version=1)
            event = AdminEvent(
                AdminAction.IMPORT,
                customer=name,
                template_version=1,
                references=references,
                complexity=round(complexity, 3),
                consistency=round(consistency, 3),
            )
            store.events.append(event)
        return None

    def _identity(self, store: Store) -> tuple[int, str]:
        return store.path.stat().st_ino, read_keys(self._folder).device.public.key_id
