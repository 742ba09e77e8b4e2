"""The enrolments and simulated pads under which a calibration is fitted and then tested."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

from paraph.evaluation.manifest import Entry
from paraph.models.policy import DEFAULT_REFERENCES, MAX_REFERENCES, MIN_REFERENCES
from paraph.models.signature import Signature
from paraph.simulator import mishaps, pad_changes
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
    signed_with: tuple[Transform, ...] = ()  # for the genuine trials only
    paced_forgeries: bool = False  # each is played at the references' duration
    odd_reference: bool = False  # a stranger's signature is enrolled as well
    weight: float = 1.0  # of each trial, in the fit
    random_forgeries: int | None = 0  # per writer; None takes one from every other writer


def _without_pressure(scenario: Scenario) -> Scenario:
    return replace(
        scenario,
        name=f"{scenario.name}, no pressure",
        verified_on=(*scenario.verified_on, pad_changes.without_pressure),
    )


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
# Without this, the fit would rest on forgers being slow. More weight costs accuracy elsewhere.
PACE = Scenario(
    "signers a quarter slower, forgers paced",
    signed_with=(partial(mishaps.retimed, factor=1.25),),
    paced_forgeries=True,
    weight=0.3,
)
FOR_FITTING = (
    PACE,
    FIELD,
    FIELD_WITHOUT_PRESSURE,
    *_OTHER_ENROLMENTS,
    *map(_without_pressure, _OTHER_ENROLMENTS),
)

_MISHAPS: dict[str, Transform] = {
    "turned": mishaps.turned,
    "a rest before": partial(mishaps.with_rest, share=0),
    "a rest within": mishaps.with_rest,
    "a rest after": partial(mishaps.with_rest, share=1),
    "lifts of 2.5 s": partial(mishaps.with_lifts_of, lift_s=2.5),
    "lifts of no time": partial(mishaps.with_lifts_of, lift_s=0),
    "false positions": mishaps.with_false_positions,
    "stale landings": mishaps.with_stale_landings,
}

# These scenarios are only reported. No calibration is fitted on them.
FOR_STUDY = (
    Scenario(
        "no hover, another unit",
        verified_on=(pad_changes.without_hover, partial(in_other_units, factor=1 / 25.4)),
    ),
    Scenario("50 Hz", enrolled_on=(_SLOW,), verified_on=(_SLOW,)),
    Scenario("250 Hz", enrolled_on=(_FAST,), verified_on=(_FAST,)),
    Scenario("50 Hz, then 250 Hz", enrolled_on=(_SLOW,), verified_on=(_FAST,)),
    Scenario("250 Hz, then 50 Hz", enrolled_on=(_FAST,), verified_on=(_SLOW,)),
    Scenario("coarse, then fine", enrolled_on=(_COARSE,)),
    Scenario("fine, then coarse", verified_on=(_COARSE,)),
    *(Scenario(name, verified_on=(change,)) for name, change in _MISHAPS.items()),
    Scenario(
        "mishaps in the references",
        enrolled_on=(
            mishaps.with_stale_landings,
            mishaps.with_false_positions,
            mishaps.with_rest,
            mishaps.turned,
        ),
    ),
    Scenario("a stranger among the references", odd_reference=True),
    Scenario("later visit", _later_visit(0)),
    Scenario("later visit, 1 confirmed", _later_visit(1)),
    Scenario("later visit, 2 confirmed", _later_visit(2)),
)
