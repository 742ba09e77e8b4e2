"""The client keeps to the limits that real brokers announce."""

import os
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from paraph.cli.demo.broker import embedded_broker
from paraph.daemon.publisher import DENIED_PAUSE_S, Publisher
from paraph.daemon.wire.client import (
    BlockingClient,
    Client,
    Connected,
    Delivered,
    Disconnected,
    Message,
    MqttSettings,
    Oversize,
)
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import ParaphError
from tests.daemon.box import Box
from tests.end_to_end.conftest import with_alice
from tests.rig import Mosquitto, Rig, new_id, wait_for
from tests.rig.brokers import PUBLISH, SUBSCRIBE, RabbitMq, Relay

LIMIT_BYTES = 32768
IN_FLIGHT = 3
LIMITS = f"allow_anonymous true\nmax_packet_size {LIMIT_BYTES}\nmax_inflight_messages {IN_FLIGHT}"


@pytest.fixture(scope="module")
def mosquitto(tmp_path_factory):
    with Mosquitto(tmp_path_factory.mktemp("mosquitto"), LIMITS) as broker:
        yield broker


@pytest.fixture(scope="module")
def rabbitmq(tmp_path_factory):
    if not (program := os.environ.get("PARAPH_RABBITMQ")):
        pytest.skip("needs RabbitMQ: set PARAPH_RABBITMQ (docs/development.md)")
    with RabbitMq(tmp_path_factory.mktemp("rabbitmq"), program, LIMIT_BYTES) as broker:
        yield broker


@pytest.fixture(params=["mosquitto", "rabbitmq"])
def broker(request):
    return request.getfixturevalue(request.param)


class Recorded(Client):
    """Keeps every event. It hears its own messages on the topic `t`."""

    def __init__(self, port, subscriptions=("t",), version="5"):
        self.events = []
        settings = MqttSettings(port=port, version=version)
        super().__init__(settings, new_id(), subscriptions, self.events.append)

    def got(self, kind, at_least=0):
        def found():
            return [event for event in self.events if isinstance(event, kind)]

        wait_for(lambda: len(found()) >= at_least, f"{at_least} of {kind.__name__}")
        return found()


@contextmanager
def running(client):
    client.start()
    try:
        yield client
    finally:
        client.stop()


@pytest.mark.parametrize(("correlation", "header_bytes"), [(None, 10), (b"12345", 18)])
def test_the_largest_packet_is_sent_and_one_byte_more_is_not(broker, correlation, header_bytes):
    fitting, over = (
        Message("t", bytes(LIMIT_BYTES - header_bytes + more), correlation=correlation)
        for more in (0, 1)
    )
    with running(Recorded(broker.port)) as client:
        client.got(Connected, 1)
        refused, sent = client.publish(over), client.publish(fitting)
        assert client.got(Delivered, 2) == [
            Delivered(refused, denied=False, oversize=Oversize(LIMIT_BYTES + 1, LIMIT_BYTES)),
            Delivered(sent, denied=False),
        ]
        assert client.got(Message, 1) == [fitting]
        assert not client.got(Disconnected)


def test_what_was_queued_offline_goes_in_order_without_the_large_one(broker):
    client = Recorded(broker.port)
    small = [Message("t", bytes([n])) for n in range(60)]
    mids = [client.publish(each) for each in (Message("t", bytes(LIMIT_BYTES)), *small)]
    with running(client):
        assert client.got(Message, len(small)) == small
        deliveries = client.got(Delivered, len(mids))
        assert sorted(each.mid for each in deliveries) == mids
        assert [each.mid for each in deliveries if each.oversize] == mids[:1]
        assert not client.got(Disconnected)


def test_what_is_sent_again_keeps_to_the_limits_of_the_new_connection(tmp_path, mosquitto):
    messages = [Message("t", bytes(LIMIT_BYTES)), *(Message("t", bytes([n])) for n in range(14))]
    with (
        Mosquitto(tmp_path) as generous,
        Relay(generous.port) as relay,
        running(Recorded(relay.port)) as client,
    ):
        relay.acknowledging = False
        mids = [client.publish(message) for message in messages]
        client.got(Message, len(messages))

        relay.broker_port = mosquitto.port
        relay.cut()
        # The echoes come after all that the client sent upon connecting.
        client.got(Message, len(messages) + IN_FLIGHT)
        assert [body[-1] for body in relay.sent(PUBLISH)] == list(range(IN_FLIGHT))

        relay.acknowledging = True
        relay.cut()
        deliveries = client.got(Delivered, len(mids))
        assert [each.mid for each in deliveries] == mids
        assert [each.mid for each in deliveries if each.oversize] == mids[:1]
        assert len(relay.connections) == 3


