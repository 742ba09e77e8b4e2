"""`paraph demo --web` in Chromium, with a mouse, a finger and a stylus, at two widths."""

import http.client
import json
import re
import sys
from urllib.parse import urlsplit

import numpy as np
import psutil
import pytest
from playwright.sync_api import expect

from paraph.drivers.formats.picture import fit
from paraph.drivers.screen.drawing import draw_screen
from paraph.drivers.settings import PadSettings
from paraph.simulator.signers import Signer
from tests.fleet.signer import DISPLAY, PageSigner, WebDemo, picture
from tests.rig import wait_for

DESKTOP = {"viewport": {"width": 1280, "height": 800}}
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
HOSTILE = '<img src=x onerror=alert(1)> "{0}" $prompt 12,50 €'
VISITOR, STRANGER = Signer(11), Signer(77)


@pytest.fixture(scope="module")
def demo():
    with WebDemo() as demo:
        yield demo


@pytest.fixture
def visit(browser, demo):
    """Opens a tab. None may fail in its script, load from elsewhere or scroll sideways."""
    troubles, pages = [], []

    def visit(device, pointer):
        pages.append(page := browser.new_context(**device).new_page())
        page.context.on("dialog", lambda dialog: (troubles.append(dialog), dialog.dismiss()))
        page.context.on("weberror", lambda error: troubles.append(error.error))
        page.context.on("console", lambda said: "Policy" in said.text and troubles.append(said))
        page.context.on("request", lambda to: to.url.startswith(demo.url) or troubles.append(to))
        page.goto(demo.url)
        return page, PageSigner(page, pointer)

    yield visit
    ask(demo, "POST", "/cancel", {})
    for page in pages:
        assert page.evaluate("document.body.scrollWidth") <= page.viewport_size["width"]
        page.context.close()
    wait_for(lambda: (state(demo)["job"] or {"answer": True})["answer"], "an idle till")
    assert troubles == []


def ask(demo, method, path, body=None, **headers):
    connection = http.client.HTTPConnection(urlsplit(demo.url).netloc)
    headers = {"Content-Type": "application/json"} | headers
    connection.request(method, path, None if body is None else json.dumps(body), headers)
    reply = connection.getresponse()
    return reply.status, reply.read()


def state(demo):
    return json.loads(ask(demo, "GET", "/state")[1])


def await_screen(signer, prompt, count=None):
    """The page must show the daemon's bitmap, pixel for pixel."""
    bitmap = draw_screen(DISPLAY, PadSettings(), prompt, count).bitmap
    wait_for(lambda: signer.screen().tobytes() == bitmap, "the daemon's screen")


def await_outcome(page, outcome):
    expect(page.locator("#outcome")).to_be_visible()
    assert page.inner_text("#outcome") == outcome, page.inner_text("#verdict")
    expect(page.locator("#proof")).to_contain_text("proof holds")


def open_report(page):
    with page.expect_popup() as popup:
        page.get_by_text("Dispute this sale").click()
    return popup.value


def test_a_newcomer_enrols_and_pays_with_a_mouse(visit):
    page, signer = visit(DESKTOP, "mouse")
    expect(page.locator("footer")).to_contain_text("mouse or a finger has not been measured")
    signer.start("Enrol", "1 of 5")
    for sample in range(1, 6):
        await_screen(signer, "Sign as you always do, then press OK", (sample, 5))
        signer.sign(VISITOR.sign(sample))
        signer.press("ok")
    await_outcome(page, "Enrolled")

    signer.start("Pay", "Sign with")
    posts = []
    page.on("request", lambda to: to.url.endswith("/pen") and posts.append(to.post_data_json))
    written = signer.sign(signature := VISITOR.sign(6))
    signer.press("ok")
    await_outcome(page, "Accepted")
    inked = [pressure for post in posts for *_, pressure in post["positions"] if pressure]
    assert len(inked) >= written  # None is lost where Chromium coalesces them.
    expect(page.locator("#receipt")).to_contain_text("SIGNATURE VERIFIED")
    expect(page.locator("#stability b")).to_have_text(re.compile(r"0\.\d\d"))
    report = open_report(page).inner_text("body")
    for text in "accepted it", "Total 12.40 €", "Reference 5", "pressure did not vary":
        assert text in report
    took_s = float(re.search(r"It took ([\d.]+) seconds", report)[1])
    assert took_s == pytest.approx(signature.duration_s, abs=0.5)


