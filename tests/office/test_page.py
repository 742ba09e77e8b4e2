"""What the page allows, refuses and counts. `tests/fleet/test_page.py` uses it in a browser."""

import csv
import html
import io
import re
from datetime import datetime

import pytest
from alembic.migration import MigrationContext
from alembic.operations import Operations
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import delete, select

from paraph.office import tables
from paraph.office.config import WebSettings
from paraph.office.filters import FILTER_NAMES
from paraph.office.migrations.versions import fourth
from paraph.office.totals import DAY_S
from tests.daemon.box import genuine
from tests.office.fleet import Fleet
from tests.office.page import IN_SHADOW, application, browser, sell


def token_of(client, **options):
    return re.search(
        r'name="token" value="(.+?)"', client.get("/customer?id=alice", **options).text
    )[1]


def rows(client, path, **options):
    return list(csv.DictReader(io.StringIO(client.get(path, **options).text)))


def listed(page):
    return re.findall(r'data-label="Transaction"><bdi>(.*?)</bdi>', page)


def totals(fleet):
    with fleet.database.reading() as connection:
        return connection.execute(select(tables.totals).order_by("day", "site")).all()


def test_a_change_needs_an_operator_and_that_operators_own_form(fleet, shops, tmp_path):
    (password := tmp_path / "password").write_text("sesame\n")
    logins = {"operators": {"eva": password, "max": password}, "readers": {"audit": password}}
    client = application(fleet, **logins).test_client()
    eva, other, reader = ({"auth": (name, "sesame")} for name in ("eva", "max", "audit"))
    key = {"key": shops[0].key_id, "sure": "on"}
    forms = {
        "/lock": {"customer": "alice"},
        "/unlock": {"customer": "alice"},
        "/approve": key | {"box": "shop/north", "rights": "verify"},
        "/revoke": key,
    }
    token = token_of(client, **eva)
    for path, form in forms.items():
        assert client.get(path, query_string=form | {"token": token}, **eva).status_code == 405
        assert client.post(path, data=form, **eva).status_code == 403
        for login in (other, reader):
            assert client.post(path, data=form | {"token": token}, **login).status_code == 403
    assert rows(client, "/actions.csv", **reader) == []
    assert 'method="post"' not in client.get("/customer?id=alice", **reader).text
    for path, form in forms.items():
        fleet.clock.advance(1)
        assert client.post(path, data=form | {"token": token}, **eva).status_code == 303
    done = [(f"/{row['action']}", row["origin"]) for row in rows(client, "/actions.csv", **reader)]
    assert done == [(path, "login eva") for path in reversed(forms)]


