"""Logins against a mosquitto that wants TLS, a client certificate and a password."""

import subprocess

import pytest

from tests.rig import Daemon, Mosquitto, Simulator, paraph, wait_for


def certificate(folder, name, *options):
    key = [
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-keyout",
        f"{name}.key",
    ]
    command = ["openssl", "req", "-x509", *key, "-subj", f"/CN={name}", "-out", f"{name}.crt"]
    subprocess.run([*command, *options], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def daemon(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    for authority in ("ca", "other-ca"):
        certificate(folder, authority, "-addext", "keyUsage=keyCertSign")
    issued = ["-CA", "ca.crt", "-CAkey", "ca.key", "-addext", "basicConstraints=CA:FALSE"]
    certificate(folder, "broker", *issued, "-addext", "subjectAltName=IP:127.0.0.1")
    certificate(folder, "box", *issued)
    (folder / "credentials").mkdir()
    (folder / "credentials/password").write_bytes(b"open sesame\r\n")
    (folder / "wrong").write_text("open barley")
    add_user = ["mosquitto_passwd", "-c", "-b", folder / "users", "box", "open sesame"]
    subprocess.run(add_user, check=True)
    listener = f"cafile {folder}/ca.crt\ncertfile {folder}/broker.crt\nkeyfile {folder}/broker.key"
    listener += f"\nrequire_certificate true\npassword_file {folder}/users"
    login = {"ca_file": "ca.crt", "cert_file": "box.crt", "key_file": "box.key"}
    login |= {"username": "box", "password_file": "password"}
    settings = {f"mqtt.{key}": value for key, value in login.items()}
    env = {"CREDENTIALS_DIRECTORY": str(folder / "credentials")}
    with (
        Mosquitto(folder, listener) as broker,
        Daemon(folder, broker.port, Simulator(folder), settings=settings, env=env) as daemon,
    ):
        wait_for(lambda: "broker: connected" in daemon.log.read_text())
        yield daemon


def ask(daemon, password="credentials/password", **changes):
    config, folder = daemon.config.with_name("client.toml"), daemon.config.parent
    lines = daemon.config.read_text().replace("ca.crt", changes.get("ca_file", "ca.crt"))
    config.write_text(lines + f'mqtt.host = "{changes.get("host", "127.0.0.1")}"')
    login = ["--username", "box", "--password-file", folder / password]
    login += ["--cert-file", folder / "box.crt", "--key-file", folder / "box.key"]
    return paraph("request", "events", "--seq", 1, "--config", config, *login)


def test_a_request_goes_through(daemon):
    assert ask(daemon).stdout.startswith("done")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"password": "wrong"}, "Not authorized"),
        ({"ca_file": "other-ca.crt"}, "certificate verify failed"),
        ({"host": "localhost"}, "mismatch"),
    ],
)
def test_a_bad_login_or_certificate_is_named(daemon, change, cause):
    result = ask(daemon, **change)
    assert (result.returncode, result.stderr.count("\n")) == (1, 1)
    assert cause in result.stderr
