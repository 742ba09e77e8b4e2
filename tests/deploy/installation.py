"""The package's /etc/paraph in a folder of its own, with the shipped broker on a free port."""

import queue
import shutil
import ssl
from contextlib import contextmanager
from pathlib import Path

import paho.mqtt.client as mqtt

from deploy.paraph_setup.__main__ import prepare
from tests.rig import Mosquitto
from tests.rig.processes import PATIENCE_S

DEPLOY = Path(__file__).parents[2] / "deploy"


class Installation:
    def __init__(self, folder, *, booted=True):
        self.folder = folder
        self.broker = Mosquitto(folder)
        (folder / "broker.d").mkdir()
        shutil.copy(DEPLOY / "mosquitto/roles.acl", folder)
        (folder / "paraph.toml.template").write_text(self._moved("paraph.toml.template"))
        own_user = self.broker.config.read_text().splitlines()[0]
        self.broker.config.write_text(f"{own_user}\n{self._moved('mosquitto/broker.conf')}")
        if booted:
            prepare(folder)

    def _moved(self, name):
        text = (DEPLOY / name).read_text()
        return text.replace("/etc/paraph", str(self.folder)).replace("18883", str(self.broker.port))

    def password(self, login):
        return (self.folder / "passwords" / login).read_text().strip()

    @contextmanager
    def connected(self, login, password=None, **options):
        client = Login(self, login, password or (login and self.password(login)), **options)
        try:
            yield client
        finally:
            client.paho.disconnect()
            client.paho.loop_stop()


class Login:
    """An MQTT 5 client, which is told when the ACL denies it."""

    def __init__(self, installation, login, password, client_id="", will=None):
        self._replies, self._heard = queue.Queue(), queue.Queue()
        self.paho = mqtt.Client(mqtt.CallbackAPIVersion.VERSION2, client_id, protocol=mqtt.MQTTv5)
        context = ssl.create_default_context(cafile=installation.folder / "ca.pem")
        context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13
        self.paho.tls_set_context(context)
        self.paho.username_pw_set(login, password)
        if will:
            self.paho.will_set(will, "gone")
        self.paho.on_connect = lambda _, __, ___, code, ____: self._replies.put(code)
        self.paho.on_publish = lambda _, __, ___, code, ____: self._replies.put(code)
        self.paho.on_subscribe = lambda _, __, ___, codes, ____: self._replies.put(codes[0])
        self.paho.on_message = lambda _, __, message: self._heard.put(message.topic)
        self.paho.connect("127.0.0.1", installation.broker.port)
        self.paho.loop_start()
        self.admitted = self._succeeded()

    def may_publish(self, topic):
        self.paho.publish(topic, "{}", qos=1)
        return self._succeeded()

    def subscribe(self, topic):
        self.paho.subscribe(topic)
        self._succeeded()

    def heard(self):
        """Every topic so far: the broker answers a subscription after what it sent before."""
        self.subscribe("nothing")
        return {self._heard.get() for _ in range(self._heard.qsize())}

    def _succeeded(self):
        return not self._replies.get(timeout=PATIENCE_S).is_failure
