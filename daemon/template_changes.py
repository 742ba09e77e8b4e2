"""What a request needs of its customer's template, and what it makes of that template.

A box on its own stores the result. A box with an office sends it there.
"""

import os

from msgspec import Struct

from paraph.daemon.machine.actions import SaveTemplate, Work
from paraph.daemon.store import Store
from paraph.daemon.store.customers import Customer
from paraph.daemon.wire.fleet import Change, digest_of
from paraph.daemon.wire.operations import MAX_TEMPLATE_BYTES, Op
from paraph.daemon.wire.reasons import Reason, RequestError
from paraph.daemon.wire.requests import Call
from paraph.daemon.wire.signers import (
    DEFAULT_SIGNER,
    MAX_SIGNERS,
    Signers,
    decode_signers,
    encode_signers,
)
from paraph.daemon.workers.jobs import TrainingResult


class TemplateChange(Struct, frozen=True):
    customer: str
    former: bytes  # It is empty for a new customer.
    template: bytes  # It is empty if no signer is left.


def builds_on_template(call: Call) -> bool:
    """Whether the result depends on the customer's present template."""
    return call.op in (Op.ENROL, Op.CONFIRM) or call.request.signer is not None


def obstacle(store: Store, call: Call) -> Reason | None:
    """Say why the customer, as the store has them, does not allow a request to begin."""
    erases_signer = call.op is Op.ERASE and call.request.signer
    if call.op not in (Op.VERIFY, Op.ENROL, Op.REPLACE) and not erases_signer:
        return None
    customer = store.customers.find(call.customer)
    signers = decode_signers(store.customers.template(customer) if customer else b"")
    return _obstacle(call.op, call.request.signer, customer, signers)


def plan_change(store: Store, call: Call, result: TrainingResult | None) -> TemplateChange:
    """Check the request again, as training takes a while, and give the new template."""
    name = store.confirm_target(call).customer if call.op is Op.CONFIRM else call.customer
    customer = store.customers.find(name)
    former = store.customers.template(customer) if customer else b""
    signers, asked = decode_signers(former), call.request.signer
    if call.op is Op.CONFIRM and result:
        asked = result.signer
        if result.based_on != (customer.version if customer else None):
            raise RequestError(Reason.CHANGED)
    if reason := _obstacle(call.op, asked, customer, signers):
        raise RequestError(reason)
    kept = {own: signers[own] for own in signers if own != asked and builds_on_template(call)}
    signers = kept | (decode_signers(result.template) if result else {})
    template = encode_signers(signers) if signers else b""
    if len(template) > MAX_TEMPLATE_BYTES:
        raise RequestError(Reason.TEMPLATE_FULL)
    return TemplateChange(name, former, template)


def office_change(store: Store, call: Call, work: Work | None, name: str) -> Change:
    """Put a request as the office knows it. Without `work`, this is a dry run.

    The office knows no signers. To it, adding one is a `confirm`, and erasing one a `replace`.
    """
    result = work.result if isinstance(work, SaveTemplate) else None
    op, template, based_on = call.op, result.template if result else None, None
    if builds_on_template(call):
        planned = plan_change(store, call, result)
        template = (planned.template or None) if work else None
        # If another box enrols the customer first, a plain `enrol` must get `already_enrolled`.
        if planned.former or call.op is not Op.ENROL or call.request.signer:
            based_on = digest_of(planned.former) if planned.former else b""
        if op in (Op.ENROL, Op.CONFIRM):
            op = Op.CONFIRM if planned.former else Op.ENROL
        elif template:
            op = Op.REPLACE
    return Change(
        request_id=call.request.request_id,
        op=op,
        customer=name,
        template=template,
        based_on=based_on,
        dry_run=not work,
        salt=os.urandom(16),
        as_of=store.office.position.number,
    )


def _obstacle(
    op: Op, signer: str | None, customer: Customer | None, signers: Signers
) -> Reason | None:
    enrolled = {name for name, each in signers.items() if each.template}
    if op in (Op.REPLACE, Op.ERASE):
        return None if customer and signer in (None, *signers) else Reason.NOT_ENROLLED
    if op is Op.VERIFY and not enrolled:
        return Reason.NOT_ENROLLED
    if op is Op.ENROL and (signer in enrolled if signer else enrolled):
        return Reason.ALREADY_ENROLLED
    if customer and customer.locked:
        return Reason.LOCKED
    added = signer or (DEFAULT_SIGNER if op is Op.ENROL else None)
    return Reason.TEMPLATE_FULL if added and len({*signers, added}) > MAX_SIGNERS else None
