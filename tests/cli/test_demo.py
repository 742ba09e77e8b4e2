import re

from paraph.drivers.formats import write_signature
from tests.daemon.box import genuine
from tests.rig import paraph


def answers(result):
    assert (result.returncode, result.stderr) == (0, "")
    return re.findall(r"answer +(.*), with a valid proof", result.stdout)


def manifest_of(folder, signatures):
    rows = ["path,format,writer,label,session,forger"]
    for number, signature in enumerate(signatures):
        write_signature(folder / f"{number}.csv", signature)
        rows.append(f"{number}.csv,csv,[w1],genuine,,")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder / "manifest.csv"


def test_the_demo_enrols_accepts_and_rejects(tmp_path):
    result = paraph("demo", cwd=tmp_path)
    assert answers(result) == ["done", "accepted", "rejected (mismatch)", "rejected (replay)"]
    assert len(re.findall(r"stability +0\.\d\d over", result.stdout)) == 4


def test_a_manifest_that_cannot_enrol_is_shown_as_it_goes(tmp_path):
    result = paraph(
        "demo", "--manifest", manifest_of(tmp_path, [genuine(0), genuine(1), genuine(0)])
    )
    assert answers(result) == ["failed (cancelled)"]
    assert "writer [w1]" in result.stdout
    assert "refused The signature is a copy" in result.stdout


def test_too_few_signatures_are_refused_at_once(tmp_path):
    result = paraph("demo", "--manifest", manifest_of(tmp_path, [genuine(0)]))
    assert (result.returncode, "at least 3" in result.stderr) == (2, True)
