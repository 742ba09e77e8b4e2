"""The page in Chromium, served by `paraph office` from what simulated tills have reported."""

import csv
import shutil
import subprocess
import time

import pytest
from playwright.sync_api import expect, sync_playwright

from paraph.daemon.wire.answers import Outcome
from tests.office.fleet import Chain
from tests.rig import Mosquitto
from tests.rig.office import Office
from tests.rig.processes import PARAPH, PATIENCE_S

HOSTILE = ["<script>document.title='run'</script>", '"><img src=x onerror=alert(1)>', "=1+1"]

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "this needs Chromium: run `make fleet-test`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser):
    with browser.new_context() as context:
        context.set_default_timeout(PATIENCE_S * 1000)
        yield context.new_page()


@pytest.fixture
def served(tmp_path):
    """A chain whose second till fell silent an hour ago, and the office on its database."""
    chain = Chain(tmp_path)
    chain.clock.unix_s = time.time() - 3600
    north, south = chain.till("north"), chain.till("south")
    south.online = False
    for name in HOSTILE:
        north.enrol(name)
        north.genuine(name)
        chain.run(60)
        north.forged(name)
    broker = Mosquitto(tmp_path)
    settings = {"state_dir": str(chain.config.state_dir), "mqtt.port": broker.port}
    with broker, Office(tmp_path, settings) as office:
        yield office, north


def test_the_page_leads_with_exceptions_is_live_and_keeps_text_as_text(served, page):
    office, north = served
    fetched, troubles = [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("dialog", lambda dialog: (troubles.append(dialog.message), dialog.dismiss()))
    page.on("pageerror", troubles.append)
    page.on("console", lambda message: message.type == "error" and troubles.append(message.text))

    page.goto(office.url)
    expect(page.locator("h2")).to_have_text(["Exceptions", "Live decisions"])
    expect(page.locator("#exceptions tr", has_text="shop/south")).to_contain_text("silent")
    shown = [name for name in reversed(HOSTILE) for _ in range(2)]
    expect(page.locator("#decisions a")).to_have_text(shown)

    north.genuine(HOSTILE[0])  # with no reload, so this row comes by way of the script
    expect(page.locator("#decisions a")).to_have_text([HOSTILE[0], *shown])
    assert page.locator("main script, main img").count() == 0

    page.locator("#decisions a").first.click()
    expect(page.locator("#customer bdi")).to_have_text(HOSTILE[0])
    expect(page.locator("#score circle")).to_have_class(["accepted", "rejected", "accepted"])
    page.get_by_label("Customer id").fill("=1+1")
    page.keyboard.press("Enter")
    expect(page.locator("#customer bdi")).to_have_text("=1+1")

    with page.expect_download() as download:
        page.get_by_text("Download as CSV").click()
    with download.value.path().open(newline="") as file:
        assert [row["customer"] for row in csv.DictReader(file)] == ["'=1+1"] * 3

    page.get_by_role("link", name="Boxes").click()
    expect(page.locator("#tills")).to_contain_text(north.fingerprint)
    assert troubles == []
    assert all(url.startswith(office.url) for url in fetched)
    office.stop()
    expect(page.get_by_role("alert")).to_be_visible()


def test_the_demo_leaves_an_office_running_with_its_tills(page):
    command = [*PARAPH, "demo", "--office"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as demo:
        try:
            said = [demo.stdout.readline()]
            while said[-1] and "Ctrl-C" not in said[-1]:
                said.append(demo.stdout.readline())
            page.goto(next(word for word in "".join(said).split() if word.startswith("http://")))
            expect(page.locator("#exceptions tr", has_text="no pad")).to_contain_text("till-2")
            accepted = page.locator("#decisions tr", has=page.locator(f".{Outcome.ACCEPTED}"))
            expect(accepted.last).to_contain_text("station/till-1")
            accepted.last.get_by_role("link").click()
            expect(page.locator("#global circle")).to_have_count(3)
        finally:
            demo.terminate()
            demo.communicate(timeout=PATIENCE_S)
