import fcntl
import signal
import subprocess
import threading
from contextlib import closing

import pytest

import paraph
from paraph.daemon.config import load_config
from paraph.daemon.maintenance.imports import BoxImport
from paraph.daemon.store.state_dir import MARKER
from paraph.daemon.wire.keys import PrivateKey
from paraph.models.template import encode_template
from paraph.office.imports import OfficeImport
from tests.daemon.box import Box, ending, genuine, stranger
from tests.office.conftest import database_url, fleet, postgres  # noqa: F401
from tests.office.page import browser
from tests.rig.processes import PARAPH, wait_for

QUALITY = {"references": 3, "complexity": 9.0, "consistency": 0.5}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for number in range(12):
        paraph.write(folder / f"a{number}.csv", genuine(number))
    for number, extension in enumerate(["csv", "iso", "json"]):
        paraph.write(folder / f"s{number}.{extension}", stranger(number))
    return folder


def rows(writer, names="a0.csv a1.csv a2.csv"):
    return [f"{name},{writer},genuine" for name in names.split()]


def manifest(files, *lines):
    (files / "manifest.csv").write_text("\n".join(["path,writer,label", *lines]))
    return files / "manifest.csv"


@pytest.fixture
def config(tmp_path):
    (tmp_path / "box.toml").write_text(f'site="shop"\ndevice="till"\nstate_dir="{tmp_path}/state"')
    return tmp_path / "box.toml"


@pytest.fixture
def run(invoke, files, config):
    def run(*lines, options=()):
        result = invoke("import", manifest(files, *lines), "--config", config, "--json", *options)
        return result.code, {each["customer"]: each for each in result.objects}

    return run


def test_customers_are_imported_beside_a_daemon_and_only_once(run, tmp_path, files):
    box = Box(tmp_path / "state")
    lines = [*rows("alice"), "s0.csv,alice,forgery", *rows("Zoë", "s0.csv s1.iso s2.json")]
    assert run(*lines)[0] == 0
    assert ending(box.verify(genuine(20))) == ("accepted", None)
    assert ending(box.verify(genuine(21), "Zoë")) == ("rejected", "mismatch")
    stored = box.store.customers.template(box.store.customers.require("alice"))
    assert stored == encode_template(paraph.enrol([files / f"a{n}.csv" for n in range(3)]))

    code, results = run(*rows("alice", "s0.csv s1.iso s2.json"))
    assert (code, results["alice"]["result"]) == (0, "known")
    assert box.store.customers.template(box.store.customers.require("alice")) == stored
    events = [(e["action"], e["customer"], e["references"]) for e in box.events("admin")]
    assert events == [("import", "alice", 3), ("import", "Zoë", 3)]


@pytest.mark.parametrize(
    ("lines", "customer", "cause"),
    [
        (rows("b", "a0.csv a1.csv a2.csv gone.csv"), "b", "line 5: "),
        ([*rows("b"), "a3.csv,b,genuin"], "b", "line 5: label is 'genuin'"),
        (rows("b", "a0.csv a1.csv"), "b", "line 2, 3: it takes 3 genuine files, not 2"),
        (rows("b", "a0.csv a1.csv a0.csv"), "b", "line 4: a0.csv: this is a copy"),
        (rows("b", "a0.csv s0.csv a1.csv"), "b", "line 3: s0.csv: it is unlike the others"),
        (["a0.csv,b,forgery"], "b", "line 2: it takes 3 genuine files, not 0"),
        (rows("b" * 129), "b" * 129, "is not 1 to 128 characters"),
        (["a0.csv,,genuine"], None, "line 2: writer is empty"),
        (["a0.csv,Doe, Jo,genuine"], None, "line 2 has more cells"),
        (['"a0.csv,b,genuine'], None, "line 2 is not valid CSV"),
    ],
)
def test_a_bad_row_is_named_and_costs_nobody_else(run, lines, customer, cause):
    code, results = run(*lines, *rows("alice"))
    assert (code, results["alice"]["result"]) == (1, "enrolled")
    assert results[customer]["result"] == "refused"
    assert cause in results[customer]["message"]


