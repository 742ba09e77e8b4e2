"""The page in Chromium: by keyboard, at two widths, and on both databases.

Every page that a test opens is also checked for its width, for errors in its script, and for
anything loaded from elsewhere.
"""

import json
import re
import subprocess
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

from paraph.daemon.config import VerifierSettings
from paraph.drivers.status import PadFault, PadStatus
from paraph.office.alerts import Alert, raise_alert
from paraph.office.config import WebSettings
from paraph.office.totals import DAY_S
from paraph.office.web.server import serving
from paraph.office.web.wording import utc
from tests.daemon.box import genuine
from tests.fleet.visitor import Visitor
from tests.office.fleet import SYNC_S, Fleet
from tests.office.page import IN_SHADOW, application, box_in, first_password, samples, sell
from tests.rig.postgres import running_postgres
from tests.rig.processes import PARAPH, PATIENCE_S

HOSTILE = ["<script>alert(1)</script>", '"><img src=x onerror=alert(1)>', "=1+1", "W" * 128]
PROMPT = f"{HOSTILE[1]}\n{HOSTILE[3]}"
ROWS = "#decisions tbody tr"
TRANSACTIONS = "#decisions .transaction"


@pytest.fixture(scope="module")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def fleet(request, tmp_path):
    """Its clock is synchronised, and begins at 08:00 on 2027-01-15."""
    url = None if request.param == "sqlite" else request.getfixturevalue("postgres").new_database()
    fleet = Fleet(tmp_path, url)
    fleet.clock.is_synced = True
    with closing(fleet.database):
        yield fleet


@pytest.fixture
def server():
    """Closing this stops the page's server."""
    with ExitStack() as stack:
        yield stack


@pytest.fixture(params=[1280, 390], ids=["desktop", "phone"])
def visitor(request, browser, fleet, server):
    url = server.enter_context(serving(application(fleet), WebSettings(port=0)))
    with browser.new_context(
        viewport={"width": request.param, "height": 800},
        locale="en-US",
        http_credentials={"username": "office", "password": first_password(fleet)},
    ) as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        visitor = Visitor(context.new_page(), url)
        yield visitor
        assert visitor.troubles == []


def metrics(visitor):
    return samples(visitor.page.request.get(f"{visitor.url}metrics").text())


def test_a_box_is_approved_stops_and_is_revoked(fleet, visitor):
    box = fleet.lone_box("north", office=fleet.settings())
    fleet.run()
    visitor.open()
    expect(visitor("#exceptions tr", "unapproved")).to_contain_text("paraph keys show")
    visitor.follow("shop/north")
    visitor.press(visitor("#approve [name=sure]"), "Space")
    visitor.follow("Approve")
    fleet.settle()
    visitor.follow("Boxes")
    expect(visitor("#tills .tag")).to_have_text("ready")
    assert metrics(visitor)["till_available", "north", "shop"] == 1

    box.online, stopped = False, utc(fleet.clock.unix())
    fleet.run(fleet.config.silent_after_s + 1)
    visitor.await_text("#tills", f"offline since {stopped}")
    assert metrics(visitor)["till_available", "north", "shop"] == 0

    visitor.follow("shop/north")
    visitor.press(visitor("#revoke [name=sure]"), "Space")
    visitor.follow("Revoke")
    visitor.follow("Boxes")
    expect(visitor("#tills")).to_contain_text(f"revoked since {utc(fleet.clock.unix())}")
    assert ("till_available", "north", "shop") not in metrics(visitor)
    visitor.follow("Actions")
    done = [(row["action"], row["box"], row["origin"]) for row in visitor.download_rows()]
    assert done == [(action, "shop/north", "login office") for action in ("revoke", "approve")]


