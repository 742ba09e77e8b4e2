"""Everything that the box keeps: one SQLite file, whose personal data is all encrypted."""

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.store.answers import Answers
from paraph.daemon.store.customers import Customers
from paraph.daemon.store.database import Database
from paraph.daemon.store.events import Events
from paraph.daemon.store.keys import BoxKeys
from paraph.daemon.store.office import OfficeState, Outbox, TemplateCache
from paraph.daemon.store.signatures import Signatures
from paraph.daemon.wire.events import AdminAction, AdminEvent


class Store(Database):
    """The tables. Change them only inside `transaction()`."""

    def __init__(self, config: Config, keys: BoxKeys, clock: Clock) -> None:
        super().__init__(config.state_dir, keys.store, clock)
        self.customers = Customers(self)
        self.signatures = Signatures(self, self.customers, config.retention)
        self.answers = Answers(self, config.retention)
        self.events = Events(self, config, keys.device)
        self.cache = TemplateCache(self, self.customers, self.signatures)
        self.outbox = Outbox(self)
        self.office = OfficeState(self)

    def erase(self, name: str) -> bool:
        """Erase all that names the customer, and return whether they were enrolled."""
        self.events.blank(name)
        self.answers.drop_ink(name)
        self.outbox.drop(name)
        self.scrub_after_commit()
        return self.customers.delete(name)

    def resume(self, request_id: str | None = None) -> None:
        """Put a restored box back in service. Any other box is left as it is."""
        if self.restored:
            self.set_restored(False)
            self.events.append(AdminEvent(AdminAction.RESUME, request_id))

    def prune(self) -> None:
        self.answers.prune()
        self.events.prune()
        if self.signatures.prune():
            self.scrub_after_commit(urgent=False)
