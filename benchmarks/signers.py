"""How do customers fare who enrol from sales, and those who have five signers?

The calibration is fitted again for each fold of writers, without them. Enrolment and decision are
the daemon's own code.

    python -m benchmarks.signers $PARAPH_DATA/{mcyt,svc2004-task?,susig-visual}/manifest.csv
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Annotated

import numpy as np
import typer

from paraph.daemon.signers import SignerTemplates
from paraph.daemon.wire.signers import MAX_SIGNERS, StoredSigner, encode_signers
from paraph.daemon.workers.jobs import TrainingJob
from paraph.daemon.workers.training_process import train
from paraph.errors import InputError
from paraph.evaluation.calibration.fitting import FOLDS, calibrate, writer_fold
from paraph.evaluation.calibration.measuring import Corpus, measure_corpora, read_corpora
from paraph.evaluation.calibration.scenarios import FOR_FITTING
from paraph.evaluation.error_rates import one_threshold_eer
from paraph.evaluation.manifest import Entry, Writer
from paraph.evaluation.parallel import map_in_parallel
from paraph.models.hmm.cohort import default_cohort
from paraph.models.policy import Policy
from paraph.models.template import encode_signature
from paraph.models.verifier import Verifier

PERCENT = 100 * Policy.STANDARD.false_accept_rate

# A row's name, and by how much each genuine signature and each forgery passed the threshold.
Margins = tuple[str, list[float], list[float]]


def in_one_sitting(entries: Sequence[Entry]) -> bytes:
    return train(TrainingJob([encode_signature(entry.read()) for entry in entries])).template


def from_sales(entries: Sequence[Entry]) -> bytes:
    """A signature that `confirm` refuses is not made up for."""
    stored = b""
    for entry in entries:
        with suppress(InputError):
            stored = train(TrainingJob([encode_signature(entry.read())], template=stored)).template
    return stored


def margins(verifier: Verifier, stored: bytes, entries: Sequence[Entry]) -> list[float]:
    signers = SignerTemplates(stored)
    verdicts = (signers.verify(verifier, entry.read(), PERCENT)[1] for entry in entries)
    return [verdict.score - verdict.threshold for verdict in verdicts]


def try_sales(verifier: Verifier, writer: Writer) -> Iterator[Margins]:
    """The trials are the last five signatures of each visit, whichever way the writer enrolled."""
    sessions = dict.fromkeys(entry.session for entry in writer.genuine)
    visits = [[entry for entry in writer.genuine if entry.session == own] for own in sessions]
    if len(visits) != 2:
        return
    sales = [entry for pair in zip(*visits, strict=False) for entry in pair]
    tried = [entry for visit in visits for entry in visit[5:][-5:]]
    for name, stored in {
        "Five in one sitting": in_one_sitting(visits[0][:5]),
        "Three sales, from two visits": from_sales(sales[:3]),
        "Five sales, from two visits": from_sales(sales[:5]),
    }.items():
        if SignerTemplates(stored).templates:
            yield (
                name,
                margins(verifier, stored, tried),
                margins(verifier, stored, writer.forgeries),
            )
        else:
            yield name, [], []


def try_signers(verifier: Verifier, writers: Sequence[Writer]) -> Iterator[Margins]:
    """Each signer's skilled forgeries are tried against that signer alone, and against all five."""
    templates = {writer.name: in_one_sitting(writer.genuine[:5]) for writer in writers}
    together = encode_signers({name: StoredSigner(own) for name, own in templates.items()})
    for writer in writers:
        for name, stored in {
            "One signer": templates[writer.name],
            "Five signers": together,
        }.items():
            tried = writer.genuine[5:], writer.forgeries
            yield name, margins(verifier, stored, tried[0]), margins(verifier, stored, tried[1])


def try_fold(corpus: Corpus, fold: int, verifier: Verifier) -> list[Margins]:
    writers = corpus.writers[fold::FOLDS]
    rows = [row for writer in writers for row in try_sales(verifier, writer)]
    for start in range(0, len(writers) - MAX_SIGNERS + 1, MAX_SIGNERS):
        rows += try_signers(verifier, writers[start : start + MAX_SIGNERS])
    return rows


def held_out_verifiers(corpora: Sequence[Corpus]) -> list[Verifier]:
    cohort = default_cohort()
    batches = measure_corpora(corpora, FOR_FITTING, cohort)
    without = ([each for each in batches if writer_fold(each) != fold] for fold in range(FOLDS))
    return [Verifier(calibration=calibrate(corpora, others, cohort)) for others in without]


def report(corpora: Sequence[Corpus], verifiers: Sequence[Verifier]) -> None:
    jobs = [(corpus, fold, verifiers[fold]) for corpus in corpora for fold in range(FOLDS)]
    results = map_in_parallel(lambda job: try_fold(*job), jobs, "Trying folds")
    rows = defaultdict[str, dict[str, list[Margins]]](lambda: defaultdict(list))
    for (corpus, _, _), result in zip(jobs, results, strict=True):
        for row in result:
            rows[row[0]][corpus.name].append(row)
    print("| Enrolment | Writers | Not ready | EER % | False rejects % | False accepts % |")
    print("| --- | --- | --- | --- | --- | --- |")
    for name, by_corpus in rows.items():
        writers = [row for own in by_corpus.values() for row in own]
        means = np.mean([_rates([row for row in own if row[1]]) for own in by_corpus.values()], 0)
        figures = " | ".join(f"{100 * mean:.2f}" for mean in means)
        print(f"| {name} | {len(writers)} | {sum(not row[1] for row in writers)} | {figures} |")


def _rates(rows: Sequence[Margins]) -> tuple[float, float, float]:
    genuine, forged = ([np.array(row[column]) for row in rows] for column in (1, 2))
    rejected, accepted = np.concatenate(genuine) < 0, np.concatenate(forged) >= 0
    return one_threshold_eer(genuine, forged).value, rejected.mean(), accepted.mean()


def main(manifests: Annotated[list[Path], typer.Argument()]) -> None:
    corpora = read_corpora(manifests)
    report(corpora, held_out_verifiers(corpora))


if __name__ == "__main__":
    typer.run(main)