def test_a_lock_is_resolved_by_an_unlock_and_the_charts_tell_the_forger(fleet, visitor):
    box = fleet.box("north")
    box.enrol()
    seen = fleet.master().counts_from
    for verdict, local in [("accepted", [0.9])] + [("rejected", [0.3])] * 5:
        fleet.run(600)
        sell(box, customer="alice", verdict=verdict, local=local, from_cache=False, order=seen)
    fleet.run()
    visitor.open()
    expect(visitor("#exceptions tr", "is locked")).to_contain_text(utc(fleet.clock.unix()))
    visitor.follow("alice")

    def marks(chart):
        return visitor(f"#{chart} .mark").evaluate_all(
            """marks => marks.map(mark => [mark.classList[1], getComputedStyle(mark).color,
            mark.lastElementChild.getAttribute("x") ?? mark.lastElementChild.getAttribute("cx")])"""
        )

    assert marks("score") == marks("global")
    assert [kind for kind, *_ in marks("global")] == ["accepted"] + ["rejected"] * 5
    assert len({colour for _, colour, _ in marks("global")}) == 2
    assert visitor("#score .axis").all_text_contents() == (
        visitor("#global .axis").all_text_contents()
    )

    visitor.follow("Unlock at every box")
    expect(visitor("#actions tr", "unlock")).to_contain_text("login office")
    assert box.genuine() == ("accepted", None)
    visitor.follow("Overview")
    expect(visitor("#exceptions")).to_contain_text("Nothing needs attention")
    visitor.follow("Exceptions")
    expect(visitor("#exceptions .tag")).to_have_text(["resolved"])
    assert metrics(visitor)["exceptions", "locked"] == 0
    visitor.follow("alice")
    visitor.follow("Lock at every box")
    assert box.genuine() == ("no_decision", "locked")


@pytest.mark.parametrize("synced", [True, False], ids=["synchronised", "unsynchronised"])
def test_late_sales_are_placed_by_when_they_happened(fleet, visitor, synced):
    away, present = fleet.box("away"), fleet.box("present")
    away.online, times = False, []
    for number in range(6):
        fleet.run(60)
        fleet.clock.is_synced = synced
        sell(away, f"late-{number}", verdict="rejected")
        fleet.clock.is_synced = True
        times.insert(0, ("" if synced else "≈ ") + utc(fleet.clock.unix()))
    fleet.run(2 * DAY_S)
    sell(present, "fresh")
    fleet.run(1)
    away.online = True
    fleet.settle()
    visitor.open()
    late = [f"late-{number}" for number in reversed(range(6))]
    expect(visitor(TRANSACTIONS)).to_have_text(["fresh", *late])
    assert visitor("#decisions .time").all_inner_texts()[1:] == times
    expect(visitor("#doubt")).to_have_count(0 if synced else 1)
    expect(visitor("#exceptions")).to_contain_text("Nothing needs attention")
    expect(visitor("#today b").first).to_have_text("1")
    visitor.follow("Filter and download")
    rows = sorted(visitor.download_rows(), key=lambda row: row["placed_time"], reverse=True)
    assert [row["transaction"] for row in rows] == ["fresh", *late]


def test_a_search_finds_near_ids_and_a_transaction_and_leads_to_one_decision(fleet, visitor):
    north, south = fleet.box("north"), fleet.box("south")
    north.enrol("Zoë 7")
    north.ask("capture", genuine(20), transaction="R-000123", prompt=PROMPT)
    fleet.run(60)
    fields = {"verdict": "rejected", "differed_most": "rhythm", "local": [0.2, 0.6, 0.4]}
    fields |= {"signer": "deputy", "false_accept_percent": 0.5}
    sell(south, "R-000123", prompt="Pay 12.40", prompt_shown=True, document="ab" * 32, **fields)
    sell(south, "R-000124")
    fleet.run()
    visitor.open()
    for typed in (" Zoë 7 ", "ZOË7"):
        visitor.search(typed)
        expect(visitor("#customers a")).to_have_text(["Zoë 7"])
    visitor.follow("Zoë 7")
    expect(visitor("#standing")).to_contain_text("enrolled")
    visitor.open("customer?id=zoë+7")
    expect(visitor("#near a")).to_have_text(["Zoë 7"])

    visitor.search("r-000123 ")
    expect(visitor("#decisions [data-label=Box]")).to_have_text(["shop/south", "shop/north"])
    visitor.follow(visitor("#decisions .time a").first)
    visitor.open(visitor.page.url.removeprefix(visitor.url))  # The address alone is enough.
    wanted = {"Score": "-3.00", "Threshold": "1.00", "Differed most": "rhythm", "Stability": "0.40"}
    wanted |= {"Customer": "bob", "Transaction": "R-000123", "Prompt": "Pay 12.40"}
    wanted |= {"Shown on the pad": "yes", "Document (SHA-256)": "ab" * 32}
    wanted |= {"Signer": "deputy", "False accepts allowed": "0.5 %"}
    assert wanted.items() <= visitor.facts().items()
    expect(visitor("#local rect")).to_have_count(3)
    expect(visitor("#strokes")).to_contain_text("0.20, 0.60, 0.40")

    visitor.follow("R-000123")
    visitor.follow(visitor("#decisions .time a").last)
    expect(visitor("#facts h2")).to_have_text(["capture done", "What was signed"])
    assert (visitor.facts()["Prompt"], visitor.facts()["Shown on the pad"]) == (PROMPT, "no")


