"""The office's configuration, database, commands and HTTP endpoints."""

import csv
import io
import json
import re
import sqlite3
import ssl
import subprocess
import sys
import threading
from contextlib import closing
from http.client import HTTPSConnection
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from msgspec.structs import fields, replace
from sqlalchemy import text
from typer.testing import CliRunner

from paraph.cli.office import command
from paraph.daemon.config import OfficeSettings
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.errors import InputError, ParaphError
from paraph.office.config import OfficeConfig, WebSettings, load_office_config
from paraph.office.database import KEY_FILE, SQLITE_FILE, OfficeDatabase
from paraph.office.service import OfficeService
from paraph.office.tables import metadata
from paraph.office.web.server import serving
from tests.daemon.box import genuine
from tests.deploy.installation import Installation
from tests.office.page import browser, first_login, samples
from tests.rig import paraph
from tests.rig.office import Office

ROOT = Path(__file__).parents[2]


@pytest.fixture
def office(fleet, tmp_path):
    """Runs `paraph office` with these arguments, and gives what it printed."""
    settings = {"state_dir": str(fleet.config.state_dir), "database": fleet.config.database}
    config = str(Office(tmp_path, settings).config)

    def run(*arguments):
        result = CliRunner().invoke(
            command, [*arguments, "--config", config], catch_exceptions=False
        )
        assert result.exit_code == 0, result.output
        return result.stdout

    return run


def test_the_migrations_build_the_tables(fleet):
    with fleet.database.reading() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []


def test_a_newer_database_is_refused_by_name(fleet):
    with fleet.database.changing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '99'"))
    with pytest.raises(ParaphError, match=r"newer format.*99"):
        OfficeDatabase(fleet.config)


def test_a_lost_or_other_key_is_an_error_and_never_made_anew(fleet):
    path = fleet.config.state_dir / KEY_FILE
    assert path.stat().st_mode & 0o077 == 0
    path.unlink()
    with pytest.raises(ParaphError, match="is missing"):
        OfficeDatabase(fleet.config)
    path.write_bytes(PrivateKey.generate().to_pem())
    with pytest.raises(ParaphError, match="needs the key"):
        OfficeDatabase(fleet.config)


def test_no_empty_office_takes_the_place_of_a_missing_one(tmp_path):
    config = OfficeConfig(tmp_path / "office")
    with pytest.raises(InputError, match="check state_dir"):
        OfficeDatabase(config, create=False)
    OfficeDatabase(config).close()
    (config.state_dir / SQLITE_FILE).unlink()
    with pytest.raises(ParaphError, match="restore it"):
        OfficeDatabase(config)


def test_a_database_out_of_reach_is_named_without_its_password(tmp_path):
    url = f"postgresql://paraph:hunter2@/paraph?host={tmp_path}"
    with pytest.raises(ParaphError, match="cannot use postgresql") as raised:
        OfficeDatabase(OfficeConfig(tmp_path, url))
    assert "hunter2" not in str(raised.value)


def test_an_operator_approves_erases_and_revokes(fleet, shops, office):
    north, south = shops
    assert office("key").strip() == str(fleet.database.key.public)
    assert "approved, may change" in office("devices")
    for options, may_change in (([], True), (["--verify-only"], False)):
        approved = json.loads(office("approve", south.key_id, *options, "--json"))
        assert approved["may_change"] is may_change
    office("lock", "alice")
    assert north.genuine()[1] == "locked"
    office("unlock", "alice")
    assert north.genuine()[0] == "accepted"
    assert [json.loads(line) for line in office("export").splitlines()] == fleet.events()
    office("revoke", south.key_id)
    assert "outstanding  shop/north" in office("erase", "alice")
    fleet.settle()
    assert office("erasures") == ""
    assert json.loads(office("erasures", "alice", "--json"))["outstanding"] == [
        "shop/south (revoked)"
    ]


def test_the_offices_key_is_rotated_without_an_outage(fleet, shops, office):
    north, south = shops
    earlier = fleet.back_up()
    north.ask("lock", customer="alice")
    new_key = PublicKey.parse(office("rotate").strip())
    with pytest.raises(ParaphError, match="rotated"):
        fleet.order("unlock")
    fleet.restore(earlier)
    fleet.start_office()
    assert fleet.database.key.public.raw == new_key.raw
    fleet.settle()
    assert south.genuine()[1] == "locked"
    with pytest.raises(InputError, match="shop/north, shop/south"):
        office("retire")
    for box in shops:
        box.config = replace(box.config, office=fleet.settings())
        box.start()
    fleet.settle()
    office("retire")
    office("unlock", "alice")
    assert fleet.database.key_path.read_text().count("BEGIN") == 1
    assert (north.genuine()[0], fleet.box("east").genuine()[0]) == ("accepted", "accepted")
    assert fleet.orders().count("enrol") == 1


def test_a_backup_is_private_and_only_a_backup_is_restored(fleet, shops, office, tmp_path):
    path, events = tmp_path / "office.backup", fleet.events()
    office("backup", str(path))
    assert path.stat().st_mode & 0o077 == 0
    with pytest.raises(InputError, match="exists"):
        office("backup", str(path))
    for content, cause in ((b"", "not a backup"), (b"text" * 999, "not a database")):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(InputError, match=cause):
            office("restore", str(tmp_path / "other"))
    shops[0].genuine()
    fleet.database.close()
    for lost in fleet.config.state_dir.glob(f"{SQLITE_FILE}*"):
        lost.unlink()
    office("restore", str(path))
    assert fleet.events() == events
    fleet.settle()
    assert fleet.events(shops[0]) == shops[0].events()


