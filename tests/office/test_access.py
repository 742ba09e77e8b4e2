"""A customer's right of access, and the question before an erasure."""

import os
import pty
import subprocess

import pytest

import paraph
from paraph.daemon.wire.keys import PrivateKey
from tests.cli.conftest import invoke  # noqa: F401
from tests.daemon.box import genuine
from tests.office.page import browser
from tests.rig.office import Office
from tests.rig.processes import PARAPH


@pytest.fixture
def config(fleet, tmp_path):
    settings = {"state_dir": str(fleet.config.state_dir), "database": fleet.config.database}
    return Office(tmp_path, settings).config


@pytest.fixture
def recipient(tmp_path):
    key = PrivateKey.generate()
    (tmp_path / "key.pem").write_bytes(key.to_pem())
    return key.public


@pytest.fixture
def access(invoke, config, recipient):  # noqa: F811
    return lambda *given: invoke(
        "office", "access", *given, f"--to={recipient}", "--config", config
    )


@pytest.mark.parametrize("options", [[], ["--json"]])
def test_the_report_holds_her_record_and_her_references_sealed(
    fleet,
    shops,
    access,
    invoke,  # noqa: F811
    tmp_path,
    options,
):
    north, south = shops
    north.enrolment(customer="bob")
    south.verify(genuine(30), transaction="receipt-77")
    south.verify(genuine(31), "bob", transaction="receipt-78")
    fleet.order("lock")
    report = tmp_path / "report"
    assert access("alice", "--output", report, *options).code == 0
    text = report.read_text()
    assert all(word in text for word in ("receipt-77", "threshold", "lock", "shop/north"))
    assert "receipt-78" not in text
    assert report.stat().st_mode & 0o77 == 0

    opening = ["keys", "open", report, tmp_path / "r.csv", f"--from={fleet.database.key.public}"]
    invoke("keys", "new", tmp_path / "other.pem")
    assert invoke(*opening, "--key", tmp_path / "other.pem").code == 2
    assert invoke(*opening, "--key", tmp_path / "key.pem").out.count("'alice'") == 5
    assert paraph.read(tmp_path / "r-5.csv").ink_mm == pytest.approx(genuine(4).ink_mm, rel=1e-3)


def test_an_access_is_recorded_and_disturbs_no_box(fleet, shops, access, recipient):
    assert "Reference signatures of signer default: 5" in access("alice").out
    assert "access by operator" in access("alice").out
    assert f"sealed to {recipient.key_id}" in browser(fleet).get("/customer?id=alice").text
    fleet.settle()
    assert [box.genuine() for box in shops] == [("accepted", None)] * 2

    fleet.order("erase")
    assert '"access"' not in browser(fleet).get("/actions.csv").text
    [held] = access("alice", "--json").objects
    assert (held["bundle"], held["events"], held["references"]) == (None, [], {})
    assert [order["kind"] for order in held["orders"]] == ["erase"]


def test_an_unknown_id_is_named_and_not_recorded(fleet, shops, access, tmp_path):
    result = access("Alice", "--output", tmp_path / "report")
    assert (result.code, "similar: 'alice'" in result.err) == (2, True)
    assert "access" not in fleet.orders()
    assert not (tmp_path / "report").exists()


@pytest.mark.parametrize(
    ("typed", "options", "erased"), [(b"\n", [], False), (b"y\n", [], True), (b"", ["--yes"], True)]
)
def test_erase_asks_first_on_a_terminal(fleet, shops, config, typed, options, erased):
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed)
    command = [*PARAPH, "office", "erase", "alice", *options, "--config", config]
    result = subprocess.run(command, stdin=terminal, stdout=terminal, stderr=terminal, timeout=120)
    shown = os.read(keyboard, 4096).decode()
    os.close(keyboard)
    os.close(terminal)
    assert ("5 reference signatures" in shown) == bool(typed)
    assert (result.returncode, fleet.master().enrolled) == ((0, False) if erased else (1, True))
