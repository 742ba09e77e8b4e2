"""The installed box, as its admin sees it over the broker."""

import json
import tomllib
from itertools import count
from pathlib import Path

from paraph.simulator.signers import Signer
from tests.rig import PlainClient, Rig, wait_for
from tests.vm.guest.system import run

ETC = Path("/etc/paraph")
CONFIG = ETC / "paraph.toml"
STATE = Path("/var/lib/paraph")
SIGNER = Signer(1)
TRIES = 3  # a customer signs again after a refusal, and so does this one


def connect():
    config = tomllib.loads(CONFIG.read_text())
    client = PlainClient(config["mqtt"]["port"], f"paraph/v1/{config['site']}/{config['device']}/")
    client.paho.tls_set(ETC / "ca.pem")
    client.paho.username_pw_set("admin", (ETC / "passwords/admin").read_text().strip())
    return client


class Box(Rig):
    """Set `pad` to the one that is plugged in."""

    def __init__(self, first_attempt=10):
        self.attempts = count(first_attempt)  # the same one twice would be a replay

    def __enter__(self):
        self.client = connect().__enter__()
        return self

    def __exit__(self, *_):
        self.client.__exit__()

    def configure_pad(self, **settings):
        if settings != tomllib.loads(CONFIG.read_text()).get("pad", {}):
            since = self.client.mark()
            lines = [f"{key} = {json.dumps(value)}\n" for key, value in settings.items()]
            rest = CONFIG.read_text().partition("\n[pad]\n")[0]
            CONFIG.write_text(f"{rest}\n[pad]\n{''.join(lines)}")
            run("systemctl restart paraph")
            self.client.wait("status", since, state="offline")
            wait_for(lambda: self.client.status["state"] != "offline", "the daemon")

    def wait_for_broker(self):
        """After its restart, which forgets the status until the daemon is back too."""
        self.__exit__()
        self.__enter__()
        self.client.wait("status")

    def begin_verify(self, customer, **fields):
        """Returns the request's id once the pad is waiting."""
        fields = {"customer": customer, "transaction": "t"} | fields
        request_id = self.client.send("verify", **fields)
        self.client.wait("progress", request_id=request_id, step="waiting")
        return request_id

    def wait_for_pad(self, pad, model=None):
        self.pad = pad
        self.client.wait_status("ready")
        assert self.client.status["pad"]["model"] == (model or pad.model)

    def assert_accepts(self, customer):
        answers = []
        for _ in range(TRIES):
            answers.append(self.verify(customer, SIGNER.sign(next(self.attempts))))
            if answers[-1]["outcome"] == "accepted":
                return
            print("signing again after", answers[-1]["reason"])
        raise AssertionError(answers)

    def assert_rejects_forgery(self, customer):
        for _ in range(TRIES):
            answer = self.verify(customer, SIGNER.forge(next(self.attempts)))
            if answer["reason"] != "samples_lost":
                break
        assert (answer["outcome"], answer["reason"]) == ("rejected", "mismatch")