def test_an_erasure_beside_a_reader_does_not_wait_and_is_scrubbed_later(fleet, shops, office):
    def files():
        return b"".join(path.read_bytes() for path in fleet.config.state_dir.iterdir())

    if fleet.config.database:
        pytest.skip("only SQLite has a write-ahead log that the office can empty")
    shops[0].verify(genuine(20), transaction="receipt-4711")
    service = OfficeService(fleet.config, fleet.database)
    service.maintain()
    with closing(sqlite3.connect(fleet.config.state_dir / SQLITE_FILE)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM events").fetchall()
        office("erase", "alice")
        service.maintain()
        assert (fleet.database.scrub_due, b"receipt-4711" in files()) == (True, True)
    service.maintain()
    assert b"receipt-4711" not in files()


def test_no_commit_or_checkpoint_overlaps_another_connections_commit(fleet):
    """That overlap is what SQLite's WAL-reset bug needs."""
    if fleet.config.database:
        pytest.skip("the bug is SQLite's")
    other, steps = OfficeDatabase(fleet.config), []
    scrubbing = threading.Thread(target=lambda: (other.scrub(), steps.append("checkpoint")))
    with fleet.database.changing():
        scrubbing.start()
        scrubbing.join(0.3)
        steps.append("commit")
    scrubbing.join()
    assert steps == ["commit", "checkpoint"]


def test_an_export_passes_the_audit_also_after_an_erasure(fleet, shops, office, tmp_path):
    office("erase", "alice")
    fleet.settle()
    (tmp_path / "keys").write_text(office("devices", "--keys"))
    (tmp_path / "events.jsonl").write_text(office("export"))
    audit = paraph("audit", tmp_path / "events.jsonl", "--key", tmp_path / "keys")
    assert audit.returncode == 0, audit.stdout + audit.stderr


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("approve", "-dash"), "no device has announced the key '-dash'"),
        (("unlock", "nobody"), "not enrolled"),
        (("erase", "a\0b"), "control characters"),
        (("erasures", "nobody"), "no erasure"),
        (("revoke", "nobody"), "no device"),
        (("export", "--site", "Station"), "No shop is named 'Station'"),
        (("export", "--from", "yesterday"), "not a date"),
        (("close-gap", "shop/north/1"), "has no gap"),
    ],
)
def test_a_command_names_what_is_wrong(office, arguments, cause):
    with pytest.raises(InputError, match=cause):
        office(*arguments)


def test_beyond_loopback_the_page_needs_a_login():
    with pytest.raises(ValueError, match="needs a login"):
        WebSettings(host="office.example")


def test_a_login_guards_every_path(fleet, tmp_path):
    (tmp_path / "password").write_text("sesame\n")
    client = browser(fleet, username="eva", password_file=tmp_path / "password")
    for path in ("/", "/metrics", "/events.csv", "/customer?id=a", "/tills", "/static/live.js"):
        logins = (None, ("eva", "wrong"), ("é", "sesame"), ("eva", "sesame"))
        assert [client.get(path, auth=login).status_code for login in logins] == [401] * 3 + [200]


def test_the_page_is_served_over_tls(fleet, tmp_path):
    (folder := tmp_path / "etc").mkdir()
    Installation(folder)
    settings = WebSettings(port=0, cert_file=folder / "broker/server.pem")
    context = ssl.create_default_context(cafile=folder / "ca.pem")
    with serving(browser(fleet).application, settings) as address:
        link = HTTPSConnection(urlsplit(address).netloc, context=context, timeout=60)
        with closing(link):
            link.request("GET", "/", headers={"Authorization": first_login(fleet)})
            assert b"Nothing needs attention" in link.getresponse().read()


def test_the_first_start_makes_a_login_and_leaves_only_the_metrics_open(fleet):
    stranger, made = browser(fleet).application.test_client(), first_login(fleet)
    assert (fleet.config.state_dir / "page-password").stat().st_mode & 0o077 == 0
    for rule in stranger.application.url_map.iter_rules():
        path = rule.build({"kind": "lock", "filename": "live.js"}, append_unknown=False)[1]
        reply = stranger.open(path, method="GET" if "GET" in rule.methods else "POST")
        assert reply.status_code == (200 if path == "/metrics" else 401), path
    assert stranger.get("/metrics", headers={"Host": "rebound.example"}).status_code == 401
    assert (browser(fleet).get("/").status_code, first_login(fleet)) == (200, made)


def test_text_stays_text_in_the_csv(fleet):
    box, names = fleet.box("north"), ["=1+1", "+1", "-1", "@A1", " =1", 'a;=1,"b"', "<script>"]
    for name in names:
        box.genuine(name)
    rows = csv.DictReader(io.StringIO(browser(fleet).get("/events.csv").text))
    assert [row["customer"] for row in rows] == [f"'{name}" for name in names[:5]] + names[5:]


def test_prometheus_reads_the_exceptions_and_no_customer(fleet, shops):
    shops[1].online = False
    fleet.run(3600)
    exposed = browser(fleet).get("/metrics").text
    values = samples(exposed)
    assert values["exceptions", "silent"] == values["customers",] == 1
    assert values["devices", "approved"] == 2
    assert "alice" not in exposed


def test_the_office_loads_no_numerical_library():
    code = "import sys, paraph.office.web.pages; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize(
    ("page", "structs"),
    [
        ("office.md", [OfficeConfig]),
        ("office-page.md", [WebSettings]),
        ("configuration.md", [OfficeSettings]),
    ],
)
def test_every_setting_is_documented(page, structs):
    named = set(re.findall(r"`(?:\w+\.)?(\w+)`", (ROOT / "docs" / page).read_text()))
    assert {field.name for struct in structs for field in fields(struct)} - {"web"} <= named


def test_the_shipped_configuration_loads():
    assert load_office_config(ROOT / "deploy/office/office.toml").mqtt.username == "office"
