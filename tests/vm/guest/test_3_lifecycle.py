"""A hang, an upgrade from release 0.1.0, and the package's removal."""

from pathlib import Path

from tests.vm.guest.box import CONFIG, ETC, SIGNER, STATE, Box
from tests.vm.guest.system import run, unit_property

INSTALL = "dpkg --force-unsafe-io --force-confold --install /var/tmp/paraph.deb"


def fingerprints(paths=f"{ETC} {STATE}/keys"):
    return set(run(f"find {paths} -type f -exec sha256sum {{}} +").splitlines())


def test_the_watchdog_restarts_a_frozen_daemon(box, regular, pen):
    frozen = unit_property("paraph", "MainPID")
    assert unit_property("paraph", "NRestarts") == "0"
    request_id = box.begin_verify(regular)
    run("systemctl kill --signal STOP paraph")

    answer = box.client.wait("response/verify", request_id=request_id)
    assert (answer["outcome"], answer["reason"]) == ("no_decision", "interrupted")
    assert "Watchdog timeout" in run("journalctl --unit paraph")
    assert unit_property("paraph", "MainPID") != frozen
    box.wait_for_pad(pen)
    box.assert_accepts(regular)


def test_keys_can_come_from_systemd_credentials(box, regular, pen):
    key = box.client.status["public_key"]
    drop_in = Path("/run/systemd/system/paraph.service.d/keys.conf")
    drop_in.parent.mkdir()
    drop_in.write_text(
        "[Service]\n"
        "LoadCredential=device.pem:/etc/credstore/keys/device.pem\n"
        "LoadCredential=store.key:/etc/credstore/keys/store.key\n"
    )
    run(f"systemctl stop paraph && mv {STATE}/keys /etc/credstore && chown -R root /etc/credstore")
    box.client.wait_status("offline")
    run("systemctl daemon-reload && systemctl start paraph")
    box.client.wait_status("ready", public_key=key)
    box.assert_accepts(regular)
    assert not (STATE / "keys").exists()

    drop_in.unlink()
    run(f"mv /etc/credstore/keys {STATE} && chown -R paraph {STATE} && systemctl daemon-reload")


def test_an_upgrade_from_0_1_0_keeps_customers_identity_and_changes(box, regular, pen):
    run("dpkg --purge paraph && dpkg --force-unsafe-io --install /share/released.deb")
    box.wait_for_broker()
    box.wait_for_pad(pen)
    box.enrol(regular, SIGNER, references=5)
    run(f"echo '# ours' | tee --append {ETC}/broker.conf {CONFIG}")
    # The shipped ACL, and what is made from it, may differ between releases.
    kept = f"{CONFIG} {ETC}/broker.conf {ETC}/ca.pem {ETC}/passwords {STATE}/keys"
    before, old = fingerprints(kept), unit_property("paraph", "MainPID")
    status = box.client.status

    run(INSTALL)
    assert unit_property("paraph", "MainPID") not in (old, "0")
    assert before <= fingerprints(kept)
    box.wait_for_broker()
    box.client.wait_status("ready", public_key=status["public_key"], epoch=status["epoch"])
    box.assert_accepts(regular)


def test_removing_keeps_the_data_and_purging_destroys_it(box, regular):
    before, old = fingerprints(), box.client.status["public_key"]
    host_broker = unit_property("mosquitto", "MainPID")
    run("dpkg --remove paraph")
    assert run("ss --no-header -tln sport = 18883") == ""
    assert not Path("/usr/lib/paraph").exists()
    assert fingerprints() == before
    assert (STATE / "paraph.db").exists()

    run("dpkg --purge paraph")
    assert run("find /etc /var/lib -xdev -name '*paraph*'") == ""

    run(INSTALL)
    with Box() as new:
        assert new.client.prefix != box.client.prefix
        assert new.client.wait_status("unavailable")["public_key"] != old
        assert new.client.ask("unlock", customer=regular)["reason"] == "not_enrolled"
    assert unit_property("mosquitto", "MainPID") == host_broker
