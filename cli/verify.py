"""`paraph verify`: signature files against a template."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paraph.cli import options
from paraph.drivers.formats import read_signature
from paraph.errors import InputError, ParaphError
from paraph.files import naming
from paraph.models.policy import Engine, Policy

if TYPE_CHECKING:
    from paraph.models.verifier import Verdict


def command(
    files: Annotated[list[str], typer.Argument(help="The signatures to verify.")],
    template: Annotated[Path, typer.Option(help="A file from `paraph enrol`.")],
    engine: options.EngineOption = Engine.FUSED,
    policy: options.PolicyOption = Policy.STANDARD,
    cohort: options.CohortOption = None,
    calibration: options.CalibrationOption = None,
    format: options.FormatOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Verify signature files against a template. Exits with 2 if any got no decision."""
    from paraph.drivers.formats.model_files import read_calibration, read_cohort, read_template
    from paraph.models.verifier import Verifier

    claimed = read_template(template)
    verifier = Verifier(engine, read_cohort(cohort), read_calibration(calibration))
    exit_code = 0
    for path in files:
        try:
            signature = read_signature(path, format)
            with naming(path):
                verdict = verifier.verify(claimed, signature, policy)
        except ParaphError as error:
            exit_code = 2 if isinstance(error, InputError) else 1
            _print_fault(path, error, as_json)
        else:
            _print_verdict(path, verdict, as_json)
    raise typer.Exit(exit_code)


def _print_verdict(path: str, verdict: "Verdict", as_json: bool) -> None:
    outcome = "accepted" if verdict.accepted else "rejected"
    if as_json:
        fields = ("score", "threshold", "reason", "differed_most", "scores")
        details = {name: getattr(verdict, name) for name in fields}
        line = json.dumps({"path": path, "outcome": outcome, **details})
    else:
        why = {"mismatch": f"; {verdict.differed_most} differed most", "replay": "; a replay"}
        line = (
            f"{path}: {outcome} (score {verdict.score:.2f}, threshold {verdict.threshold:.2f}"
            f"{why.get(verdict.reason or '', '')})"
        )
    print(line, flush=True)


def _print_fault(path: str, error: ParaphError, as_json: bool) -> None:
    print(f"paraph: {error}", file=sys.stderr)
    fields = {"score": None, "threshold": None, "reason": error.code, "message": error.message}
    if as_json:
        print(json.dumps({"path": path, "outcome": "no_decision", **fields}), flush=True)
    else:
        print(f"{path}: no decision ({error.code})", flush=True)
