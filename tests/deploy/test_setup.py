import json
import subprocess
import sys
from types import SimpleNamespace

import pytest
from cryptography import x509

from deploy.paraph_setup import files
from deploy.paraph_setup.__main__ import prepare
from paraph.daemon.config import load_config
from tests.deploy.installation import DEPLOY, Installation
from tests.rig import Daemon, paraph, wait_for


def setup(installation, *arguments):
    command = [sys.executable, "-m", "deploy.paraph_setup", *arguments]
    return subprocess.run(
        [*command, "--folder", installation.folder],
        cwd=DEPLOY.parent,
        capture_output=True,
        text=True,
    )


def snapshot(folder):
    paths = (path for path in folder.rglob("*") if path.is_file())
    return {path: (path.read_bytes(), path.stat().st_ctime_ns) for path in paths}


def test_no_two_boxes_share_a_name_or_a_secret(tmp_path_factory):
    first, second = (Installation(tmp_path_factory.mktemp("box")).folder for _ in range(2))
    assert load_config(first / "paraph.toml").device != load_config(second / "paraph.toml").device
    for name in ("ca.key", "broker/server.pem", "passwords/admin", "passwords/device"):
        assert (first / name).read_bytes() != (second / name).read_bytes()


def test_a_later_boot_writes_nothing(installation):
    before = snapshot(installation.folder)
    prepare(installation.folder)
    assert snapshot(installation.folder) == before


@pytest.mark.parametrize("writes", range(1, 12))
def test_the_next_boot_completes_a_first_that_was_cut_short(tmp_path, monkeypatch, writes):
    left, write_as_owner = iter(range(writes - 1)), files.write_as_owner

    def write_until_the_cut(path, content):
        write_as_owner(path, content)
        next(left)

    installation = Installation(tmp_path, booted=False)
    with monkeypatch.context() as patch:
        patch.setattr(files, "write_as_owner", write_until_the_cut)
        with pytest.raises(StopIteration):
            prepare(tmp_path)
    prepare(tmp_path)

    for name in ("paraph.toml", "passwords/device", "broker/server.pem", "broker/passwords"):
        assert (tmp_path / name).stat().st_mode & 0o777 == 0o640
    with installation.broker, installation.connected("device") as client:
        assert client.admitted


def test_an_upgrade_brings_new_rights_to_old_logins(installation):
    roles = installation.folder / "roles.acl"
    roles.write_text(roles.read_text().replace("user till\n", "user till\ntopic write new\n"))
    prepare(installation.folder)
    with installation.broker, installation.connected("till") as till:
        assert till.may_publish("new")


def test_a_new_password_ends_the_old_one_and_keeps_the_limits(installation):
    setup(installation, "login", "lane-2", "--role", "till", "--device", "box-2")
    old = installation.password("lane-2")
    assert setup(installation, "login", "lane-2").returncode == 0
    assert "lane-2 till +/box-2" in " ".join(setup(installation, "logins").stdout.split())
    with installation.broker:
        for password, admitted in ((old, False), (None, True)):
            with installation.connected("lane-2", password) as client:
                assert client.admitted == admitted


def test_a_revoked_login_stays_revoked(installation):
    password = installation.password("enroller")
    assert setup(installation, "revoke", "enroller").returncode == 0
    prepare(installation.folder)
    with installation.broker, installation.connected("enroller", password) as client:
        assert not client.admitted


def test_a_new_certificate_names_the_hosts_under_the_same_authority(installation):
    authority = (installation.folder / "ca.pem").read_bytes()
    assert setup(installation, "certificate", "till-3.shop.example", "192.0.2.7").returncode == 0
    server = x509.load_pem_x509_certificate(
        (installation.folder / "broker/server.pem").read_bytes()
    )
    names = server.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    assert {"till-3.shop.example", "192.0.2.7"} <= {str(name.value) for name in names}
    assert (installation.folder / "ca.pem").read_bytes() == authority
    with installation.broker, installation.connected("till") as client:
        assert client.admitted


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["login", "new"], "--role"),
        (["login", "new", "--role", "root"], "till, enroller"),
        (["login", "../ca.key", "--role", "till"], "letters, digits"),
        (["login", "till", "--site", "#"], "letters, digits"),
        (["login", "till", "--device", "x\ntopic readwrite y"], "letters, digits"),
        (["revoke", "nobody"], "none of the logins"),
        (["certificate", "a b"], "neither a host name"),
    ],
)
def test_bad_input_is_named_and_changes_nothing(installation, arguments, cause):
    before = snapshot(installation.folder)
    refused = setup(installation, *arguments)
    assert refused.returncode == 2
    assert cause in refused.stderr
    assert snapshot(installation.folder) == before


def test_a_newer_register_is_refused_by_name(installation):
    (installation.folder / "logins.json").write_text('{"version": 2, "logins": {}}')
    assert "has format 2" in setup(installation, "prepare").stderr


def test_the_daemon_serves_a_till_on_the_configuration_of_first_boot(installation):
    folder, config = installation.folder, installation.folder / "paraph.toml"
    config.write_text(f'state_dir = "{folder}/state"\n{config.read_text()}')
    settings = load_config(config)
    daemon = Daemon(folder, None, SimpleNamespace(model=None, link=None))
    daemon.write_config = lambda: config
    login = "--username", "till", "--password-file", folder / "passwords/till"
    with installation.broker, daemon:
        wait_for(lambda: "broker: connected" in daemon.log.read_text(), "the daemon")
        # A broker ends the older of two connections with one id, so the daemon's is a secret.
        guess = f"paraph-{settings.site}-{settings.device}"
        with installation.connected("monitor", client_id=guess):
            asked = paraph(
                *("request", "verify", "--config", config, "--json", *login),
                *("--customer", "c", "--transaction", "t"),
            )
        assert json.loads(asked.stdout)["reason"] == "not_enrolled"
        assert daemon.log.read_text().count("broker:") == 1
