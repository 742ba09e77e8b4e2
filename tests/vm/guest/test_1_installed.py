"""The box as it comes up. The files' numbers give their order: the last one purges it."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.vm.guest.box import CONFIG, ETC, STATE
from tests.vm.guest.system import run, unit_property


def can_read(user, path):
    return not subprocess.run(["runuser", "-u", user, "--", "test", "-r", path]).returncode


def test_an_image_holds_no_identity_and_first_boot_makes_one(files_before_first_boot, box):
    assert files_before_first_boot == {"broker.conf", "paraph.toml.template", "roles.acl"}
    assert re.search(r'^device = "box-[0-9a-f]{8}"', CONFIG.read_text(), re.MULTILINE)
    status = box.client.wait_status("unavailable", reason="pad_absent")
    assert status["public_key"]["crv"] == "Ed25519"


@pytest.mark.parametrize("unit", ["paraph", "paraph-broker"])
def test_the_sandbox_scores_two_or_less(unit, capsys):
    verdict = run(f"systemd-analyze security --threshold=20 {unit}").splitlines()[-1]
    with capsys.disabled():
        print(re.search(r"\d\.\d", verdict)[0], end=" ")
    process = Path("/proc", unit_property(unit, "MainPID"))
    assert re.search(r"^Seccomp:\t2$", (process / "status").read_text(), re.MULTILINE)
    assert re.search(r"core file size +0 +0 ", (process / "limits").read_text())


def test_systemd_and_udev_find_no_fault_in_the_files():
    assert run("systemd-analyze verify --man=no /usr/lib/systemd/system/paraph*.service 2>&1") == ""
    run("udevadm verify /usr/lib/udev/rules.d/70-paraph.rules")


def test_it_listens_only_on_loopback_beside_the_hosts_own_broker():
    listeners = {line.split()[4] for line in run("ss --no-header -tuln").splitlines()}
    assert listeners - {"[::1]:1883"} == {"127.0.0.1:1883", "127.0.0.1:18883"}
    assert unit_property("mosquitto", "ActiveState") == "active"


def test_each_service_reads_only_its_own_secrets(box):
    run(f"cp {CONFIG} /var/tmp/new && mv /var/tmp/new {CONFIG} && systemctl restart paraph-setup")
    box.client.wait_status("unavailable")
    files = [path for path in [*ETC.rglob("*"), *STATE.rglob("*")] if path.is_file()]

    def readable(user):
        return {path for path in files if can_read(user, path)}

    public = readable("nobody")
    assert {path.name for path in public} == {
        *("broker.conf", "ca.pem", "paraph.toml.template", "roles.acl")
    }
    assert readable("paraph-broker") - public == set((ETC / "broker").iterdir())
    own = {path for path in files if path.is_relative_to(STATE)}
    assert readable("paraph") - public == {CONFIG, ETC / "passwords/device", *own}


def test_the_journal_gets_priorities(box):
    box.client.wait_status("unavailable", reason="pad_absent")
    assert "no known pad" in run("journalctl --identifier paraph --priority warning..warning")


def test_a_login_works_until_it_is_revoked(box):
    ask = (
        f"paraph request verify --customer nobody --transaction t --json --config {CONFIG} "
        "--username lane-2 --password-file /run/lane-2"
    )
    run(f"paraph-setup login lane-2 --role till && cp {ETC}/passwords/lane-2 /run")
    box.wait_for_broker()
    assert json.loads(run(f"{ask} || true"))["reason"] == "not_enrolled"
    run("paraph-setup revoke lane-2")
    assert "Not authorized" in run(f"! {ask} 2>&1")
    box.wait_for_broker()
