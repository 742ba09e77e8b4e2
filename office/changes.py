"""Commits each change together with its order, and takes lost orders back after a restore.

An order records the ids of the customer's erasures, enrolment and lock at the time. If they differ
when a box returns it, the restored office has given another order meanwhile. Of those two, the one
that takes something away wins. An order that knew of all the others is never overruled by them.
"""

import hashlib
import secrets
from functools import partial

import msgspec
from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import Connection

from paraph.daemon.wire import fleet
from paraph.daemon.wire.fleet import OrderKind
from paraph.daemon.wire.operations import Op
from paraph.daemon.wire.reasons import Reason
from paraph.office import customers, devices, erasures, orders, references
from paraph.office.alerts import Alert, raise_alert
from paraph.office.customers import CustomerRecord
from paraph.office.devices import Device
from paraph.office.keys import OfficeKeys

NO_PEN_DATA = {"version": 0, "template": None, "digest": None, "fingerprints": None}


class OrderRecord(Struct, frozen=True):
    """The content of an order's token."""

    id: str
    number: int
    first_number: int  # An order that is taken back gets a new `number`, but keeps this.
    kind: OrderKind
    subject: str
    version: int
    digest: bytes
    erasure_id: str
    enrolment_id: str
    lock_id: str
    history_id: str  # This combines the ids of the customer's orders that every box keeps.


class Changes:
    """The changes of one transaction."""

    def __init__(self, connection: Connection, keys: OfficeKeys, now_unix: float) -> None:
        self.connection, self._keys, self.now_unix = connection, keys, now_unix
        self._alert = partial(raise_alert, connection, now_unix=now_unix)

    def issue(
        self,
        kind: OrderKind,
        subject: str,
        origin: str,
        *,
        template: bytes | None = None,
        order_id: str = "",
        request_id: str | None = None,
    ) -> OrderRecord:
        customer = customers.find(self.connection, subject)
        number = orders.head(self.connection).number + 1
        record = OrderRecord(
            id=order_id or secrets.token_hex(16),
            number=number,
            first_number=number,
            kind=kind,
            subject=subject,
            version=customer.last_version + 1 if template else customer.latest_version,
            digest=fleet.digest_of(template) if template else b"",
            erasure_id=customer.erasure_id,
            enrolment_id=customer.enrolment_id,
            lock_id=customer.lock_id,
            history_id=customer.history_id,
        )
        self._carry_out(record, origin, request_id)
        if template:
            self._store(subject, template, record.version)
        return record

    def commit(
        self, device: Device, change: fleet.Change, *, fresh: bool
    ) -> fleet.ReplyBody | None:
        """Make a box's change. One that is not `fresh` gets no answer, so the box asks again."""
        name, customer = change.customer, customers.find(self.connection, change.customer)
        order_id = hashlib.sha256(msgspec.msgpack.encode((device.name, change))).hexdigest()[:32]
        if earlier := orders.with_ids(self.connection, [order_id]):
            return replace(self._standing(name), committed=earlier[0].version)
        if not device.may(change.op):
            return fleet.Refusal(Reason.NOT_PERMITTED)
        if not fresh:
            return None
        if reason := _refusal_reason(customer, change):
            return fleet.Refusal(reason)
        if change.template and customer.enrolled and not device.may_change:
            former = customers.template_of(self.connection, self._keys.current, name)
            if not references.are_kept(former or b"", change.template):
                return fleet.Refusal(Reason.NOT_PERMITTED)
        if change.dry_run:
            return self._standing(name)
        record = self.issue(
            OrderKind(change.op),
            name,
            device.name,
            template=change.template,
            order_id=order_id,
            request_id=change.request_id,
        )
        if change.op is Op.REPLACE:
            self._alert(Alert.REPLACED, record.number, device.name, name)
        return replace(self._standing(name), committed=record.version)

    def take_offer(self, device: Device, offer: fleet.Offer) -> fleet.ReplyBody:
        """Take the template of an order that was taken back, or of a customer who is new here."""
        name, digest = offer.customer, fleet.digest_of(offer.template)
        customer = customers.find(self.connection, name)
        order = orders.latest(self.connection, name, digest)
        if order and order.enrolment_id == customer.enrolment_id and order.number > customer.erased:
            if order.version > customer.version:
                self._store(name, offer.template, order.version)
        elif not (customer.enrolled or customer.erased):
            if not device.may_enrol:
                return fleet.Refusal(Reason.NOT_PERMITTED)
            self.issue(OrderKind.ENROL, name, device.name, template=offer.template)
            customers.put(self.connection, name, rejected=[[0, "", 0]] * offer.rejections)
            if offer.locked:
                self.issue(OrderKind.LOCK, name, device.name)
        elif customer.enrolled and customer.digest != digest:
            self._alert(Alert.DECLINED, digest[:8].hex(), device.name, name)
        return self._standing(name)

    def take_back(self, tokens: list[bytes], box: str, pruned: int) -> list[fleet.SignedOrder]:
        """Carry out the returned orders that the chain lacks, and give each one's place in it."""
        opened = filter(None, map(self._keys.open_token, tokens))
        records = [msgspec.msgpack.decode(content, type=OrderRecord) for content in opened]
        for record in records:
            if record.number >= pruned and not orders.with_ids(self.connection, [record.id]):
                # Events name orders by number, so the new one must be above the lost one.
                number = max(orders.head(self.connection).number, record.number) + 1
                done = self._carry_out(replace(record, number=number), orders.RESTORE)
                is_key = record.kind is OrderKind.REVOKE
                what = f"revoke {record.subject}" if is_key else record.kind
                fate = "carried out again" if done else "overruled by a later order"
                name = None if is_key else record.subject
                self._alert(Alert.RESTORED, record.id, box, name, detail=f"{what} was {fate}")
        rows = orders.with_ids(self.connection, [record.id for record in records])
        return [orders.signed(row) for row in rows]

    def _carry_out(self, record: OrderRecord, origin: str, request_id: str | None = None) -> bool:
        """Apply the order and append it to the chain. Return False if it was overruled."""
        connection, kind, name = self.connection, record.kind, record.subject
        customer, values = customers.find(connection, name), dict[str, object]()
        to_all = kind not in (OrderKind.ENROL, OrderKind.CONFIRM)
        if kind is OrderKind.REVOKE:
            devices.revoke(connection, name)
        elif (values := _effect(customer, record)) or to_all:
            history = {"history_id": _combined(customer.history_id, record.id)} if to_all else {}
            customers.put(connection, name, **values, **history)
        done = kind is OrderKind.REVOKE or bool(values)
        if kind is OrderKind.ERASE:
            erasures.blank(connection, name)
        orders.append(
            connection,
            record.number,
            self._keys.make_token(msgspec.msgpack.encode(record)),
            id=record.id,
            kind=kind.value,
            subject=name,
            version=record.version,
            digest=record.digest,
            enrolment_id=values.get("enrolment_id"),
            locked=values.get("locked_by_order"),
            origin=origin,
            request_id=request_id,
            at_unix=self.now_unix,
            to_all=to_all or origin == orders.RESTORE,
            void=not done,
        )
        return done

    def _store(self, name: str, template: bytes, version: int) -> None:
        columns = customers.template_columns(self._keys.current, name, template, version)
        customers.put(self.connection, name, **columns)

    def _standing(self, name: str) -> fleet.Standing:
        return customers.standing(self.connection, self._keys.current, name)


