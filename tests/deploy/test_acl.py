"""The shipped broker configuration and ACL, on real mosquitto."""

from contextlib import ExitStack

import pytest

from deploy.paraph_setup import logins
from paraph.daemon.wire.operations import Op, Role
from tests.deploy.installation import Installation

BOX = "paraph/v1/shop/box/"
REQUESTS = {f"{BOX}request/{op}" for op in [*Op, "unknown"]}
RESPONSES = {f"{BOX}response/{op}" for op in [*Op, "unknown"]}
EVENTS = {f"{BOX}event/{kind}" for kind in ("decision", "capture", "stability", "admin")}
STATUS, METRICS, PROGRESS = (f"{BOX}{topic}" for topic in ("status", "metrics", "progress"))
CHECK = f"{BOX}check"
ASK, REPLY = f"{BOX}office/ask", f"{BOX}office/reply"
STRAYS = {"elsewhere", f"{BOX}other", f"{BOX}request/verify/erase", f"{BOX}status/x"}
TOPICS = REQUESTS | RESPONSES | EVENTS | STRAYS | {STATUS, METRICS, PROGRESS, CHECK, ASK, REPLY}

TILL, ENROLLER, ADMIN = map(Op.allowed_for, Role)


def asking(ops, *further):
    reads = {STATUS, PROGRESS, *(f"{BOX}response/{op}" for op in ops), *further}
    return {f"{BOX}request/{op}" for op in ops}, reads


# What each role writes, and reads.
RIGHTS = {
    "till": asking(TILL),
    "enroller": asking(ENROLLER),
    "admin": asking(ADMIN, *EVENTS),
    "monitor": (set(), {STATUS, METRICS, *EVENTS}),
    "device": (
        {STATUS, METRICS, PROGRESS, CHECK, ASK, *RESPONSES, *EVENTS},
        {STATUS, CHECK, REPLY, *REQUESTS},
    ),
    "office": ({REPLY}, {ASK, *EVENTS}),
    "uplink": ({REPLY}, {STATUS, METRICS, ASK, *EVENTS}),
    "bridge": ({STATUS, METRICS, ASK, *EVENTS}, {REPLY}),
}


@pytest.fixture(scope="module")
def running(tmp_path_factory):
    """With a login `probe` that may do anything, so that every topic has traffic."""
    installation = Installation(tmp_path_factory.mktemp("acl"))
    with (installation.folder / "roles.acl").open("a") as roles:
        roles.write("\nuser probe\ntopic readwrite #\n")
    for role in ("probe", "office", "uplink", "bridge"):
        logins.grant(installation.folder, role, role)
    logins.grant(installation.folder, "neighbour", "device", "shop", "other-box")
    with installation.broker:
        yield installation


def test_some_role_can_ask_for_each_operation():
    assert set(ADMIN) == set(Op)


@pytest.mark.parametrize("role", RIGHTS)
def test_a_role_writes_its_topics_and_no_other(running, role):
    with running.connected("probe") as probe, running.connected(role) as client:
        probe.subscribe("#")
        granted = set(filter(client.may_publish, TOPICS))
        assert granted == probe.heard() == RIGHTS[role][0]


@pytest.mark.parametrize("role", RIGHTS)
def test_a_role_reads_its_topics_and_no_other(running, role):
    with running.connected("probe") as probe, running.connected(role) as client:
        for wanted in ("#", "$SYS/#", "$share/group/#", *TOPICS):
            client.subscribe(wanted)
        assert all(map(probe.may_publish, TOPICS))
        assert client.heard() == RIGHTS[role][1]


def test_a_will_cannot_write_what_its_role_cannot(running):
    with running.connected("probe") as probe, ExitStack() as clients:
        probe.subscribe("#")
        for role, will in (("till", STATUS), ("device", METRICS)):
            client = clients.enter_context(running.connected(role, client_id=role, will=will))
            client.paho.loop_stop()
            clients.enter_context(running.connected(role, client_id=role))  # evicts it
        assert probe.heard() == {METRICS}


@pytest.mark.parametrize(("login", "password"), [(None, None), ("admin", "admin"), ("x", "x")])
def test_nobody_gets_in_without_a_password(running, login, password):
    with running.connected(login, password) as client:
        assert not client.admitted


def test_a_login_for_one_box_reaches_no_other(running):
    with running.connected("probe") as probe, running.connected("neighbour") as neighbour:
        neighbour.subscribe("#")
        assert neighbour.may_publish("paraph/v1/shop/other-box/status")
        assert not any(map(neighbour.may_publish, TOPICS))
        assert all(map(probe.may_publish, TOPICS))
        assert neighbour.heard() <= {"paraph/v1/shop/other-box/status"}
