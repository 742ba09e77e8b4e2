import jwt

from paraph.evaluation.manifest import by_writer, read_manifest
from tests.rig import Mosquitto, Rig, Simulator


def test_mcyt_signatures_go_from_a_pad_to_a_decision(data, tmp_path):
    writers = by_writer(read_manifest(data / "mcyt/manifest.csv"))[:10]
    writer = min(writers, key=lambda each: each.genuine[0].read().duration_s)  # it is real time
    genuine = iter(entry.path for entry in writer.genuine)
    with Mosquitto(tmp_path) as broker:
        rig = Rig(tmp_path, broker=broker)
        rig.pad = Simulator(tmp_path, "wacom-v", "--format", writer.genuine[0].format)
        with rig:
            enrolment = rig.sign("enrol", genuine, customer="c-1")
            accepted = rig.verify("c-1", next(genuine), finish=False)
            rejected = rig.verify("c-1", writer.forgeries[0].path)
            answers = (enrolment, accepted, rejected)
            stable = [
                rig.client.wait("event/stability", request_id=each["request_id"])
                for each in answers
            ]
            key = jwt.PyJWK(rig.client.status["public_key"])

    outcomes = [jwt.decode(answer["proof"], key, ["EdDSA"])["outcome"] for answer in answers]
    assert outcomes == ["done", "accepted", "rejected"]
    assert min(stable[0]["global"], stable[1]["global"]) > stable[2]["global"]
    assert all(len(event["local"]) == event["strokes"] > 0 for event in stable)
    assert [event["seq"] for event in rig.client.bodies("event/")] == [1, 2, 3, 4, 5, 6]
