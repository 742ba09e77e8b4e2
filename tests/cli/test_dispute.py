import base64
import json
import shutil

import pytest
from msgspec.structs import replace

from paraph.daemon.config import EvidenceSettings
from paraph.daemon.machine.events import Captured
from paraph.daemon.wire.evidence import open_evidence, seal_evidence
from paraph.daemon.wire.keys import PrivateKey
from paraph.drivers.formats.picture import encode_png
from paraph.models.template import encode_signature
from tests.daemon.box import Box, genuine, stranger

KEY = PrivateKey.generate()
HOSTILE = "<script>alert(1)</script> $prompt 12,50 €"
SALE = {"transaction": "<b>17", "prompt": HOSTILE, "document": "0a" * 32, "image": True}


@pytest.fixture(scope="module")
def filed(tmp_path_factory):
    """What a till has filed from a box whose state is gone."""
    folder = tmp_path_factory.mktemp("box")
    box = Box(folder, evidence=EvidenceSettings(KEY.public), peers={"disputes": KEY.public})
    filed = {"enrol": box.enrol(), "capture": box.ask("capture", stranger(), **SALE)}
    box.send("verify", customer="alice", **SALE)
    box.from_pad(Captured(genuine(5), prompt_shown=True))
    filed["verify"] = box.answers[-1]
    filed["result"] = box.ask("result", target=filed["verify"]["request_id"])
    filed["export"] = box.ask("export", customer="alice", peer="disputes")
    shutil.rmtree(folder)
    return filed | {"key": str(box.keys.device.public)}


@pytest.fixture
def dispute(invoke, tmp_path, filed):
    def run(answer, *options, key=KEY, boxes=f"shop/till {filed['key']}"):
        saved = answer if isinstance(answer, bytes) else json.dumps(answer, indent=2).encode()
        (tmp_path / "answer.json").write_bytes(saved)
        (tmp_path / "key.pem").write_bytes(key.to_pem())
        report = tmp_path / "report.html"
        options += ("--key", tmp_path / "key.pem", "--from", boxes, "--output", report)
        result = invoke("dispute", tmp_path / "answer.json", *options)
        assert report.exists() == (result.code == 0)
        return report.read_text() if report.exists() else result.err

    return run


@pytest.mark.parametrize(
    ("op", "said"),
    [
        ("verify", ["accepted it", "The pad showed this text", "alice"]),
        ("result", ["accepted it"]),
        ("capture", ["did not compare", "The pad did not show it"]),
    ],
)
def test_the_report_tells_the_sale_and_keeps_text_as_text(dispute, filed, op, said):
    page = dispute(filed[op])
    for text in [*said, "15 January 2027, 08:00:00", "0a" * 32, "Speed:", "Pressure:"]:
        assert text in page
    assert "&lt;script&gt;alert(1)&lt;/script&gt; $prompt 12,50 €" in page
    assert "<script" not in page
    assert "<b>" not in page


def test_an_enrolment_is_told_as_one(dispute, filed):
    assert "as a reference" in dispute(filed["enrol"])


def test_a_bundle_adds_the_references_of_that_customer_only(dispute, filed, tmp_path):
    bundle = tmp_path / "alice.bundle"
    bundle.write_text(filed["export"]["bundle"] + "\n")
    assert "not the template of this sale" in dispute(filed["capture"], "--template", bundle)
    assert "Reference 5" in dispute(filed["verify"], "--template", bundle)


@pytest.mark.parametrize(
    ("part", "change"),
    [
        ("ink", {"pen_data": encode_signature(stranger())}),
        ("prompt", {"prompt": "Pay 1 €"}),
        ("document", {"document": "0b" * 32}),
    ],
)
def test_evidence_that_the_keys_holder_sealed_anew_is_refused(dispute, filed, part, change):
    evidence = replace(open_evidence(filed["verify"]["evidence"], KEY), **change)
    answer = filed["verify"] | {"evidence": seal_evidence(evidence, KEY.public)}
    assert f"the evidence's {part} is not" in dispute(answer)


def test_each_other_alteration_is_refused_by_name(dispute, filed):
    answer, other = filed["verify"], filed["capture"]
    evidence, proof = answer["evidence"], answer["proof"].split(".")
    for change, cause in [
        ({"evidence": other["evidence"]}, "another sale"),
        ({"evidence": evidence[:60] + evidence[60:][::-1]}, "evidence was altered"),
        ({"evidence": None}, "holds no evidence"),
        ({"image": base64.b64encode(encode_png(stranger())).decode()}, "image is not"),
        ({"outcome": "rejected"}, "outcome is not"),
        ({"proof": ".".join([proof[0], other["proof"].split(".")[1], proof[2]])}, "does not hold"),
        ({"outcome": 7}, "not an answer"),
    ]:
        assert cause in dispute(answer | change)
    assert "another key" in dispute(answer, key=PrivateKey.generate())
    assert "trusted key" in dispute(answer, boxes=str(KEY.public))
    assert "not pinned for shop/till" in dispute(answer, boxes=f"shop/other {filed['key']}")


def conversation(*messages, topic=""):
    return "".join(f"{topic}{json.dumps(each)}\r\n" for each in messages)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
@pytest.mark.parametrize("topic", ["", "paraph/v1/shop/till/response/verify "])
def test_the_answer_is_found_in_a_saved_conversation(dispute, filed, encoding, topic):
    others = [{"step": "waiting"}, filed["export"], {"seq": 4, "outcome": "accepted"}]
    text = conversation(*others, filed["verify"], filed["result"], *others, topic=topic)
    assert "accepted it" in dispute(text.encode(encoding))


def test_a_file_without_exactly_one_sale_is_refused_by_name(dispute, filed):
    for text, cause in [
        (conversation(filed["verify"], filed["capture"]), "2 answers with evidence"),
        (conversation({"step": "waiting"}), "holds no answer"),
        ("", "holds no answer"),
        (conversation({}, filed["verify"])[:-40], "line 2"),
        ("[" * 100_000, "not an answer"),
    ]:
        assert cause in dispute(text.encode())
