"""A shop: the shipped broker and the shipped bridge, on ports of their own."""

import getpass
import tempfile
from pathlib import Path

from deploy.paraph_setup import logins
from paraph.daemon.store.keys import load_keys
from tests.deploy.installation import DEPLOY, Installation
from tests.rig import Mosquitto, Rig


class Bridge(Mosquitto):
    def __init__(self, folder, text):
        self.config, self.log = folder / "bridge.conf", folder / "bridge.log"
        self._run = tempfile.TemporaryDirectory()  # pytest's paths are too long for a socket
        text = text.replace("/run/paraph-bridge", self._run.name)
        self.config.write_text(f"user {getpass.getuser()}\n{text}")

    def __exit__(self, *_):
        self.kill()
        self._run.cleanup()

    def _listening(self):
        assert self.process.poll() is None, self.log.read_text()
        return any(Path(self._run.name).iterdir())


def installed(folder):
    folder.mkdir()
    return Installation(folder)


def login(installation, name):
    return {
        "mqtt.port": installation.broker.port,
        "mqtt.ca_file": str(installation.folder / "ca.pem"),
        "mqtt.username": name,
        "mqtt.password": installation.password(name),
    }


class Shop:
    def __init__(self, folder, site, centre):
        self.site, self.installation = site, installed(folder / site)
        self.broker, here = self.installation.broker, self.installation.folder
        logins.grant(here, "uplink", "uplink")
        logins.grant(centre.folder, site, "bridge", site)
        text = (DEPLOY / "office/bridge.conf").read_text()
        for shipped, value in {
            ":18883": f":{self.broker.port}",
            "/etc/paraph": here,
            "@UPLINK_PASSWORD@": self.installation.password("uplink"),
            "@CENTRE@": f"127.0.0.1:{centre.broker.port}",
            "@CENTRE_CA@": centre.folder / "ca.pem",
            "@CENTRE_PASSWORD@": centre.password(site),
            "@SITE@": site,
            "@RANDOM@": "4711",
        }.items():
            text = text.replace(shipped, str(value))
        self.bridge = Bridge(here, text)

    def till(self, device, model, office_key):
        settings = {"office.public_key": office_key, "office.timeout_s": 8}
        settings |= {"office.sync_interval_s": 1, **login(self.installation, "device")}
        where = {"site": self.site, "device": device, "settings": settings}
        rig = Rig(self.installation.folder / device, broker=self.broker, model=model, **where)
        rig.client.paho.tls_set(settings["mqtt.ca_file"])
        rig.client.paho.username_pw_set("admin", self.installation.password("admin"))
        return rig


def fingerprint(rig):
    return load_keys(rig.daemon.state_dir).device.public.key_id
