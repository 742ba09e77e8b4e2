from pathlib import Path

from paraph.evaluation.manifest import Entry, Writer
from paraph.evaluation.protocols import EvaluationProtocol, Kind, plan_trials


def writer(name, genuine, forgers):
    def entry(label, is_genuine, forger=""):
        return Entry(Path(label), label, None, name, is_genuine, forger=forger)

    return Writer(
        name,
        tuple(entry(f"{name}{n}", True) for n in range(1, genuine + 1)),
        tuple(entry(f"f{n}", False, forger) for n, forger in enumerate(forgers, 1)),
    )


def names(entries):
    return " ".join(entry.listed_path for entry in entries)


def tried(plan, kind):
    return names(trial.entry for trial in plan.trials if trial.kind is kind)


def test_field_enrols_with_five_and_tries_the_rest_and_each_stranger():
    plan, *_ = plan_trials([writer("a", 7, "xy"), writer("b", 6, ""), writer("c", 1, "")])
    assert names(plan.references) == "a1 a2 a3 a4 a5"
    assert [tried(plan, kind) for kind in Kind] == ["a6 a7", "f1 f2", "b1 c1"]


def test_a_writer_with_too_few_signatures_keeps_the_trials_and_has_no_references():
    [plan] = plan_trials([writer("a", 4, "x")])
    assert (plan.references, tried(plan, Kind.SKILLED)) == ((), "f1")


def test_ortega2003_keeps_the_last_forgers_for_the_skilled_cohort():
    plan, _ = plan_trials(
        [writer("a", 25, "zzyxzww1"), writer("b", 25, "")], EvaluationProtocol.ORTEGA2003
    )
    assert names(plan.references) == "a1 a2 a6 a7 a11 a12"
    assert [tried(plan, kind) for kind in Kind] == [
        "a3 a4 a5 a8 a9 a10 a13 a14 a15",
        "f1 f2 f3 f4 f5",
        "",
    ]
    assert [names(forger) for forger in plan.spare_forgers] == ["f6 f7", "f8"]
