"""The enrolments and simulated pads under which a calibration is fitted and then tested."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from paraph.evaluation.manifest import Entry
from paraph.models.policy import DEFAULT_REFERENCES, MAX_REFERENCES, MIN_REFERENCES
from paraph.models.signature import Signature
from paraph.simulator import pad_changes
from paraph.simulator.pad_changes import at_rate, coarser, in_other_units

Entries = Sequence[Entry]
# A split divides the genuine signatures into references and trials.
Split = Callable[[Entries], tuple[Entries, Entries]]
Transform = Callable[[Signature], Signature]


def _taking(start: int, count: int) -> Split:
    def split(genuine: Entries) -> tuple[Entries, Entries]:
        references = genuine[start:][:count]
        tried = [entry for entry in genuine if entry not in references]
        return (references, tried) if len(references) == count else ((), ())

    return split


def _later_visit(confirmed: int) -> Split:
    """Test on the last visit. Its first two signatures are set aside, as they may be confirmed."""

    def split(genuine: Entries) -> tuple[Entries, Entries]:
        enrolled = genuine[:DEFAULT_REFERENCES]
        visit = [entry for entry in genuine if entry.session == genuine[-1].session]
        if not visit[2:] or visit[0] in enrolled:
            return (), ()
        return [*enrolled, *visit[:confirmed]], visit[2:]

    return split


_FIRST_FIVE = _taking(0, DEFAULT_REFERENCES)


@dataclass(frozen=True)
class Scenario:
    name: str
    split: Split = _FIRST_FIVE
    enrolled_on: tuple[Transform, ...] = ()
    verified_on: tuple[Transform, ...] = ()
    forged_with: tuple[Transform, ...] = ()
    random_forgeries: int | None = 0  # per writer; None takes one from every other writer


def _without_pressure(scenario: Scenario) -> Scenario:
    return replace(
        scenario,
        name=f"{scenario.name}, no pressure",
        verified_on=(*scenario.verified_on, pad_changes.without_pressure),
    )


def _sped_up(signature: Signature) -> Signature:
    return replace(signature, t_s=signature.t_s / 1.5)


_SLOW, _FAST = partial(at_rate, rate_hz=50), partial(at_rate, rate_hz=250)
_COARSE = partial(coarser, counts_across=400)

FIELD = Scenario("field", random_forgeries=None)
FIELD_WITHOUT_PRESSURE = _without_pressure(replace(FIELD, random_forgeries=10))

# With several enrolments per writer, the weights depend less on one choice of references.
_OTHER_ENROLMENTS = (
    Scenario(
        "the last 5 enrol", _taking(-DEFAULT_REFERENCES, DEFAULT_REFERENCES), random_forgeries=5
    ),
    Scenario("3 references", _taking(DEFAULT_REFERENCES, MIN_REFERENCES), random_forgeries=5),
    Scenario("10 references", _taking(0, MAX_REFERENCES), random_forgeries=5),
)
FOR_FITTING = (
    FIELD,
    FIELD_WITHOUT_PRESSURE,
    *_OTHER_ENROLMENTS,
    *map(_without_pressure, _OTHER_ENROLMENTS),
)

# These scenarios are only reported. No calibration is fitted on them.
FOR_STUDY = (
    Scenario("no hover", verified_on=(pad_changes.without_hover,)),
    Scenario("another unit", verified_on=(partial(in_other_units, factor=1 / 25.4),)),
    Scenario("50 Hz", enrolled_on=(_SLOW,), verified_on=(_SLOW,)),
    Scenario("250 Hz", enrolled_on=(_FAST,), verified_on=(_FAST,)),
    Scenario("50 Hz, then 250 Hz", enrolled_on=(_SLOW,), verified_on=(_FAST,)),
    Scenario("250 Hz, then 50 Hz", enrolled_on=(_FAST,), verified_on=(_SLOW,)),
    Scenario("coarse, then fine", enrolled_on=(_COARSE,)),
    Scenario("fine, then coarse", verified_on=(_COARSE,)),
    Scenario("forgeries sped up by half", forged_with=(_sped_up,)),
    Scenario("later visit", _later_visit(0)),
    Scenario("later visit, 1 confirmed", _later_visit(1)),
    Scenario("later visit, 2 confirmed", _later_visit(2)),
)