def _effect(customer: CustomerRecord, record: OrderRecord) -> dict[str, object]:
    """Give the customer's new columns, or none if the order is overruled."""
    kind, knew_all = record.kind, customer.history_id == record.history_id
    knew_lock = knew_all or customer.lock_id in (record.lock_id, "")
    counts_from = max(customer.counts_from, record.first_number)
    unlocked = {"locked_by_order": False, "lock_id": "", "rejected": [], "counts_from": counts_from}
    if kind is OrderKind.ERASE:
        gone = {"enrolment_id": "", "rejected": [], "erased": record.number}
        return NO_PEN_DATA | gone | {"erasure_id": _combined(customer.erasure_id, record.id)}
    if kind is OrderKind.LOCK:
        return {"locked_by_order": True, "lock_id": _combined(customer.lock_id, record.id)}
    if kind is OrderKind.UNLOCK:
        return unlocked if knew_lock else {}
    enrolment_id = record.enrolment_id if kind is OrderKind.CONFIRM else record.id
    fits = customer.enrolment_id in (record.enrolment_id, enrolment_id, "")
    knew_enrolment = fits or (knew_all and kind is OrderKind.REPLACE)
    if customer.erasure_id != record.erasure_id or not knew_enrolment:
        return {}
    values = {
        "enrolment_id": enrolment_id,
        "last_version": max(customer.last_version, record.version),
    }
    if kind is OrderKind.REPLACE:
        return values | NO_PEN_DATA
    return values | (unlocked if kind is OrderKind.ENROL and knew_lock else {})


def _combined(ids: str, order_id: str) -> str:
    """Name a set of orders by one id, whatever the sequence in which boxes have returned them."""
    digest = int.from_bytes(hashlib.sha256(order_id.encode()).digest()[:16])
    return f"{int(ids or '0', 16) ^ digest:x}"


def _refusal_reason(customer: CustomerRecord, change: fleet.Change) -> Reason | None:
    if bool(change.template or change.dry_run) != change.op.spec.trains:
        return Reason.INVALID
    erased_since = change.based_on is not None and customer.erased > change.as_of
    if erased_since or change.based_on not in (None, customer.digest or b""):
        return Reason.CHANGED
    if change.op is Op.ENROL:
        return Reason.ALREADY_ENROLLED if customer.enrolled else None
    if change.op is Op.CONFIRM and customer.locked:
        return Reason.LOCKED
    return None if customer.enrolled or change.op is Op.ERASE else Reason.NOT_ENROLLED
