"""Everything that the box keeps: one SQLite file, whose personal data is all encrypted."""

from paraph.daemon.clock import Clock
from paraph.daemon.config import Config
from paraph.daemon.store.answers import Answers
from paraph.daemon.store.captures import Captures, ConfirmTarget
from paraph.daemon.store.customers import Customers
from paraph.daemon.store.database import Database
from paraph.daemon.store.events import Events
from paraph.daemon.store.keys import BoxKeys
from paraph.daemon.store.office import OfficeState, Outbox, TemplateCache
from paraph.daemon.store.signatures import Signatures
from paraph.daemon.wire.events import AdminAction, AdminEvent
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.requests import Call


class Store(Database):
    """The tables. Change them only inside `transaction()`."""

    def __init__(self, config: Config, keys: BoxKeys, clock: Clock) -> None:
        super().__init__(config.state_dir, keys.store, clock)
        self.customers = Customers(self)
        self.signatures = Signatures(self, self.customers, config.retention)
        self.captures = Captures(self)
        self.answers = Answers(self, config.retention)
        self.events = Events(self, config, keys.device)
        self.cache = TemplateCache(self, self.customers, self.signatures)
        self.outbox = Outbox(self)
        self.office = OfficeState(self)

    def find_target(self, call: Call) -> ConfirmTarget | None:
        """Find the signature that a `confirm` refers to, if it can still be confirmed."""
        target, verified = self.captures.find(call.target), self.signatures.find(call.target)
        if verified and verified.confirmable and verified.signature:
            target = ConfirmTarget(verified.customer.name, verified.signature)
        return target if target and call.customer in ("", target.customer) else None

    def confirm_target(self, call: Call) -> ConfirmTarget:
        if target := self.find_target(call):
            return target
        raise RequestError(Reason.NOT_CONFIRMABLE)

    def holds_ink(self, name: str) -> bool:
        return self.answers.holds_ink(name) or self.captures.holds(name)

    def drop_ink(self, name: str) -> None:
        """Drop the customer's pictures and captures. They do not say which signer's they are."""
        self.answers.drop_ink(name)
        self.captures.drop(name)
        self.scrub_after_commit()

    def erase(self, name: str) -> bool:
        """Erase all that names the customer, and return whether the box had any of their ink."""
        had_ink = self.holds_ink(name)
        self.events.blank(name)
        self.outbox.drop(name)
        self.drop_ink(name)
        return self.customers.delete(name) or had_ink

    def resume(self, request_id: str | None = None) -> None:
        """Put a restored box back in service. Any other box is left as it is."""
        if self.restored:
            self.set_restored(False)
            self.events.append(AdminEvent(AdminAction.RESUME, request_id))

    def prune(self) -> None:
        self.answers.prune()
        self.events.prune()
        if self.signatures.prune() | self.captures.prune():
            self.scrub_after_commit(urgent=False)