def check_many_filters(port, version):
    topics = [f"filter/{n}" for n in range(19)]
    with Relay(port) as relay, running(Recorded(relay.port, topics, version)) as client:
        client.got(Connected, 1)
        for topic in topics:
            client.publish(Message(topic, b"1"))
        assert {message.topic for message in client.got(Message, len(topics))} == set(topics)
        assert [body.count(b"filter/") for body in relay.sent(SUBSCRIBE)] == [8, 8, 3]
        assert len(client.got(Connected)) == 1


@pytest.mark.parametrize("version", ["5", "3.1.1"])
def test_many_filters_go_eight_to_a_packet(broker, version):
    check_many_filters(broker.port, version)


def test_many_filters_on_the_demos_broker():
    pytest.importorskip("amqtt", reason="needs the extra `demo`")
    with embedded_broker() as settings:
        check_many_filters(settings.port, settings.version)


def test_the_last_message_follows_all_that_waited(mosquitto):
    with running(Recorded(mosquitto.port)) as listener:
        listener.got(Connected, 1)
        client = Recorded(mosquitto.port, subscriptions=())
        client.start()
        client.got(Connected, 1)
        for _ in range(3 * IN_FLIGHT):
            client.publish(Message("t", b"earlier"))
        client.stop(Message("t", b"last"))
        assert listener.got(Message, 3 * IN_FLIGHT + 1)[-1].payload == b"last"


def test_a_command_is_told_that_its_request_is_too_large(mosquitto):
    with running(BlockingClient(MqttSettings(port=mosquitto.port), "test", [])) as client:
        client.publish(Message("t", bytes(LIMIT_BYTES)))
        with pytest.raises(ParaphError, match=f"broker's limit of {LIMIT_BYTES}") as raised:
            list(client.listen(60))
    assert raised.value.code == "too_large"


def set_packet_limit(rig, limit_bytes):
    """Restart the broker with another limit, and wait until the daemon is back."""
    rig.broker.stop()
    wait_for(lambda: not rig.client.subscribed.is_set(), "the end of the connection")
    since = rig.client.mark()
    settings = rig.broker.config.read_text().partition("max_packet_size")[0]
    rig.broker.config.write_text(f"{settings}max_packet_size {limit_bytes}\n")
    rig.broker.start()
    rig.client.wait("status", since, state="ready")


def test_an_answer_over_the_limit_is_an_error_until_the_limit_is_raised(tmp_path):
    peers = {"peers.other": str(PrivateKey.generate().public)}
    export = {"request_id": new_id(), "customer": "alice", "peer": "other"}
    with Rig(with_alice(tmp_path), settings=peers) as rig:
        set_packet_limit(rig, 4096)
        answer = rig.client.ask("export", **export)
        assert (answer["outcome"], answer["reason"]) == ("failed", "too_large")
        assert "the broker's limit of 4096" in answer["message"]
        assert rig.client.ask("lock", customer="alice")["outcome"] == "done"

        set_packet_limit(rig, 1 << 20)
        assert len(rig.client.ask("export", **export)["bundle"]) > 4096


def test_an_event_over_the_limit_waits_and_leaves_no_gap(tmp_path):
    box = Box(tmp_path)
    box.enrol()
    box.ask("lock", customer="alice")
    sent = []
    client = SimpleNamespace(publish=lambda message: sent.append(message) or len(sent))
    publisher = Publisher(client, box.config.topics, box.store)
    publisher.set_connected(True)
    publisher.send_events()
    first_round = list(sent)
    publisher.delivered(Delivered(1, denied=False, oversize=Oversize(600, 500)))
    for mid in range(2, len(sent) + 1):
        publisher.delivered(Delivered(mid, denied=False))
    publisher.send_events()
    assert (publisher.sent_seq, sent) == (0, first_round)

    box.clock.advance(DENIED_PAUSE_S)
    publisher.send_events()
    assert sent == 2 * first_round
    assert len(first_round) > 1
