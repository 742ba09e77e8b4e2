"""The daemon as a process, while what it depends on comes and goes."""

import os
import resource
import signal
import socket

from paraph.daemon.wire.chain import check_event, decode_event
from paraph.daemon.wire.keys import PublicKey
from tests.daemon.box import ending, genuine
from tests.end_to_end.conftest import with_alice
from tests.rig import Daemon, Mosquitto, PlainClient, Rig, Simulator, wait_for

ASK = {"customer": "alice", "transaction": "t"}


def start_verifying(client):
    request_id = client.send("verify", **ASK)
    client.wait("progress", request_id=request_id, step="waiting")
    return request_id


def test_kill_9_loses_no_customer_answer_or_event(rig):
    client = rig.client
    client.wait("event/stability", op="enrol")
    answer = rig.verify("alice", genuine(5))
    rig.daemon.kill()
    rig.restart()
    assert client.ask("verify", request_id=answer["request_id"], **ASK) == answer
    assert client.wait("event/stability", request_id=answer["request_id"])["global"] > 0

    cut_off = start_verifying(client)
    rig.restart()
    assert client.wait("response/verify", request_id=cut_off)["reason"] == "interrupted"
    assert (answer["outcome"], rig.verify("alice", genuine(6))["outcome"]) == ("accepted",) * 2

    client.wait("event/stability", seq=7)
    key, links = PublicKey.parse(client.status["public_key"]["x"]), {}
    for event in (decode_event(got.payload) for topic, _, got in client.heard if "event/" in topic):
        check_event(event, {key.key_id: key})
        assert links.setdefault(event.link.seq, event.link) == event.link
    assert all(links[seq].follows(links[seq - 1]) for seq in range(min(links) + 1, 8))


def test_it_starts_without_pad_or_broker_and_recovers(tmp_path):
    broker, pad = Mosquitto(tmp_path), Simulator(tmp_path)
    with Daemon(with_alice(tmp_path), broker.port, pad) as daemon:
        wait_for(lambda: "broker: " in daemon.log.read_text())
        with broker, PlainClient(broker.port, daemon.prefix) as client:
            client.wait_status("unavailable", reason="pad_absent")
            assert ending(client.ask("verify", **ASK)) == ("no_decision", "pad_unavailable")
            with pad:
                client.wait_status("ready")
                request_id = start_verifying(client)
                client.wait_status("busy")
                pad.tell(":unplug")
                assert client.wait("response/verify", request_id=request_id)["reason"] == "pad_lost"
                pad.tell(":plug")
                client.wait_status("ready")


def test_a_decision_made_in_a_broker_outage_is_not_lost(rig):
    request_id = start_verifying(rig.client)
    rig.broker.kill()
    rig.pad.play(genuine(5))
    wait_for(lambda: f"{request_id}: accepted" in rig.daemon.log.read_text())
    rig.daemon.process.send_signal(signal.SIGSTOP)  # until our client is listening again
    rig.broker.start()
    assert rig.client.subscribed.wait(90)
    since = rig.client.mark()
    rig.daemon.process.send_signal(signal.SIGCONT)
    assert rig.client.wait("response/verify", request_id=request_id)["outcome"] == "accepted"
    assert rig.client.wait("event/decision", request_id=request_id)["outcome"] == "accepted"
    rig.client.wait("status", since, state="ready")


def test_a_stop_answers_the_running_request_and_says_offline(rig):
    request_id = start_verifying(rig.client)
    assert rig.daemon.stop() == 0
    rig.client.wait_status("offline", reason="stopped")
    assert rig.client.wait("response/verify", request_id=request_id)["reason"] == "interrupted"
    assert "alice" not in rig.daemon.log.read_text()


def test_a_disk_that_takes_no_writes_is_a_status_until_it_does(rig):
    rig.client.wait("event/stability", op="enrol")
    request_id, pid = start_verifying(rig.client), rig.daemon.process.pid
    usual = resource.prlimit(pid, resource.RLIMIT_FSIZE)
    resource.prlimit(pid, resource.RLIMIT_FSIZE, (0, usual[1]))
    rig.pad.play(genuine(5))
    answer = rig.client.wait("response/verify", request_id=request_id)
    assert ending(answer) == ("no_decision", "interrupted")
    rig.client.wait_status("unavailable", reason="store_unavailable")
    assert ending(rig.client.ask("verify", **ASK)) == ("no_decision", "store_unavailable")

    resource.prlimit(pid, resource.RLIMIT_FSIZE, usual)
    rig.client.wait_status("ready")
    assert rig.client.wait("event/decision", request_id=request_id)["reason"] == "interrupted"
    assert rig.client.ask("verify", request_id=request_id, **ASK) == answer


def test_a_damaged_store_is_a_status(rig):
    rig.daemon.stop()
    os.truncate(rig.daemon.state_dir / "paraph.db", 0)
    rig.daemon.start()
    assert "backup" in rig.client.wait_status("unavailable", reason="store_damaged")["message"]
    assert ending(rig.client.ask("verify", **ASK)) == ("no_decision", "store_damaged")


def test_systemd_hears_ready_the_watchdog_and_stopping(tmp_path):
    address = f"paraph-test-{os.getpid()}"
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as supervisor:
        supervisor.bind(f"\0{address}")
        supervisor.settimeout(90)
        heard = iter(lambda: supervisor.recv(999).decode().split(), None)
        with Rig(tmp_path, env={"NOTIFY_SOCKET": f"@{address}"}):
            assert next(heard) == ["READY=1"]
            assert ["WATCHDOG=1", "STATUS=ready"] in heard
        assert ["STOPPING=1"] in heard