def test_a_form_that_no_longer_fits_changes_nothing(fleet, shops):
    north, south = shops
    fleet.revoke(south)
    client, before = browser(fleet), fleet.orders()
    approval = {"rights": "change", "sure": "on"}
    for path, form, said in (
        ("/lock", {"customer": "nobody"}, "not enrolled"),
        ("/revoke", {"key": north.key_id}, "Tick"),
        ("/approve", approval | {"key": south.key_id, "box": "shop/south"}, "is revoked"),
        ("/approve", approval | {"key": north.key_id, "box": "shop/east"}, "calls itself"),
    ):
        reply = client.post(path, data=form | {"token": token_of(client)})
        assert (reply.status_code // 100, said in reply.text) == (4, True)
    assert (fleet.orders(), len(rows(client, "/actions.csv"))) == (before, 1)


def test_two_logins_cannot_share_a_name(tmp_path):
    with pytest.raises(ValueError, match="two logins"):
        WebSettings(readers={"office": tmp_path})


def test_a_wrong_address_gets_a_message_that_names_the_cause(fleet, shops):
    client = browser(fleet)
    for path, said in {
        "/events.jsonl?site=Shop": "Did you mean 'shop'",
        "/events.csv?customer=Alice+": "Did you mean 'alice'",
        "/events.csv?site=shop&device=east": "No box in shop",
        "/events.csv?outcome=failed": "no outcome",
        "/events.csv?site=shop&site=shop": "more than once",
        "/events.csv?from=15.01.2027": "not a date",
        "/events.csv?from=2027-02-01&to=2027-01-01": "after the last",
        "/decisions?before=1": "no link",
        "/decision?id=shop/north/1": "no decision",
        "/customer?id=%00": "zero byte",
        "/exceptions?page=0": "from 1",
        "/shops?from=2001-01-01": "400 days",
        "/till?key=x": "No box",
    }.items():
        reply = client.get(path)
        assert (reply.status_code // 100, said in reply.text) == (4, True), path


def test_no_argument_makes_a_page_fail(fleet, shops):
    client = browser(fleet)
    taken = {
        "/decisions": (*FILTER_NAMES, "before"),
        "/events.csv": (*FILTER_NAMES, "for"),
        "/exceptions": ("site", "kind", "page"),
        "/shops": ("from", "to", "sort", "page"),
        "/customer": ("id", "before"),
        "/decision": ("id",),
        "/search": ("q",),
        "/actions": ("page",),
    }
    edges = ["alice", "0001-01-01", "9999-12-31", "nan_1_1", "1e400_1_1", "٣", "a/" + "9" * 30, "%"]
    values = st.sampled_from(edges) | st.text(max_size=20)

    @settings(max_examples=300, suppress_health_check=list(HealthCheck))
    @given(st.sampled_from(sorted(taken)), st.data())
    def check(path, data):
        query = data.draw(st.dictionaries(st.sampled_from(taken[path]), values, max_size=2))
        reply = client.get(path, query_string=query, buffered=True)
        assert reply.status_code < 500

    check()


def test_paging_gives_each_decision_once_while_new_ones_arrive(fleet):
    boxes, client = (fleet.box("north"), fleet.box("south")), browser(fleet)
    for number in range(520):
        sell(boxes[number % 2], str(number))
    fleet.settle()
    path, seen = "decisions", []
    while path:
        page = client.get(f"/{path}").text
        seen += listed(page)
        fleet.run(1)
        sell(boxes[0], "new")
        fleet.run()
        older = re.search(r'id="older" href="(.+?)"', page)
        path = older and html.unescape(older[1])
    assert sorted(seen, key=int) == list(map(str, range(520)))


@pytest.mark.parametrize("error_s", [0, -400 * DAY_S, 400 * DAY_S], ids=["right", "slow", "fast"])
@pytest.mark.parametrize("step", [1, -1], ids=["in order", "reversed"])
@pytest.mark.parametrize("batch", [1, 4])
def test_an_unsynchronised_clock_keeps_sales_in_order_and_in_the_outage(
    fleet, error_s, step, batch
):
    box, clock = fleet.box("north"), fleet.clock
    sell(box, "earlier")
    fleet.run()
    box.online, began_unix = False, clock.unix()
    for number in range(4):
        clock.advance(600)
        clock.unix_s += error_s
        sell(box, str(number))
        clock.unix_s -= error_s
    payloads = [event.encode() for event in box.store.events.read(2, 4)][::step]
    for first in range(0, 4, batch):
        clock.advance(1)
        fleet.handler.store_events(payloads[first : first + batch])
    client = browser(fleet)
    assert listed(client.get("/").text) == ["3", "2", "1", "0", "earlier"]
    for row in rows(client, "/events.csv"):
        assert began_unix <= datetime.fromisoformat(row["placed_time"]).timestamp() <= clock.unix()


@pytest.mark.parametrize("error_s", [-400 * DAY_S, 400 * DAY_S], ids=["slow", "fast"])
def test_a_wrong_clock_makes_no_spike_of_old_rejections_and_hides_no_new_ones(fleet, error_s):
    box = fleet.box("north")

    def reject_six():
        fleet.clock.unix_s += error_s
        for _ in range(6):
            sell(box, verdict="rejected")
        fleet.clock.unix_s -= error_s
        fleet.run()

    sell(box)
    fleet.run()
    box.online = False
    reject_six()
    fleet.run(2 * DAY_S)
    box.online = True
    fleet.settle()
    assert (len(fleet.events()), fleet.findings()) == (7, [])
    reject_six()
    assert fleet.findings() == [("rejection_spike", "shop/north")]


def test_a_fast_clock_that_is_set_right_keeps_sales_in_order(fleet):
    box, clock = fleet.box("north"), fleet.clock
    clock.unix_s += DAY_S
    sell(box, "before")
    clock.unix_s -= DAY_S
    clock.is_synced = True
    sell(box, "after")
    clock.advance(600)
    fleet.handler.store_events([event.encode() for event in box.store.events.read(1, 2)])
    assert listed(browser(fleet).get("/").text) == ["after", "before"]


@pytest.mark.parametrize("step", [1, -1], ids=["in order", "reversed"])
def test_totals_count_each_event_once_and_the_migration_counts_the_same(fleet, step):
    box, fleet.clock.is_synced = fleet.box("north"), True
    for _ in range(2):
        sell(box, local=[0.5])
        sell(box, local=[0.25], **IN_SHADOW)
        sell(box, verdict="rejected", local=[0.125])
        sell(box, verdict="rejected", **IN_SHADOW)
        fleet.clock.advance(DAY_S)
    for event in box.store.events.read(1, 100)[::step] * 2:
        fleet.handler.store_events([event.encode()])
    counted = totals(fleet)
    assert [row[2:] for row in counted] == [(1, 1, 0, 1, 1, 2, 0.75)] * 2
    with fleet.database.changing() as connection:
        connection.execute(delete(tables.totals))
        with Operations.context(MigrationContext.configure(connection)):
            fourth._fill_totals(connection)
    assert totals(fleet) == counted


def test_a_capture_counts_as_no_verification(fleet, shops):
    counted, decisions = totals(fleet), fleet.handler.decisions.copy()
    shops[0].ask("capture", genuine(20), transaction="receipt-4711", customer="alice")
    client = browser(fleet)
    assert (totals(fleet), fleet.handler.decisions) == (counted, decisions)
    assert "receipt-4711" not in listed(client.get("/decisions").text)
    assert "receipt-4711" in listed(client.get("/customer?id=alice").text)


def test_an_erasure_leaves_the_totals_and_nothing_that_finds_the_sale(fleet, shops):
    sell(shops[0], "receipt-4711", customer="alice")
    fleet.order("lock")
    fleet.run()
    client, counted = browser(fleet), totals(fleet)
    address = re.search(r'href="(decision\?.+?)"', client.get("/search?q=receipt-4711").text)[1]
    fleet.order("erase")
    assert listed(client.get("/search?q=receipt-4711").text) == []
    assert "was erased" in (page := client.get(f"/{address}").text)
    assert "alice" not in page + client.get("/decisions").text
    assert [row["customer"] for row in rows(client, "/actions.csv")] == ["alice", ""]
    assert totals(fleet) == counted


def test_a_stopped_box_is_offline_at_once_and_until_it_is_back(tmp_path):
    fleet = Fleet(tmp_path)
    box = fleet.box("north")
    box.service._shut_down()
    fleet.answer(box.questions.pop())
    assert fleet.findings() == [("silent", "shop/north")]
    box.start()
    fleet.run(1)
    assert fleet.findings() == []
