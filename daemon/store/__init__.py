"""Everything that the box keeps: one SQLite file, whose personal data is all encrypted."""

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.store.answers import Answers
from paraph.daemon.store.customers import Customers
from paraph.daemon.store.database import Database
from paraph.daemon.store.events import Events
from paraph.daemon.store.keys import Keyring
from paraph.daemon.store.office_state import Copies, OfficeState, Outbox
from paraph.daemon.store.signatures import Signatures


class Store(Database):
    """The tables. Change them only inside `transaction()`."""

    def __init__(self, config: Config, keys: Keyring, clock: Clock) -> None:
        super().__init__(config.state_dir, keys.store, clock)
        self.customers = Customers(self)
        self.signatures = Signatures(self, self.customers, config.retention)
        self.answers = Answers(self, config.retention)
        self.events = Events(self, config, keys.device)
        self.copies = Copies(self, self.customers)
        self.outbox = Outbox(self)
        self.membership = OfficeState(self)

    def erase(self, name: str) -> bool:
        """Whether the customer was enrolled. Events may name one who was not."""
        self.events.blank(name)
        self.answers.drop_bundles(name)
        self.outbox.drop(name)
        self.scrub_after_commit()
        return self.customers.delete(name)

    def prune(self) -> None:
        self.answers.prune()
        self.events.prune()
        if self.signatures.prune():
            self.scrub_after_commit(urgent=False)
