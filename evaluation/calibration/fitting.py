"""From measured trials to a calibration, and to scores on writers that the fit never saw."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass

import numpy as np

from paraph.errors import InputError
from paraph.evaluation.calibration.fusion import EVIDENCE, fit_sums, set_thresholds
from paraph.evaluation.calibration.measuring import Batch, Channels, Corpus
from paraph.evaluation.calibration.scenarios import FIELD, FIELD_WITHOUT_PRESSURE, FOR_FITTING
from paraph.evaluation.protocols import Kind
from paraph.evaluation.provenance import writer_marks
from paraph.models.calibration import FORMAT, Calibration, Fit, WeightedSum, fuse
from paraph.models.hmm.cohort import Cohort
from paraph.models.policy import DEFAULT_REFERENCES, Engine, Policy
from paraph.models.signature import Bools, Floats

CHAIN_ALONE = (WeightedSum({"hmm_normalised": 1.0}, 0.0),)
FOLDS = 5
LEAST_WRITERS = 4  # with genuine trials and skilled forgeries; fewer leave a fold nothing to learn


@dataclass(frozen=True, eq=False)
class Judged:
    """A batch's scores. Trials that no fit covers have -inf, and are never accepted."""

    batch: Batch
    scores: Floats
    thresholds: dict[Policy, float]

    def accepted(self, policy: Policy) -> Bools:
        return self.scores >= self.thresholds.get(policy, np.inf)


def calibrate(corpora: Sequence[Corpus], batches: Sequence[Batch], cohort: Cohort) -> Calibration:
    """Fitted on every writer. The same corpora always give the same file."""
    fits = fit_all(batches)
    if not fits:
        raise InputError(
            "too_few_writers",
            f"calibration needs at least {LEAST_WRITERS} writers, each with skilled forgeries and "
            f"more than {DEFAULT_REFERENCES} genuine signatures that can be read",
        )
    marks = writer_marks(writer for corpus in corpora for writer in corpus.writers)
    return Calibration(FORMAT, cohort.version, tuple(fits), marks)


def fit_all(batches: Sequence[Batch], evidence: Sequence[str] = EVIDENCE) -> list[Fit]:
    """A fit for each engine and set of channels that enough writers cover."""
    fitting = {scenario.name for scenario in FOR_FITTING}
    batches = [batch for batch in batches if batch.measures and batch.scenario in fitting]
    in_field = defaultdict[tuple[Engine, Channels], list[Batch]](list)
    for batch in batches:
        if batch.scenario in (FIELD.name, FIELD_WITHOUT_PRESSURE.name):
            in_field[batch.engine, batch.channels].append(batch)
    covered = {key: group for key, group in in_field.items() if _enough(group)}
    fused = [batch for batch in batches if batch.engine is Engine.FUSED]
    sums = fit_sums(fused, evidence) if _enough(fused) else {}
    unseen = _scores_when_unseen(fused, evidence)
    fits = []
    for (engine, channels), group in covered.items():
        own = sums[channels] if engine is Engine.FUSED else CHAIN_ALONE
        scores = [unseen.get(batch, fuse(own, batch.measures)) for batch in group]
        fits.append(Fit(engine, tuple(sorted(channels)), own, set_thresholds(group, scores)))
    return sorted(fits, key=lambda fit: (fit.engine, fit.channels))


def held_out(
    batches: Sequence[Batch],
    part_of: Callable[[Batch], Hashable],
    evidence: Sequence[str] = EVIDENCE,
) -> list[Judged]:
    """Each part is scored by weights and thresholds that were fitted on the other parts alone."""
    judged = []
    for part in dict.fromkeys(map(part_of, batches)):
        others = [batch for batch in batches if part_of(batch) != part]
        fits = {(fit.engine, frozenset(fit.channels)): fit for fit in fit_all(others, evidence)}
        for batch in (batch for batch in batches if part_of(batch) == part):
            fit = fits.get((batch.engine, batch.channels))
            if fit and batch.measures:
                judged.append(Judged(batch, fuse(fit.sums, batch.measures), fit.thresholds))
            else:
                judged.append(Judged(batch, np.full(batch.count, -np.inf), {}))
    return judged


def writer_fold(batch: Batch) -> int:
    return batch.writer % FOLDS


def _scores_when_unseen(batches: Sequence[Batch], evidence: Sequence[str]) -> dict[Batch, Floats]:
    """Thresholds are set on these: weights flatter the writers that they were fitted on."""
    scores = {}
    for fold in sorted(set(map(writer_fold, batches))):
        others = [batch for batch in batches if writer_fold(batch) != fold]
        sums = fit_sums(others, evidence) if _enough(others) else {}
        for batch in batches:
            if writer_fold(batch) == fold and batch.channels in sums:
                scores[batch] = fuse(sums[batch.channels], batch.measures)
    return scores


def _enough(batches: Sequence[Batch]) -> bool:
    genuine, forged = (
        {(batch.corpus, batch.writer) for batch in batches if batch.kind is kind}
        for kind in (Kind.GENUINE, Kind.SKILLED)
    )
    return len(genuine & forged) >= LEAST_WRITERS
