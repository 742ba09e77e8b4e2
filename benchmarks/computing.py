"""The models through the Python interface, each timed in turn with its stock counterpart."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

import paraph
from benchmarks.samples import Sample
from benchmarks.stock import as_stock, stock_fit
from paraph.models.cohort import default_cohort
from paraph.models.conditioning import condition
from paraph.models.extraction import extract_strokes
from paraph.models.hmm_training import ITERATIONS, train_hmm
from paraph.models.quality import measure_quality
from paraph.models.stability import measure_stability
from paraph.models.template import decode_template, encode_template
from paraph.models.time_functions import Channel, function_mask, paper_functions

Work = Callable[[], object]


@dataclass(frozen=True)
class Timing:
    ours_s: float
    stock_s: float


def yardstick(sample: Sample) -> Work:
    """Stock `decode` for the claimed model and each of the cohort's, on ready-made functions."""
    models = [paraph.enrol(sample.references, force=True).hmm, *default_cohort().models]
    stock = [as_stock(model, function_mask(frozenset(Channel))) for model in models]
    functions = paper_functions(condition(sample.questioned[0]))
    return lambda: [model.decode(functions) for model in stock]


def time_deciding(sample: Sample) -> dict[str, Timing]:
    signature, template = sample.questioned[0], paraph.enrol(sample.references, force=True)
    functions, stored = paper_functions(condition(signature)), encode_template(template)
    bank = default_cohort().bank(frozenset(Channel))
    peaks = [extract_strokes(reference).peaks for reference in sample.references]
    ours: dict[str, Work] = {
        "Scoring the 51 models": lambda: bank.with_first(template.hmm).scores(functions),
        "A whole decision": lambda: paraph.verify(template, signature),
        "The first decision on a stored template": lambda: paraph.verify(
            decode_template(stored), signature
        ),
        "Strokes and stability": lambda: measure_stability(extract_strokes(signature).peaks, peaks),
        "The same, extracting the references too": lambda: paraph.stability(
            signature, sample.references
        ),
    }
    return _side_by_side(ours, yardstick(sample), rounds=7)


def time_learning(sample: Sample) -> dict[str, Timing]:
    sequences = [paper_functions(condition(reference)) for reference in sample.references]
    ours: dict[str, Work] = {
        "Training one model": lambda: train_hmm(sequences),
        "A whole enrolment": lambda: measure_quality(paraph.enrol(sample.references).references),
    }
    return _side_by_side(ours, lambda: stock_fit(sequences, ITERATIONS), rounds=3)


def seconds(work: Work) -> float:
    """The processor's time, which other programs disturb less than the clock's."""
    start_s = time.process_time()
    work()
    return time.process_time() - start_s


def _side_by_side(ours: dict[str, Work], stock: Work, rounds: int) -> dict[str, Timing]:
    """Medians. Each piece of work runs once untimed before each timing, to warm the caches."""
    works = [stock, *ours.values()]
    timed = [[(work(), seconds(work))[1] for work in works] for _ in range(rounds)]
    stock_s, *ours_s = map(median, zip(*timed, strict=True))
    return {name: Timing(own_s, stock_s) for name, own_s in zip(ours, ours_s, strict=True)}
