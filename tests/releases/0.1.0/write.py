"""Has release 0.1.0 write the files in this folder. README.md says how to run it.

It runs on that release's code and test rig, so its imports must not follow later renames.
"""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, closing
from enum import EnumType
from pathlib import Path
from typing import get_args

import paho.mqtt.client as mqtt
import typer

import paraph
from paraph.cli.main import _build_app
from paraph.daemon.asyncapi import describe
from paraph.daemon.wire.fleet import Claim, Fetch, Question
from paraph.daemon.wire.keys import PrivateKey
from paraph.daemon.wire.letters import open_letter
from paraph.drivers.profiles import PROFILES
from paraph.simulator.signers import Signer
from tests import rig
from tests.evaluation.corpus import write_corpus
from tests.rig import Mosquitto, Rig, Simulator, new_id, wait_for
from tests.rig.office import Office
from tests.rig.postgres import running_postgres

COMMIT = "1565184"
CHECKOUT = Path(paraph.__file__).parents[2]

# These sign quickly and steadily, so that any sound verifier tells them apart.
FIRST, SECOND, STRANGER = Signer(3047), Signer(3070), Signer(3028)
SIGNATURES = {
    "first-reference": FIRST.sign(0),
    "first-accepted": FIRST.sign(3),
    "first-accepted-offline": FIRST.sign(4),
    "first-unused": FIRST.sign(5),
    "second-unused": SECOND.sign(5),
    "stranger": STRANGER.sign(0),
}


def run(*arguments):
    result = rig.paraph(*arguments)
    assert result.returncode == 0, result.stderr
    return result.stdout


def save_json(path, value):
    path.write_text(json.dumps(value, indent=1) + "\n")


def save_lines(path, values):
    path.write_text("".join(json.dumps(value, separators=(",", ":")) + "\n" for value in values))


def save_state(state_dir, target):
    """Folds the write-ahead log into the database, because the log is many times its size."""
    for path in state_dir.glob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
    shutil.copytree(state_dir, target)


class Till(Rig):
    """Notes each request with its answer, so that a test can send it again."""

    def __init__(self, folder, **options):
        super().__init__(folder, **options)
        self.exchanges = []

    def request(self, op, signatures=(), expect="done", **fields):
        fields = {"request_id": new_id(), **fields}
        answer = self.sign(op, signatures, **fields)
        assert (answer["reason"] or answer["outcome"]) == expect, answer
        self.exchanges.append({"op": op, "request": fields, "answer": answer})
        return answer

    def learn(self, customer, signer=FIRST, op="enrol"):
        self.request(op, map(signer.sign, range(3)), customer=customer, references=3)

    def judge(self, customer, signature, expect):
        signatures = [SIGNATURES[signature]]
        return self.request("verify", signatures, expect, customer=customer, transaction="sale")

    def begin(self, customer):
        request = {"request_id": new_id(), "customer": customer, "transaction": "sale"}
        self.client.send("verify", **request)
        self.client.wait("progress", request_id=request["request_id"], step="waiting")
        return request

    def stored(self, query):
        with closing(sqlite3.connect(self.daemon.state_dir / "paraph.db")) as store:
            return store.execute(query).fetchone()[0]

    def await_measurements(self):
        wait_for(lambda: not self.stored("SELECT count(*) FROM signatures WHERE NOT measured"))

    def key(self):
        return json.loads(run("keys", "show", "--json", "--config", self.daemon.config))


def add_customers(till):
    """Gives the id of the request that accepted `plain`."""
    till.learn("erased")
    till.judge("erased", "first-accepted", expect="accepted")
    for customer, rejections in (("rejected-five-times", 5), ("rejected-four-times", 4)):
        till.learn(customer)
        for _ in range(rejections):
            till.judge(customer, "stranger", expect="mismatch")
    till.learn("locked-by-admin")
    till.request("lock", customer="locked-by-admin")
    till.learn("plain", SECOND)
    till.learn("plain", FIRST, op="replace")
    till.request("lock", customer="plain")
    till.request("unlock", customer="plain")
    return till.judge("plain", "first-accepted", expect="accepted")["request_id"]