def test_the_page_keeps_up_without_disturbing_and_says_when_it_does_not(fleet, visitor, server):
    box, page = fleet.box("north"), visitor.page

    def sale(transaction):
        sell(box, transaction)
        fleet.run(1)

    for number in range(19):
        sale(f"early-{number}")
    visitor.open()
    visitor.tab_to(link := visitor(ROWS, "early-9").get_by_role("link").first)
    sale("while-focused")
    visitor.await_text("#decisions", "while-focused")
    expect(link).to_be_focused()
    expect(link).to_be_in_viewport()

    page.evaluate("getSelection().selectAllChildren(document.querySelector('.transaction'))")
    sale("while-selected")
    visitor.await_notice("#paused")
    assert page.evaluate("getSelection().toString()") == "while-focused"
    page.evaluate("getSelection().removeAllRanges()")
    visitor.await_text("#decisions", "while-selected")
    expect(visitor("#paused")).to_be_hidden()

    link.hover()
    place = link.bounding_box()
    sale("while-pointing")
    visitor.await_notice("#paused")
    assert link.bounding_box() == place
    page.mouse.move(0, 0)
    visitor.await_text("#decisions", "while-pointing")

    page.evaluate("document.body.style.width = '120px'")  # Only then is the table too wide.
    visitor("#decisions").evaluate("part => { part.scrollLeft = 10 }")
    sale("while-scrolled")
    visitor.await_text("#decisions", "while-scrolled")
    assert visitor("#decisions").evaluate("part => part.scrollLeft") == 10

    page.keyboard.press("End")
    server.close()
    visitor.await_notice("#stale")


def test_filters_narrow_the_list_and_its_downloads_and_a_wrong_one_gets_a_message(fleet, visitor):
    harbour = box_in(fleet, "harbour")
    first, second = (box_in(fleet, "station", name) for name in ("a", "b"))
    for day in ("15", "16", "17"):
        for box in (harbour, first, second):
            for verdict in ("accepted", "rejected"):
                sell(box, f"{box.name} {day} {verdict}", verdict=verdict)
        fleet.run(DAY_S)
    visitor.open("decisions")
    expect(visitor(ROWS)).to_have_count(18)
    typed = {"Shop": "st", "Box": "b", "Outcome": "rej", "From": "01162027", "To": "01162027"}
    for label, text in typed.items():
        visitor.fill(re.compile(rf"^\s*{label}\b"), text)
    visitor.follow("Show")
    expect(visitor(TRANSACTIONS)).to_have_text(["b 16 rejected"])
    assert [row["transaction"] for row in visitor.download_rows()] == ["b 16 rejected"]
    assert json.loads(visitor.download("JSON Lines"))["transaction"] == "b 16 rejected"
    assert len(visitor.download_rows("CSV for a spreadsheet")) == 1

    for query, said in (("site=Station", "mean 'station'"), ("shop=station", "no filter 'shop'")):
        assert visitor.open(f"events.csv?{query}").status == 400
        expect(visitor("#message")).to_contain_text(said)


