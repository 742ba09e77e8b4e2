"""The manual's JavaScript till in Chromium, on the packaged broker with the manual's listener."""

import base64
import os
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from playwright.sync_api import Error

from paraph.daemon.store.keys import load_keys
from paraph.daemon.wire.keys import PrivateKey
from tests.daemon.box import genuine
from tests.deploy.installation import Installation
from tests.end_to_end.conftest import with_alice
from tests.end_to_end.test_manual import blocks
from tests.rig import Daemon, Simulator, free_port, wait_for

BUILD = Path(__file__).parents[2] / "build"
PAGE = '<script type="importmap">{"imports": {"mqtt": "/mqtt.esm.js"}}</script>'
SALE = {"transaction": "receipt-1", "prompt": "Total: 48,20 €", "receipt": "Käse 48,20 €\n"}
SELL = """async ([box, sale]) => {
  window.steps = [];
  window.sale = (await import("/till.js")).sell(box, sale, (progress) => steps.push(progress.step));
  window.sale.catch(() => {});
}"""


@pytest.fixture(scope="module")
def shop(browser, tmp_path_factory):
    folder, port = tmp_path_factory.mktemp("shop"), free_port()
    installation = Installation(folder)

    def moved(text):
        return text.replace("/etc/paraph", str(folder)).replace("18884", str(port))

    [listener] = blocks("deployment.md", "conf")
    (folder / "broker.d/browser.conf").write_text(moved(listener))
    [trust] = (each for each in blocks("deployment.md", "sh") if "certutil" in each)
    account = os.environ | {"HOME": str(folder)}
    subprocess.run(["sh", "-ec", moved(trust)], env=account, check=True, stdin=subprocess.DEVNULL)

    pad = Simulator(with_alice(folder), "wacom-stu")
    login = {"mqtt.username": "device", "mqtt.password_file": "passwords/device"}
    daemon = Daemon(
        folder, installation.broker.port, pad, settings=login | {"mqtt.ca_file": "ca.pem"}
    )
    box = {"url": f"wss://127.0.0.1:{port}", "site": "shop", "device": "till"}
    box |= {"username": "till", "password": installation.password("till")}
    box |= {"key": str(load_keys(daemon.state_dir).device.public)}
    with ExitStack() as stack:
        for part in installation.broker, pad, daemon:
            stack.enter_context(part)
        trusting = browser.browser_type.launch(
            executable_path=shutil.which("chromium"), env=account
        )
        page = till_page(stack.enter_context(trusting))
        page.evaluate(
            """async ({url, username, password}) => {
              const client = (await import("mqtt")).default.connect(url, {username, password});
              client.on("message", (_, status) => (window.state = JSON.parse(status).state));
              client.subscribe("paraph/v1/shop/till/status");
            }""",
            box,
        )
        page.wait_for_function("window.state === 'ready'", timeout=60_000)
        yield SimpleNamespace(page=page, box=box, pad=pad, installation=installation, port=port)


def till_page(browser):
    """The page's own files come from the test, and only MQTT goes over a socket."""
    [till] = blocks("integrating.md", "js")
    libraries = sorted(BUILD.glob("mqtt-*/mqtt.esm.js"))
    assert libraries, "this needs MQTT.js: run `make fleet-test`"
    page = browser.new_context(permissions=["local-network-access"]).new_page()
    page.route("**/", lambda route: route.fulfill(body=PAGE, content_type="text/html"))
    page.route("**/till.js", lambda route: route.fulfill(body=till, content_type="text/javascript"))
    page.route("**/mqtt.esm.js", lambda route: route.fulfill(path=libraries[-1]))
    page.goto(f"http://localhost:{free_port()}/")
    return page


def sell(shop, signature=None, box=None, **sale):
    shop.page.evaluate(SELL, [shop.box | (box or {}), SALE | sale])
    if signature:
        wait_for(lambda: "waiting" in shop.page.evaluate("steps"), "the pad")
        shop.pad.play(signature)
        shop.pad.tell(":ok")
    return shop.page.evaluate("sale")


@pytest.mark.parametrize(("sale", "outcome"), [({}, "done"), ({"customer": "alice"}, "accepted")])
def test_a_sale_gives_a_proven_answer_with_its_picture(shop, sale, outcome):
    answer = sell(shop, genuine(5), **sale)
    assert answer["outcome"] == outcome
    assert base64.b64decode(answer["image"]).startswith(b"\x89PNG")


def test_a_refusal_is_proven_too_but_not_under_another_key(shop):
    assert sell(shop, customer="nobody")["reason"] == "not_enrolled"
    with pytest.raises(Error, match="Bad proof"):
        sell(shop, box={"key": str(PrivateKey.generate().public)}, customer="nobody")
    with pytest.raises(Error, match="transaction"):
        sell(shop, transaction="")


@pytest.mark.parametrize("change", [{"outcome": "accepted"}, {"image": "AAAA"}])
def test_an_answer_that_was_changed_on_its_way_is_refused(shop, change):
    tamper = """(change) => {
      const parse = JSON.parse;
      JSON.parse = (text) => {
        if (!text.includes('"proof"')) return parse(text);
        JSON.parse = parse;
        return { ...parse(text), ...change };
      };
    }"""
    shop.page.evaluate(tamper, change)
    with pytest.raises(Error, match="Bad proof"):
        sell(shop, customer="nobody")


def test_the_listener_keeps_to_loopback_tls_the_logins_and_the_acl(shop, browser):
    sockets = psutil.Process(shop.installation.broker.process.pid).net_connections()
    assert {each.laddr.ip for each in sockets if each.status == "LISTEN"} == {"127.0.0.1"}
    plain = f"ws://127.0.0.1:{shop.port}"
    for box in {"password": "wrong"}, {"username": None, "password": None}, {"url": plain}:
        with pytest.raises(Error, match=r"Not authorized|Couldn't connect"):
            sell(shop, box=box, customer="nobody")
    stranger = SimpleNamespace(page=till_page(browser), box=shop.box)
    with pytest.raises(Error, match="Couldn't connect"):
        sell(stranger, customer="nobody")
    erase = """async ({url, username, password}) => {
      const mqtt = (await import("mqtt")).default;
      const client = await mqtt.connectAsync(url, {username, password, protocolVersion: 5});
      await client.publishAsync("paraph/v1/shop/till/request/erase", "{}", {qos: 1});
    }"""
    with pytest.raises(Error, match="Not authorized"):
        shop.page.evaluate(erase, shop.box)