def test_a_finger_signs_clears_and_signs_again_on_a_phone(visit):
    page, signer = visit(PHONE, "touch")
    page.fill("#prompt", HOSTILE)
    signer.start("Take a signature", "Sign with")
    await_screen(signer, HOSTILE)
    expect(page.locator("#pad")).to_be_in_viewport(ratio=1)
    scrolled = page.evaluate("scrollY")
    signer.swipe_up()
    expect(page.locator("#live")).to_be_visible()
    assert page.evaluate("scrollY") == scrolled
    signer.press("clear")
    expect(page.locator("#live")).to_be_hidden()
    await_screen(signer, HOSTILE)
    signer.sign(signature := STRANGER.sign(0))
    signer.press("ok")
    await_outcome(page, "Signed")
    expect(page.locator("#outcome")).to_be_in_viewport()

    _, size = fit((signature.x_mm + 1j * signature.y_mm)[signature.down])
    assert np.allclose(picture(page.get_attribute("#signature", "src")).size, size, rtol=0.06)
    report = open_report(page)
    expect(report.locator("blockquote")).to_have_text(HOSTILE)
    assert report.evaluate("document.body.scrollWidth") <= PHONE["viewport"]["width"]
    assert len(re.findall(rb"/Type /Page\b", report.pdf(format="A4"))) == 1
    report.close()

    page.locator("#pad").scroll_into_view_if_needed()
    scrolled = page.evaluate("scrollY")
    signer.swipe_up()
    wait_for(lambda: page.evaluate("scrollY") > scrolled, "the idle pad to scroll the page")


def test_the_synthetic_customer_is_accepted_and_a_stylus_forges_in_vain(visit):
    page, signer = visit(DESKTOP, "pen")
    signer.start("Watch them pay", "synthetic customer")
    await_outcome(page, "Accepted")
    signer.start("Forge it", "Copy the signature")
    page.get_by_label("Trace it").check()
    expect(page.locator("#tracing")).to_be_visible()
    signer.sign(Signer(2003).forge(0))
    signer.press("ok")
    await_outcome(page, "Rejected")
    expect(page.locator("#receipt")).to_contain_text("NOT PAID")
    expect(page.locator("#score")).to_contain_text("differed most")
    expect(open_report(page).locator("body")).to_contain_text("darker is harder")


def test_a_request_outlives_a_reload_in_mid_stroke_and_shows_in_a_second_tab(visit, demo):
    page, signer = visit(DESKTOP, "mouse")
    other_page, other = visit(PHONE, "touch")
    signer.start("Take a signature", "Sign with")
    other.await_instruction("Sign with")
    expect(other_page.get_by_role("button", name="Forge it")).to_be_disabled()
    assert ask(demo, "POST", "/start", {"task": "forge"})[0] == 409
    signer.touch(0.5, 0.5)
    wait_for(lambda: state(demo)["job"]["progress"]["step"] == "signing")
    page.reload()
    signer.await_instruction("Sign with")
    wait_for(lambda: signer.press("cancel") or state(demo)["job"]["answer"], "the pen to be free")
    for each in page, other_page:
        expect(each.locator("#proof")).to_contain_text("declined")


def test_a_prompt_that_the_daemon_refuses_says_why(visit):
    page, _ = visit(DESKTOP, "mouse")
    page.fill("#prompt", "W" * 501)
    page.get_by_role("button", name="Take a signature").click()
    expect(page.locator("#message")).to_contain_text("500")


def test_only_the_page_itself_is_served(demo):
    assert ask(demo, "GET", "/state", Host="localhost:8000")[0] == 200
    for path in "/", "/state", "/static/till.js":
        assert ask(demo, "GET", path, Host="rebound.example")[0] == 400
    start = {"task": "capture"}
    for origin in "http://other.example", "http://127.0.0.1:1", "null":
        assert ask(demo, "POST", "/start", start, Origin=origin)[0] == 403
    assert ask(demo, "POST", "/start", start, **{"Content-Type": "text/plain"})[0] == 415
    assert ask(demo, "POST", "/pen", {"tab": "a", "positions": [[0, 2, 0, 0]]})[0] == 400
    assert ask(demo, "GET", "/disputes/none.html")[0] == 404


def test_it_also_runs_without_mosquitto():
    code = "import shutil; shutil.which = lambda *_, **__: None\n"
    code += "from paraph.cli.main import main; main()"
    with WebDemo([sys.executable, "-c", code]) as demo:
        assert "amqtt" in demo.printed
        ask(demo, "POST", "/start", {"task": "watch"})
        assert wait_for(lambda: state(demo)["job"]["answer"])["outcome"] == "accepted"
    assert not demo.folder.exists()


def test_it_keeps_to_loopback_and_ctrl_c_in_mid_request_leaves_nothing(demo):
    """This comes last, because it ends the demo that the others share."""
    assert "mosquitto" in demo.printed
    own = psutil.Process(demo.process.pid)
    family = [own, *own.children()]
    sockets = [each for one in family for each in one.net_connections() if each.status == "LISTEN"]
    assert [each.laddr.ip for each in sockets] == ["127.0.0.1"] * 2
    assert ask(demo, "POST", "/start", {"task": "watch"})[0] == 204
    wait_for(lambda: state(demo)["job"]["progress"])
    assert demo.interrupt() == ("", 0)
    assert not demo.folder.exists()
    assert not any(one.is_running() for one in family)