def test_long_lists_have_pages_and_any_text_stays_text_and_fits(fleet, visitor):
    box = fleet.box("north")
    for number in range(110):
        sell(box, f"sale-{number}")
    for text in HOSTILE:
        sell(box, text, customer=text)
    box.from_pad(PadStatus(PadFault.ABSENT, "unplugged"))
    fleet.run(SYNC_S)
    unplugged = utc(fleet.clock.unix())
    fleet.prune(elapsed_s=0, now_unix=fleet.clock.unix())
    fleet.settle()
    with fleet.database.changing() as connection:
        for name in [*HOSTILE, *map(str, range(50))]:
            raise_alert(connection, Alert.REPLACED, name, "shop/north", name, fleet.clock.unix())

    visitor.open()
    expect(visitor("#decisions .customer")).to_contain_text(HOSTILE[::-1])
    expect(visitor("main script, main img")).to_have_count(0)
    outcome = visitor("#decisions .outcome").first.bounding_box()
    assert outcome["x"] + outcome["width"] <= visitor.page.viewport_size["width"]
    expect(visitor("#exceptions tr", "no pad")).to_contain_text(unplugged)
    expect(visitor("#exceptions tr", "no pad")).to_contain_text("Check the pad's cable")
    visitor.follow("See all 55 exceptions")
    visitor.follow("Next")
    expect(visitor("#exceptions tbody tr")).to_have_count(5)

    visitor.open("customer?id=bob")
    visitor.follow("Older")
    expect(visitor("#history .transaction")).to_have_text([f"sale-{n}" for n in range(9, -1, -1)])
    for text in (HOSTILE[1], HOSTILE[-1]):
        visitor.search(text)
        visitor.follow(visitor("#decisions .time a"))
        assert visitor.facts()["Transaction"] == text
        visitor.follow(visitor("#signed a").first)
        expect(visitor("h1 bdi")).to_have_text(text)


def test_each_shop_is_shown_over_time_with_its_shadow_verdicts(fleet, visitor):
    harbour = box_in(fleet, "harbour")
    station = box_in(fleet, "station", verifier=VerifierSettings(shadow=True))
    for local in (0.8, 0.6):
        fleet.run(DAY_S)
        for _ in range(3):
            sell(harbour, local=[local])
        sell(harbour, verdict="rejected", local=[0.1])
    station.enrol()
    assert station.forged() == ("no_decision", "shadow")
    sell(station, **IN_SHADOW)
    fleet.run()

    visitor.open()
    expect(visitor("#shadow")).to_contain_text("1 of 2")
    visitor.follow(visitor("#shadow"))
    expect(visitor("#decisions .outcome")).to_contain_text(["shadow: would be rejected"])
    [row] = visitor.download_rows()
    assert (row["outcome"], row["verdict"]) == ("no_decision", "rejected")
    assert metrics(visitor)["shadow_verdicts_total", "rejected"] == 1

    visitor.follow("Shops")
    figures = ["harbour", "8", "6", "2", "25.0 %", "0", "", "", "0.70"]
    expect(visitor("#trade-harbour td")).to_have_text(figures)
    expect(visitor("#trade-station [data-label='Would be rejected']")).to_have_text("50.0 %")
    visitor.follow("harbour")
    expect(visitor("#days [data-label=Stability]")).to_have_text(["0.60", "0.80"])
    for chart, value in (("rejections", "25.0 % rejected"), ("stability", "0.60")):
        expect(visitor(f"#{chart} title").last).to_have_text(f"2027-01-17: {value}")
    expect(visitor("#volume title").last).to_have_text("2027-01-17: 4 decisions")
    visitor.follow(visitor("#days a").last)
    expect(visitor(ROWS)).to_have_count(4)


def test_the_demo_needs_no_typing_and_has_something_for_every_view(browser):
    command = [*PARAPH, "demo", "--office"]
    with (
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo,
        browser.new_context() as context,
    ):
        try:
            said = [demo.stdout.readline()]
            while said[-1] and "Ctrl-C" not in said[-1]:
                said.append(demo.stdout.readline())
            page = context.new_page()
            page.goto(next(word for word in "".join(said).split() if word.startswith("http://")))
            expect(page.locator("#exceptions tr", has_text="no pad")).to_contain_text("till-2")
            with page.expect_response(lambda reply: reply.request.resource_type == "fetch") as got:
                pass
            assert got.value.ok
            page.locator("#exceptions tr", has_text="locked").get_by_text("regular-").click()
            page.get_by_role("button", name="Unlock").click()
            expect(page.locator("#standing .tag")).to_have_text("enrolled")
            page.get_by_role("link", name="Shops").click()
            expect(page.locator("#stability circle").nth(27)).to_be_visible()
            expect(page.locator("#rejections .shadow").first).to_be_visible()
            page.get_by_role("searchbox").fill("sale-1")
            page.keyboard.press("Enter")
            page.locator("#decisions .time a").last.click()
            expect(page.locator("#local rect").first).to_be_attached()
        finally:
            demo.terminate()
            demo.communicate(timeout=PATIENCE_S)
