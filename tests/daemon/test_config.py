import pytest

from paraph.daemon.config import load_config
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError

BASE = 'site = "shop-12"\ndevice = "till-3"\n'


@pytest.fixture
def load(tmp_path):
    def load(text, encoding="utf-8"):
        (tmp_path / "paraph.toml").write_bytes(text.encode(encoding))
        return load_config(tmp_path / "paraph.toml")

    return load


def test_a_file_saved_on_windows_reads_the_same(load):
    assert load(BASE.replace("\n", "\r\n"), "utf-8-sig") == load(BASE)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('site = "a"', "missing key `device`"),
        (BASE + "colour = 1", "unknown key `colour`"),
        (BASE + "[mqtt]\nprot = 1", "unknown key `prot`"),
        (BASE + "[mqtt]\nport = 0", "mqtt.port"),
        (BASE + '[mqtt]\nhost = "broker.example"\ntls = false', "`tls` cannot be false"),
        (BASE + '[mqtt]\npassword_file = "p"', "username"),
        (BASE + '[pad]\nmodel = "etch"', "etch"),
        (BASE + "[verifier]\nreferences = 2", "verifier.references"),
        (BASE + "[retention]\nevents_days = nan", "retention.events_days"),
        (BASE + '[peers]\nother = "abc"', "43 characters"),
        (BASE + "state_dir = 4", "state_dir"),
        ('site = "a/#"\ndevice = "b"', "letters, digits"),
        ("site = ", "paraph.toml"),
    ],
)
def test_a_mistake_is_named(load, text, named):
    with pytest.raises(InputError) as raised:
        load(text)
    assert named in str(raised.value)


def test_any_other_host_gets_tls(load):
    assert load(BASE).mqtt.address == ("127.0.0.1", 1883)
    remote = load(BASE + '[mqtt]\nhost = "broker.example"').mqtt
    assert (remote.uses_tls, remote.address[1]) == (True, 8883)


def test_a_relative_path_is_a_credential_or_else_beside_the_file(load, tmp_path, monkeypatch):
    text = BASE + '[mqtt]\nusername = "till"\npassword_file = "secret"'
    (tmp_path / "credentials").mkdir()
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(tmp_path / "credentials"))
    assert load(text).mqtt.password_file == tmp_path / "secret"
    (tmp_path / "credentials/secret").touch()
    assert load(text).mqtt.password_file == tmp_path / "credentials/secret"


def test_peers_are_pinned_by_public_key(load):
    key = PrivateKey.generate().public
    assert load(BASE + f'[peers]\ntill-4 = "{key}"').peers["till-4"].key_id == key.key_id