def test_odd_and_surplus_files_are_left_out_with_a_note(run):
    many = " ".join(f"a{number}.csv" for number in range(12))
    code, results = run(*rows("odd", "a0.csv s0.csv a1.csv a2.csv"), *rows("many", many))
    assert (code, results["odd"]["references"], results["many"]["references"]) == (0, 3, 10)
    assert results["odd"]["message"] == "left out line 3: s0.csv: it is unlike the others"
    assert results["many"]["message"] == "left out all but the last 10 files, to line 7"


def test_a_dry_run_changes_nothing(run, tmp_path):
    assert run(*rows("alice"), options=["--dry-run"])[1]["alice"]["result"] == "enrolled"
    assert not (tmp_path / "state").exists()
    run(*rows("alice"))
    before = (tmp_path / "state/paraph.db").read_bytes()
    _, results = run(*rows("alice"), *rows("bob"), options=["--dry-run"])
    assert [results[name]["result"] for name in ("alice", "bob")] == ["known", "enrolled"]
    assert (tmp_path / "state/paraph.db").read_bytes() == before


def test_an_erased_customer_does_not_come_back(run, tmp_path, config):
    box = Box(tmp_path / "state")
    with closing(BoxImport(load_config(config), dry_run=False)) as running:
        assert running.obstacle("alice") is None
        box.enrol()
        assert running.add("alice", b"template", **QUALITY) == "already_enrolled"
        box.ask("erase", customer="alice")
        assert running.add("alice", b"template", **QUALITY) == "erased"
    code, results = run(*rows("alice"))
    assert (code, results["alice"]["reason"]) == (1, "erased")
    assert box.store.customers.find("alice") is None


def test_writers_of_the_store_take_turns(tmp_path):
    box = Box(tmp_path / "state")
    with (tmp_path / "state" / MARKER).open() as marker:
        with box.store.transaction(), pytest.raises(BlockingIOError):
            fcntl.flock(marker, fcntl.LOCK_EX | fcntl.LOCK_NB)
        fcntl.flock(marker, fcntl.LOCK_EX)
        released = []
        threading.Timer(
            0.1, lambda: [released.append(1), fcntl.flock(marker, fcntl.LOCK_UN)]
        ).start()
        with box.store.transaction():
            assert released


def test_a_box_with_an_office_or_after_a_restore_takes_none(invoke, files, config, tmp_path):
    arguments = ["import", manifest(files, *rows("alice")), "--config", config]
    store = Box(tmp_path / "state").store
    with store.transaction():
        store.set_restored(True)
    assert "The box was restored" in invoke(*arguments).err
    config.write_text(f'{config.read_text()}\noffice.public_key="{PrivateKey.generate().public}"')
    assert "paraph office import" in invoke(*arguments).err
    assert store.customers.find("alice") is None


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_import_goes_on(run, files, config, tmp_path, number):
    box = Box(tmp_path / "state")
    lines = [line for customer in range(24) for line in rows(customer)]
    command = [*PARAPH, "import", manifest(files, *lines), "--config", config]
    with subprocess.Popen(command) as process:
        wait_for(box.events)
        process.send_signal(number)
    code, results = run(*lines)
    assert (code, {each["result"] for each in results.values()}) == (0, {"known", "enrolled"})
    assert [event["customer"] for event in box.events()] == list(map(str, range(24)))


def test_the_office_imports_for_every_box(invoke, files, fleet, tmp_path):  # noqa: F811
    box, config = fleet.box("north"), tmp_path / "office.toml"
    url = f'database="{fleet.config.database}"' if fleet.config.database else ""
    config.write_text(f'state_dir="{fleet.config.state_dir}"\n{url}')
    fleet.order("erase", "gone")
    path = manifest(files, *rows("alice"), *rows("gone"))
    arguments = ["office", "import", path, "--config", config]
    assert "1 would be enrolled" in invoke(*arguments, "--dry-run").out
    assert box.genuine() == ("no_decision", "not_enrolled")

    result = invoke(*arguments)
    assert (result.code, "refused gone: line 5: they were erased" in result.out) == (1, True)
    assert box.genuine() == ("accepted", None)
    assert "0 enrolled, 1 already known" in invoke(*arguments).out
    assert OfficeImport(fleet.database).add("alice", b"other") == "already_enrolled"
    assert fleet.orders().count("enrol") == 1
    page = browser(fleet)
    assert "an import from files" in page.get("/customer?id=alice").text
    assert '"enrol","import","alice"' in page.get("/actions.csv").text
