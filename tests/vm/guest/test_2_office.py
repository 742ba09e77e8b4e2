"""The office and a shop's bridge under systemd, set up as the manual says."""

import ctypes
import json
import tomllib
from pathlib import Path

from tests.rig import wait_for
from tests.vm.guest.box import CONFIG, ETC
from tests.vm.guest.system import run, unit_property

SHIPPED = Path("/usr/share/paraph/office")
OFFICE_ETC = Path("/etc/paraph-office")
OFFICE = "runuser -u paraph-office -- paraph office"
WITH_CONFIG = f"--config {OFFICE_ETC}/office.toml"
CENTRE = "/run/centre"
CENTRE_PORT = 28883


def start_centre():
    """A second broker stands for the central one. It has the box's certificate and logins."""
    text = (ETC / "broker.conf").read_text().replace("18883", str(CENTRE_PORT))
    Path(f"{CENTRE}.conf").write_text(text)
    run(f"systemd-run --unit centre --uid paraph-broker mosquitto -c {CENTRE}.conf")


def start_office():
    text = (SHIPPED / "office.toml").read_text().replace("18883", str(CENTRE_PORT))
    OFFICE_ETC.mkdir(exist_ok=True)
    (OFFICE_ETC / "office.toml").write_text(text)
    run(f"install -m 644 {ETC}/ca.pem {OFFICE_ETC}")
    run(f"install -m 600 -o paraph-office {ETC}/passwords/office {OFFICE_ETC}/mqtt-password")
    run("systemctl start paraph-office")
    wait_for(lambda: "events: connected" in run("journalctl --unit paraph-office"), "the office")


def start_bridge(site):
    text = (SHIPPED / "bridge.conf").read_text()
    for name, value in {
        "UPLINK_PASSWORD": (ETC / "passwords/uplink").read_text().strip(),
        "CENTRE": f"127.0.0.1:{CENTRE_PORT}",
        "CENTRE_CA": f"{ETC}/ca.pem",
        "CENTRE_PASSWORD": (ETC / "passwords" / site).read_text().strip(),
        "SITE": site,
        "RANDOM": "4711",
    }.items():
        text = text.replace(f"@{name}@", value)
    (ETC / "bridge.conf").touch(mode=0o600)
    (ETC / "bridge.conf").write_text(text)
    run("systemctl start paraph-bridge")


def test_a_box_reaches_its_office_through_the_bridge(box, regular):
    alone = CONFIG.read_text()
    site = tomllib.loads(alone)["site"]
    run("paraph-setup login office --role office && paraph-setup login uplink --role uplink")
    run(f"paraph-setup login {site} --role bridge --site {site}")
    start_centre()
    start_office()
    start_bridge(site)
    CONFIG.write_text(
        f'{alone}\n[office]\npublic_key = "{run(f"{OFFICE} key {WITH_CONFIG}")}"\n'
        "sync_interval_s = 1\n"
    )
    run("systemctl restart paraph")
    box.wait_for_broker()
    key_id = box.client.wait("status", office="not_approved")["public_key"]["kid"]
    run(f"{OFFICE} approve {key_id} --may-change {WITH_CONFIG}")
    box.client.wait("status", office="connected")

    # The box uploads its customer, and the office can then lock and unlock them.
    wait_for(lambda: box.client.ask("lock", customer=regular)["outcome"] == "done", "the upload")
    assert box.client.ask("unlock", customer=regular)["outcome"] == "done"
    events = map(json.loads, run(f"{OFFICE} export {WITH_CONFIG}").splitlines())
    assert "enrol" in {event.get("action") for event in events}
    for unit in ("paraph-office", "paraph-bridge"):
        assert unit_property(unit, "NRestarts") == "0"

    CONFIG.write_text(alone)
    run("systemctl stop paraph-bridge paraph-office centre && systemctl restart paraph")
    run(f"rm -r {OFFICE_ETC} {ETC}/bridge.conf /var/lib/paraph-office")
    box.wait_for_broker()
    wait_for(lambda: box.client.status["state"] != "offline", "the daemon")


def test_the_sandboxed_daemon_sees_the_kernel_synchronise_its_clock(box):
    def set_error_bound(microseconds):
        """This is what a time service does. Mode 4 sets the kernel's `maxerror`."""
        timex = (ctypes.c_long * 64)(4, 0, 0, microseconds)
        assert ctypes.CDLL(None).adjtimex(timex) >= 0
        return box.client.mark()

    for microseconds, synced in ((1000, True), (16_000_000, False)):
        since = set_error_bound(microseconds)
        request_id = box.client.send("verify", customer="nobody", transaction="t")
        event = box.client.wait("event/decision", since, request_id=request_id)
        assert event["clock_synced"] is synced
