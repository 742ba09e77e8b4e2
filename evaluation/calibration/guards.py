"""How often the enrolment gate, the check in `confirm` and the replay check err."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial

from paraph.errors import InputError
from paraph.evaluation.calibration.measuring import Corpus
from paraph.evaluation.parallel import map_in_parallel
from paraph.models.enrolment import enrol, require_own_signature
from paraph.models.policy import DEFAULT_REFERENCES
from paraph.models.quality import check_sample, find_outlier
from paraph.models.signature import Signature
from paraph.models.verifier import Verifier
from paraph.simulator.mishaps import retimed, turned, with_stroke_added, without_part
from paraph.simulator.pad_changes import at_rate, coarser

STRANGERS = 5  # for each writer

EDITS: dict[str, Callable[[Signature], Signature]] = {
    "less the last 7 %": partial(without_part, start=0.93, stop=1),
    "less the first 20 %": partial(without_part, start=0, stop=0.2),
    "less 10 % in the middle": partial(without_part, start=0.45, stop=0.55),
    "plus a dot": partial(with_stroke_added, length=0),
    "plus a line": partial(with_stroke_added, length=0.7),
    "turned": turned,
    "a fifth faster": partial(retimed, factor=0.8),
    "at 50 Hz": partial(at_rate, rate_hz=50),
    "cut, slowed, turned and coarse": lambda own: coarser(
        at_rate(turned(retimed(without_part(own, 0.9, 1), 1.1)), 133), 400
    ),
}


def count_guard_errors(corpora: Sequence[Corpus], verifier: Verifier) -> dict[str, tuple[int, int]]:
    """Return how often each thing happened, and how often it was tried, over all the corpora."""
    writers = [(corpus, place) for corpus in corpora for place in range(len(corpus.writers))]
    counts: dict[str, tuple[int, int]] = {}
    for tried in map_in_parallel(lambda pair: _try(verifier, *pair), writers, "Trying the checks"):
        for name, flags in tried.items():
            happened, trials = counts.get(name, (0, 0))
            counts[name] = happened + sum(flags), trials + len(flags)
    return counts


def _try(verifier: Verifier, corpus: Corpus, place: int) -> dict[str, list[bool]]:
    """A writer with too few signatures, or with one that cannot be judged, ends their trials."""
    genuine = [entry.read() for entry in corpus.writers[place].genuine]
    others = [*corpus.writers[place + 1 :], *corpus.writers[:place]]
    strangers = [entry.read() for other in others[:STRANGERS] for entry in other.genuine[:1]]
    references, later = genuine[:DEFAULT_REFERENCES], genuine[DEFAULT_REFERENCES:]
    tried: dict[str, list[bool]] = {}
    with suppress(InputError):
        template = enrol(references)
        tried["the gate refuses a writer"] = [
            any(_refuses(check_sample, own, references[:k]) for k, own in enumerate(references))
            or find_outlier(references) is not None
        ]
        tried["the gate takes a stranger's sample"] = [
            find_outlier([*references[1:], other]) is None for other in strangers[:2]
        ]
        refused = [_refuses(require_own_signature, template, own) for own in later]
        tried["confirm takes a stranger"] = [
            not _refuses(require_own_signature, template, other) for other in strangers
        ]
        recent: list[bytes] = []
        replayed, rejected = [], []
        for own, is_refused in zip(later, refused, strict=True):
            verdict = verifier.verify(template, own, recent=recent)
            recent.append(verdict.fingerprint)
            replayed.append(verdict.replayed)
            rejected += [is_refused] * (not verdict.accepted)
        tried["confirm refuses the owner"] = refused
        tried["confirm refuses the owner after a rejection"] = rejected
        tried["a fresh signature is called a replay"] = replayed
        for name, edit in EDITS.items():
            tried[f"a copy is accepted: {name}"] = [
                verifier.verify(template, edit(own)).accepted for own in references[:2]
            ]
    return tried


def _refuses(check: Callable[..., None], *arguments: object) -> bool:
    try:
        check(*arguments)
    except InputError:
        return True
    return False
