"""Times the models through the Python interface, beside the same work in stock hmmlearn."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import median

import paraph
from benchmarks.samples import Sample
from benchmarks.stock import as_stock, stock_fit
from paraph.models.conditioning import condition
from paraph.models.hmm.cohort import default_cohort
from paraph.models.hmm.model import HmmBank
from paraph.models.hmm.time_functions import function_mask, paper_functions
from paraph.models.hmm.training import ITERATIONS, train_hmm
from paraph.models.quality import measure_quality
from paraph.models.signature import Channel, Signature
from paraph.models.strokes.extraction import extract_strokes
from paraph.models.strokes.stability import measure_stability
from paraph.models.template import Template, decode_template, encode_template

Work = Callable[[], object]
Round = tuple[Work, dict[str, Work]]  # the stock work, and ours by name


@dataclass(frozen=True)
class Timing:
    ours_s: float
    stock_s: float


def yardstick(template: Template, signature: Signature) -> Work:
    """Return the benchmark's unit of time: stock `decode` on the claimed and cohort models."""
    used = function_mask(frozenset(Channel))
    stock = [as_stock(model, used) for model in (template.hmm, *default_cohort().models)]
    functions = paper_functions(condition(signature))
    return lambda: [model.decode(functions) for model in stock]


def time_deciding(sample: Sample) -> dict[str, Timing]:
    """Time each step of a decision, with one round for each questioned signature."""
    template = paraph.enrol(sample.references, force=True)
    stored = encode_template(template)
    bank = HmmBank.of([template.hmm, *default_cohort().models], function_mask(frozenset(Channel)))
    peaks = [extract_strokes(reference).peaks for reference in sample.references]

    def round_of(signature: Signature) -> Round:
        functions = paper_functions(condition(signature))
        return yardstick(template, signature), {
            "Scoring the 51 models": lambda: bank.scores(functions),
            "A whole decision": lambda: paraph.verify(template, signature),
            "The first decision on a stored template": lambda: paraph.verify(
                decode_template(stored), signature
            ),
            "Strokes and stability": lambda: measure_stability(
                extract_strokes(signature).peaks, peaks
            ),
            "The same, extracting five references too": lambda: paraph.stability(
                signature, sample.references
            ),
        }

    return _side_by_side([round_of(signature) for signature in sample.questioned])


def time_learning(sample: Sample) -> dict[str, Timing]:
    sequences = [paper_functions(condition(reference)) for reference in sample.references]
    ours: dict[str, Work] = {
        "Training one model": lambda: train_hmm(sequences),
        "A whole enrolment": lambda: measure_quality(paraph.enrol(sample.references).references),
    }
    return _side_by_side([(lambda: stock_fit(sequences, ITERATIONS), ours)] * 3)


def seconds(work: Work) -> float:
    """Measure CPU time, which other programs disturb less than wall-clock time.

    The work is done once beforehand, so that no import or first use is counted.
    """
    work()
    start_s = time.process_time()
    work()
    return time.process_time() - start_s


def _side_by_side(rounds: Sequence[Round]) -> dict[str, Timing]:
    timed = [[seconds(work) for work in (stock, *ours.values())] for stock, ours in rounds]
    stock_s, *ours_s = map(median, zip(*timed, strict=True))
    return {name: Timing(own_s, stock_s) for name, own_s in zip(rounds[0][1], ours_s, strict=True)}
