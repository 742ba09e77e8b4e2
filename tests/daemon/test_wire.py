import json
import subprocess
import sys

import jwt
import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from paraph.daemon.wire.answers import Claims, Outcome, check_proof, sign_proof
from paraph.daemon.wire.bundle import BundleContent, open_bundle, seal_bundle
from paraph.daemon.wire.chain import Link, SignedEvent, check_event, decode_event, sign_event
from paraph.daemon.wire.events import StabilityEvent
from paraph.daemon.wire.keys import PrivateKey, PublicKey
from paraph.daemon.wire.operations import Op, Request
from paraph.daemon.wire.requests import Call, Malformed, parse_request
from paraph.errors import InputError

ID = "3f0c9a52-7d1e-4b8a-9c55-0e2f6a1b7c3d"
BOX, OTHER, THIRD = (PrivateKey.generate() for _ in range(3))
TRUSTED = {BOX.public.key_id: BOX.public}
CLAIMS = Claims(Op.VERIFY, "shop", "till", ID, "alice", "t", None, None, Outcome.REJECTED, None)


def verify_with(**fields):
    return json.dumps({"request_id": ID, "customer": "a", "transaction": "t"} | fields).encode()


def code_of(function, *arguments):
    with pytest.raises(InputError) as raised:
        function(*arguments)
    return raised.value.code


@pytest.mark.parametrize(
    ("payload", "named"),
    [
        (verify_with()[:-1], "truncated"),
        (verify_with(timeout_s=float("nan")), "malformed"),
        (verify_with(timeout_s=0), "timeout_s"),
        (verify_with(timeout_s=True), "timeout_s"),
        (verify_with(customer=7), "customer"),
        (verify_with(customer=""), "customer"),
        (verify_with(customer="a\n"), "control characters"),
        (verify_with(transaction=None), "needs transaction"),
        (verify_with(polcy="strict"), "polcy"),
        (verify_with(policy="lax"), "policy"),
        (verify_with(target="7"), "a UUID"),
        (verify_with(expires_at="2030-01-01T00:00:00"), "timezone"),
        (verify_with(customer="x" * 5000), "limit of 4096"),
    ],
)
def test_a_bad_request_is_refused_by_id_and_cause(payload, named):
    refusal = parse_request("verify", payload)
    assert (refusal.request_id, named in refusal.message) == (ID, True), refusal.message


@pytest.mark.parametrize("spelling", [ID, ID.upper(), ID.replace("-", "")])
def test_a_uuid_is_one_request_however_it_is_spelt(spelling):
    call = parse_request("verify", b"\xef\xbb\xbf" + verify_with(request_id=spelling, policy=None))
    assert (call.key, call.request.request_id) == (ID.replace("-", ""), spelling)


@pytest.mark.parametrize(
    "expiry", [100, 100.0, "1970-01-01T00:01:40Z", "1970-01-01T01:01:40+01:00"]
)
def test_expiry_is_a_unix_or_an_rfc_3339_time(expiry):
    call = parse_request("verify", verify_with(expires_at=expiry))
    assert (call.expired(99), call.expired(101)) == (False, True)


VALUES = st.recursive(st.none() | st.integers() | st.floats() | st.text(), st.lists, max_leaves=3)
NEAR_MISSES = st.dictionaries(st.sampled_from(Request.__struct_fields__), VALUES, max_size=2)


@given(st.sampled_from(Op), st.binary() | NEAR_MISSES.map(lambda fields: verify_with(**fields)))
def test_any_bytes_are_a_call_or_a_refusal(op, payload):
    parsed = parse_request(op, payload)
    assert isinstance(parsed, Call | Malformed)
    assert isinstance(parsed, Call) or len(parsed.message.encode()) < 1000


def test_deep_nesting_is_refused():
    assert parse_request("import", b'{"bundle":' + b"[" * 10**6).reason == "invalid"


def test_the_key_id_is_the_thumbprint_of_rfc_8037():
    key = PublicKey.parse("11qYAYKxCrfVS_7TyWQHOg7hcvPapiMlrwIaaPcHURo")
    assert key.key_id == "kPrK_qmxVWaYVA9wwBF6Iuo3vVzz7TxHCTwXBygrS4k"


def test_a_proof_is_an_ordinary_jwt_under_the_published_key():
    claims = jwt.decode(sign_proof(CLAIMS, BOX), jwt.PyJWK(BOX.public.jwk), ["EdDSA"])
    assert (claims["outcome"], claims["customer"]) == ("rejected", "alice")


def test_only_an_untouched_proof_by_a_trusted_key_holds():
    proof, wish = sign_proof(CLAIMS, BOX), sign_proof(replace(CLAIMS, outcome="accepted"), OTHER)
    assert check_proof(proof, [OTHER.public, BOX.public]) == CLAIMS
    header, _, signature = proof.split(".")
    claims = jwt.decode(proof, options={"verify_signature": False})
    untyped = jwt.encode(claims, BOX.ed25519, "EdDSA", {"kid": BOX.public.key_id})
    for bad in (wish, f"{header}.{wish.split('.')[1]}.{signature}", untyped, "", signature):
        assert code_of(check_proof, bad, [BOX.public]) == "bad_proof"


def event(seq=1, previous=""):
    link = Link("stability", "shop", "till", "e", seq, "2030-01-01T00:00:00Z", False, previous)
    return sign_event(
        link, StabilityEvent(ID, "Zoë", "verify", None, 1.0, (0.5, 1e-7), 2, 30.0), BOX
    )


def test_an_event_survives_a_tool_that_rewrites_its_json():
    fields = json.loads(event().encode()) | {"global": 1, "snr_db": 30, "strokes": 2.0}
    rewritten = decode_event(json.dumps(fields, sort_keys=True, indent=2).encode())
    check_event(rewritten, TRUSTED)
    assert rewritten.body["customer"] == "Zoë"


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"global": 0.9}, "altered"),
        ({"extra": 1}, "altered"),
        ({"blanked": True}, "altered"),
        ({"seq": 2}, "bad_signature"),
        ({"device": "other"}, "bad_signature"),
        ({"signature": "é"}, "bad_signature"),
        ({"key_id": OTHER.public.key_id}, "unknown_key"),
    ],
)
def test_a_changed_event_is_found_out(change, code):
    changed = decode_event(json.dumps(json.loads(event().encode()) | change).encode())
    assert code_of(check_event, changed, TRUSTED) == code


def test_blanking_keeps_the_chain():
    first = event()
    blanked = decode_event(SignedEvent(first.link, None).encode())
    check_event(blanked, TRUSTED)
    assert blanked.body is None
    assert event(2, first.link.hash).link.follows(blanked.link)
    assert not event(2, event().link.hash).link.follows(blanked.link)


def test_a_bundle_opens_only_for_its_recipient_and_from_a_pinned_sender():
    content = BundleContent("template", "alice", b"pen data")
    bundle = seal_bundle(content, BOX, OTHER.public)
    assert open_bundle(bundle, OTHER, [BOX.public]) == content
    assert code_of(open_bundle, bundle, THIRD, [BOX.public]) == "bad_bundle"
    assert code_of(open_bundle, bundle[:-9], OTHER, [BOX.public]) == "bad_bundle"
    assert code_of(open_bundle, bundle, OTHER, [THIRD.public]) == "unknown_peer"


def test_clients_load_no_numerical_library():
    modules = ["cli.request", "daemon.config", "daemon.wire.till", "daemon.wire.chain"]
    modules += ["daemon.wire.bundle", "daemon.wire.answers", "files"]
    script = "".join(f"import paraph.{name}\n" for name in modules)
    script += "import sys; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
