import contextlib
import csv
import io
import json
from dataclasses import replace
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.daemon.clock import rfc3339
from paraph.daemon.config import VerifierSettings
from paraph.daemon.maintenance.tune.reading import CSV_COLUMNS, read_events
from paraph.errors import InputError
from paraph.models.calibration import default_calibration
from paraph.office.export import ExportFormat, export
from tests.daemon.box import genuine, stranger
from tests.office.conftest import database_url, fleet, postgres  # noqa: F401

CALIBRATION = default_calibration()
FIT = CALIBRATION.fit_for("fused", CALIBRATION.cohort, frozenset(["pressure"]))
GOOD, BAD, AT_2 = 99.0, -99.0, FIT.threshold_at(2)
SEQ = count(1)


def decision(customer, transaction, score, at_s=0, **fields):
    link = dict.fromkeys(["previous", "digest", "epoch"], "e") | {"clock_synced": True}
    link |= {"type": "decision", "site": "north", "device": "till", "seq": next(SEQ)}
    body = {"customer": customer, "transaction": transaction, "score": score, "pad": "stu"}
    body |= {"signers": 1, "channels": ["pressure"], "false_accept_percent": 2}
    body["versions"] = {"engine": "fused", "calibration": CALIBRATION.version}
    return link | {"time": rfc3339(1.8e9 + at_s)} | body | fields


@pytest.fixture
def tune(invoke, tmp_path):
    def tune(*lines, options=("--json",)):
        text = (line if isinstance(line, str) else json.dumps(line) for line in lines)
        (tmp_path / "events").write_text("\n".join(text))
        result = invoke("tune", tmp_path / "events", *options)
        return result.objects[0] if "--json" in options else result

    return tune


def test_a_sale_passes_by_any_try_and_a_customer_is_struck_by_any_sale(tune):
    found = tune(
        decision("ann", "1", BAD),
        decision("bob", "2", GOOD),
        decision("ann", "1", GOOD, 20),
        decision("bob", "2", BAD, 86_400),  # The till has used the receipt number again.
        decision("cy", "3", AT_2, site="south", pad="topaz"),
    )
    total, (north, south) = found["total"], found["shops"]
    assert (total["sales"], total["customers"], found["sales_with_retry"]) == (4, 3, 1)
    assert total["first_tries_percent"] == [75] * 4 + [50] * 3
    assert total["sales_percent"] == [50] * 4 + [25] * 3
    assert north["customers_percent"] == [50] * 7
    assert south["sales_percent"] == found["pads"][1]["sales_percent"] == [100] * 4 + [0] * 3


def test_signers_share_the_point_and_a_replay_never_passes(tune):
    assert tune(decision("a", "1", AT_2, signers=5))["total"]["sales_percent"] == [100] * 6 + [0]
    replayed = tune(decision("a", "1", GOOD, verdict_reason="replay"))
    assert replayed["total"]["sales_percent"] == [100] * 7


def test_each_event_counts_once_and_the_rest_is_accounted_for(tune):
    event, erased = decision("a", "1", GOOD), decision("b", "2", BAD)
    topic = "paraph/v1/north/till/event/decision"
    found = tune(
        event,
        f"{topic} {json.dumps(event)}",
        {"topic": topic, "payload": json.dumps(event)},
        'paraph/v1/north/till/status {"state": "ready"}',
        erased,
        erased | {"blanked": True, "score": None},
        decision("c", "3", None, reason="timeout"),
        decision("d", "4", BAD, channels=None, signers=None),
        decision("e", "5", BAD, versions={"engine": "fused", "calibration": "f00d"}),
        json.dumps(event)[:50],
    )
    assert (found["attempts"], found["total"]["sales_percent"]) == (1, [0] * 7)
    causes = {"repeats": 3, "blanked": 1, "timeout": 1, "0.1.0": 1, "f00d": 1, "line 10": 1}
    for word, number in causes.items():
        assert [n for cause, n in found["left_out"].items() if word in cause] == [number]


def test_nothing_to_go_by_is_an_error_with_its_cause(tune):
    result = tune(decision("c", "3", None, reason="not_enrolled"), options=())
    assert (result.code, "1 without a score (not_enrolled)" in result.err) == (2, True)
    assert "no scored decision" in tune("", options=()).err
    assert "no column type" in tune("a,b", "1,2", options=()).err


def test_the_tables_and_the_plot_keep_names_as_text(tune, tmp_path):
    events = [decision("a", "1", BAD, pad=pad, site=pad[1:3]) for pad in ("[/x]\x1b", r"_$\x$")]
    result = tune(*events, options=("--plot", tmp_path / "tune.svg"))
    assert r"[/x]\x1b" in result.out
    assert "no known forgeries" in result.out
    assert "no known forgeries" in (tmp_path / "tune.svg").read_text(errors="replace")


def test_every_export_of_real_decisions_predicts_what_the_box_decided(fleet, tune):  # noqa: F811
    settings = VerifierSettings(shadow=True, false_accept_percent=0.5)
    box = fleet.lone_box("till", office=fleet.settings(), verifier=settings)
    fleet.approve(box)
    box.enrol("007")
    no_pressure = replace(genuine(7), pressure=None)
    for number, signature in enumerate([genuine(5), stranger(), genuine(6), no_pressure]):
        box.verify(signature, "007", transaction=f"={number}", prompt="Two\nlines")
    verdicts = [event["verdict"] for event in box.events("decision")]
    exports = [b"".join(export(fleet.database, kind)).decode() for kind in ExportFormat]
    rows = csv.reader(io.StringIO(exports[1]))
    csv.writer(saved := io.StringIO(), delimiter=";").writerows(rows)

    first, *others = map(tune, [*exports, saved.getvalue()])
    assert others == [first] * 3
    assert (first["attempts"], first["applied_percent"], first["left_out"]) == (4, 0.5, {})
    assert first["total"]["sales_percent"][2] == 25 * verdicts.count("rejected") > 0


PIECES = [",".join(CSV_COLUMNS), json.dumps(decision("a", "1", 1)), *'\n,"{}\r\0é1']


@given(st.lists(st.sampled_from(PIECES), max_size=12))
def test_any_text_gives_events_or_an_input_error(pieces):
    with contextlib.suppress(InputError):
        for event in read_events(io.BytesIO("".join(pieces).encode())):
            assert isinstance(event, InputError) or event.type == "decision"
