"""Runs one evaluation, from the user's options to its figures."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from paraph.drivers.formats.model_files import read_calibration, read_cohort
from paraph.errors import InputError
from paraph.evaluation.cohorts import casual_cohort
from paraph.evaluation.figures import Figures, compute_figures
from paraph.evaluation.manifest import Writer, by_writer, read_manifest
from paraph.evaluation.protocols import EvaluationProtocol, Kind, Plan, plan_trials
from paraph.evaluation.provenance import count_known_writers, writer_digests
from paraph.evaluation.trials import Normalisation, Scoring, WriterResults, run_trials
from paraph.models.hmm.cohort import Cohort
from paraph.models.policy import Engine, Policy
from paraph.models.verifier import Verifier

COHORT_WORDS = {"none": Normalisation.RAW, "skilled": Normalisation.SKILLED}


@dataclass(frozen=True)
class Conditions:
    """What was measured. Policy and calibration are None where no threshold applies."""

    manifest: str
    protocol: EvaluationProtocol
    engine: Engine
    cohort: str
    policy: Policy | None
    calibration: str | None
    writers_in_calibration: int  # if any scored writer was fitted on, the figures are optimistic


@dataclass(frozen=True)
class Evaluation:
    conditions: Conditions
    figures: Figures
    results: WriterResults


def evaluate(
    manifest: Path,
    protocol: EvaluationProtocol = EvaluationProtocol.FIELD,
    engine: Engine | None = None,
    cohort: str | None = None,
    calibration: Path | None = None,
    policy: Policy = Policy.STANDARD,
) -> Evaluation:
    """Run the evaluation. `cohort` is a cohort file, a manifest, `skilled`, `none` or unset."""
    writers = by_writer(read_manifest(manifest))
    plans = plan_trials(writers, protocol)
    normalisation = COHORT_WORDS.get(cohort or "", Normalisation.CASUAL)
    is_casual = normalisation is Normalisation.CASUAL
    _check_plans(manifest, plans, normalisation)
    fitted = read_calibration(calibration)
    casual = _casual_cohort(cohort if is_casual else None, writers)
    cohort_name = casual.version if is_casual else str(cohort)
    calibrated = fitted.cohort == cohort_name
    is_papers = protocol is EvaluationProtocol.ORTEGA2003
    engine = engine or (Engine.HMM if is_papers and not calibrated else Engine.FUSED)
    if not calibrated and (calibration or engine is not Engine.HMM):
        raise InputError(
            "no_calibration",
            f"the calibration is for cohort {fitted.cohort}, not {cohort_name}; make one with "
            "`paraph calibrate`, or use --engine hmm without --calibration for the EERs alone",
        )
    available = {
        Normalisation.RAW: True,
        Normalisation.CASUAL: is_casual,
        Normalisation.SKILLED: _have_spare_forgers(plans),
    }
    columns = tuple(c for c in Normalisation if is_papers and engine is Engine.HMM and available[c])
    verifier = Verifier(engine, casual, fitted) if calibrated else None
    results = run_trials(plans, Scoring(verifier, policy, normalisation, casual, columns))
    conditions = Conditions(
        str(manifest),
        protocol,
        engine,
        cohort_name,
        policy=policy if calibrated else None,
        calibration=fitted.version if calibrated else None,
        writers_in_calibration=count_known_writers(writers, fitted.fitted_on) if calibrated else 0,
    )
    return Evaluation(conditions, compute_figures(results, columns), results)


def _check_plans(manifest: Path, plans: Sequence[Plan], normalisation: Normalisation) -> None:
    enrolled = [plan for plan in plans if plan.references]
    if not any(trial.kind is Kind.GENUINE for plan in enrolled for trial in plan.trials):
        raise InputError(
            "bad_manifest",
            f"{manifest}: no writer has enough genuine signatures to enrol and to try one "
            "(protocol field needs 6, ortega2003 needs 12)",
        )
    if normalisation is Normalisation.SKILLED and not _have_spare_forgers(plans):
        raise InputError(
            "bad_manifest",
            "a skilled cohort needs --protocol ortega2003, and more than three forgers "
            "of each writer named in the manifest's forger column",
        )


def _have_spare_forgers(plans: Sequence[Plan]) -> bool:
    return all(plan.spare_forgers for plan in plans if plan.references)


def _casual_cohort(path: str | None, evaluated: Sequence[Writer]) -> Cohort:
    if path is None or Path(path).suffix.lower() not in (".csv", ".tsv", ".txt"):
        return read_cohort(path)
    members = by_writer(read_manifest(path))
    if shared := count_known_writers(evaluated, writer_digests(members)):
        raise InputError(
            "bad_manifest",
            f"{path}: {shared} of its writers are also being evaluated; choose other people",
        )
    return casual_cohort(members)