def write_files(out, work):
    (out / "signatures").mkdir()
    for name, signature in SIGNATURES.items():
        paraph.write(out / f"signatures/{name}.csv", signature)
    files = out / "files"
    files.mkdir()
    reference = SIGNATURES["first-reference"]
    paraph.write(files / "first-reference.iso", reference)
    paraph.write(files / "first-reference.json", reference)
    paraph.save_template(files / "first.template", paraph.enrol(map(FIRST.sign, range(3))))

    cohort = files / "small.cohort"
    run("cohort", "--signers", 3, "--output", cohort)
    manifest = write_corpus(work, range(20, 28), genuine=7, forgeries=2)
    run("calibrate", manifest, "--cohort", cohort, "--output", files / "calibration.json")

    with Simulator(work) as pad:
        command = [*rig.processes.PARAPH, "record", files / "first-unused.recording"]
        command += ["--pad", pad.model, "--path", pad.link, "--seconds", "4"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as recorder:
            assert recorder.stderr.readline().startswith("recording")
            pad.play(SIGNATURES["first-unused"])
            recorder.communicate()
        assert recorder.returncode == 0


def write_standalone(out, work):
    out.mkdir()
    peer, recovery = (run("keys", "new", out / f"{n}.pem").split()[0] for n in ("peer", "recovery"))
    settings = {"peers.peer": peer, "retention.signatures_days": 30}
    with Till(work, settings=settings) as till:
        accepted = add_customers(till)
        till.await_measurements()
        till.request("erase", customer="erased")
        for name, fields in {
            "locked-by-admin": {"customer": "locked-by-admin"},
            "signature": {"customer": "plain", "target": accepted},
        }.items():
            answer = till.client.ask("export", peer="peer", **fields)
            (out / f"{name}.bundle").write_text(answer["bundle"] + "\n")
        backup = out / "till.backup"
        run("backup", backup, f"--recovery-key={recovery}", "--config", till.daemon.config)

        since = till.client.mark()
        till.client.wait("event/admin", since, seq=till.client.ask("events", seq=1)["last_seq"])
        save_lines(out / "events.jsonl", till.client.bodies("event/", since))
        save_lines(out / "exchanges.jsonl", till.exchanges)
        running = till.begin("plain")
        till.daemon.kill()
        save_state(till.daemon.state_dir, out / "till")
        facts = {"written_unix": int(time.time()), "key": till.key(), "peer_key": peer}
        save_json(out / "facts.json", facts | {"accepted": accepted, "running": running})


class Relay:
    """Joins two brokers. While `holding`, tills get go-aheads but can deliver nothing."""

    def __init__(self, shop, centre, office_key):
        self.holding, self._key = False, office_key
        self._clients = [mqtt.Client(mqtt.CallbackAPIVersion.VERSION2) for _ in range(2)]
        up, down = self._clients
        up.on_message = lambda _, __, m: self._passes(m) and down.publish(m.topic, m.payload, 1)
        down.on_message = lambda _, __, m: up.publish(m.topic, m.payload, 1)
        for client, broker, topics in (
            (up, shop, ["office/ask", "event/+"]),
            (down, centre, ["office/reply"]),
        ):
            client.connect("127.0.0.1", broker.port)
            client.subscribe([(f"paraph/v1/+/+/{topic}", 1) for topic in topics])
            client.loop_start()

    def close(self):
        for client in self._clients:
            client.disconnect()
            client.loop_stop()

    def _passes(self, message):
        if self.holding and message.topic.endswith("office/ask"):
            letter = open_letter(message.topic, message.payload, Question, self._key)
            return isinstance(letter.body, Claim | Fetch)
        return not self.holding


def write_chain(out, work):
    out.mkdir()
    work.mkdir()
    with ExitStack() as stack:
        shop, centre = (stack.enter_context(Mosquitto(work)) for _ in range(2))
        office = stack.enter_context(Office(work / "office", {"mqtt.port": centre.port}))
        office_key = PrivateKey.from_pem((work / "office/state/office.pem").read_bytes())
        relay = stack.enter_context(closing(Relay(shop, centre, office_key)))
        settings = {"office.public_key": str(office_key.public), "office.sync_interval_s": 1}

        def join(device, *options):
            till = Till(work / device, broker=shop, device=device, settings=settings)
            fingerprint = stack.enter_context(till).key()["kid"]
            wait_for(lambda: fingerprint in office.command("devices"))
            if device != "pending":
                office.command("approve", fingerprint, *options)
                wait_for(lambda: till.stored("SELECT heard_unix_s FROM store"))
            return till

        def await_delivery(till):
            till.await_measurements()
            wait_for(lambda: till.stored("SELECT signed = seq FROM store"))
            wait_for(lambda: not till.stored("SELECT count(*) FROM outbox"))

        join("pending").daemon.stop()
        revoked = join("revoked")
        revoked.daemon.stop()
        office.command("revoke", revoked.key()["kid"])

        ahead, behind = join("ahead", "--may-change"), join("behind")
        add_customers(ahead)
        for customer in ("unsent-replace", "unsent-erase", "unsent-lock"):
            ahead.learn(customer)
        await_delivery(ahead)
        for customer in ("erased", "unsent-replace"):
            behind.judge(customer, "first-accepted-offline", expect="accepted")
        await_delivery(behind)
        behind.daemon.stop()
        ahead.request("erase", customer="erased")
        wait_for(lambda: any(each["receipts"] for each in office.objects("erasures")))
        await_delivery(ahead)

        relay.holding = True
        ahead.learn("unsent-enrol", SECOND)
        ahead.learn("unsent-replace", SECOND, op="replace")
        ahead.request("erase", customer="unsent-erase")
        ahead.request("lock", customer="unsent-lock")
        ahead.await_measurements()

        # Without its broker, the till decides from its cache and can publish nothing.
        offline = ahead.begin("plain")
        shop.kill()
        ahead.pad.play(SIGNATURES["first-accepted-offline"])
        wait_for(lambda: ahead.stored("SELECT count(*) FROM outbox") == 5)
        ahead.await_measurements()
        assert ahead.stored("SELECT signed < sent AND sent < seq FROM store")
        ahead.daemon.stop()
        office.stop()

        save_lines(out / "exchanges.jsonl", ahead.exchanges)
        (out / "events.jsonl").write_text(office.command("export"))
        facts = {"written_unix": int(time.time()), "office_key": str(office_key.public)}
        facts |= {"offline": offline, "last_seq": ahead.stored("SELECT seq FROM store")}
        facts |= {"devices": office.objects("devices")}
        save_json(out / "facts.json", facts)
        for name in ("ahead", "behind", "office"):
            save_state(work / name / "state", out / name)


def write_postgresql_schema(path, work):
    """The tests fill it with the rows of the SQLite file, which saves keeping them twice."""
    with running_postgres() as server:
        url = server.new_database()
        Office(work, {"database": url}).command("key")
        dump = subprocess.check_output(["pg_dump", "--schema-only", "--no-owner", url], text=True)
    noise = ("--", "\\", "SET ", "SELECT pg_catalog.set_config")
    lines = [line for line in dump.splitlines() if line and not line.startswith(noise)]
    path.write_text("\n".join(lines) + "\n")


def commands(command, words=()):
    """Gives each command's options, and the fixed values that they or its arguments take."""
    names = [name for each in command.params for name in (*each.opts, *each.secondary_opts)]
    kinds = [each.type_descriptor.annotation for each in command.params]
    kinds += [member for kind in kinds for member in get_args(kind)]
    values = [value for kind in kinds if isinstance(kind, EnumType) for value in kind]
    values += [kind for kind in kinds if isinstance(kind, str)]
    found = {" ".join(words): " ".join([name for name in names if name[0] == "-"] + values)}
    for name, child in getattr(command, "commands", {}).items():
        found |= commands(child, (*words, name))
    return found


def write_interface(out):
    def page(name):
        return (CHECKOUT / f"docs/{name}.md").read_text()

    def quoted(text):
        return re.findall(r"`(\w+)`", text)

    def examples(language, pages):
        return {n: re.findall(rf"```{language}\n(.*?)```", page(n), re.DOTALL) for n in pages}

    table = page("mqtt").partition("| Operation |")[2].partition("\n\n")[0]
    rows = [row.split("|")[1:4] for row in table.splitlines()[2:]]
    advice = re.findall(r"^\| `(\w+)` \| `(retry|fallback|refer)` \|", page("mqtt"), re.MULTILINE)
    manual = {
        "commands": commands(typer.main.get_command(_build_app())),
        "operations": {
            quoted(op)[0]: {"needs": quoted(needs), "may_have": quoted(may_have)}
            for op, needs, may_have in rows
        },
        "reasons": dict(advice),
        "pads": list(PROFILES),
        "python": examples("python", ["python", "simulator", "integrating", "stability"]),
    }
    out.mkdir()
    save_json(out / "manual.json", manual)
    save_lines(out / "asyncapi.json", [describe()])


def main():
    head = subprocess.check_output(["git", "-C", CHECKOUT, "rev-parse", "HEAD"], text=True)
    if not head.startswith(COMMIT):
        sys.exit(f"{CHECKOUT} is not at commit {COMMIT}: see README.md")
    out = Path(sys.argv[1]).absolute()
    out.mkdir()
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        write_interface(out / "interface")
        write_files(out, work)
        write_standalone(out / "standalone", work / "standalone")
        write_chain(out / "chain", work / "chain")
        write_postgresql_schema(out / "chain/postgresql.sql", work / "postgresql")


if __name__ == "__main__":
    main()
