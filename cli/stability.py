"""`paraph stability`: the strokes and the stability of signature files, or of a whole corpus."""

import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paraph.cli.options import AgainstOption, FormatOption, JsonOption
from paraph.cli.outputs import prepare_report, table_console
from paraph.drivers.formats import Format
from paraph.errors import InputError
from paraph.files import naming

if TYPE_CHECKING:
    from paraph.models.strokes.extraction import Extraction
    from paraph.models.strokes.stability import Stability

MAX_PAIRS = 2000**2  # about ten minutes of aligning
QUIET_FILES = 50  # this many take about a second, so they need no progress bar
BARS = "▁▂▃▄▅▆▇█"


def command(
    files: Annotated[list[str] | None, typer.Argument(help="Signatures of one person.")] = None,
    against: AgainstOption = None,
    format: FormatOption = None,
    manifest: Annotated[
        list[Path] | None, typer.Option(help="Study a whole corpus instead of files. Repeatable.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(help="With one manifest: write figures and plots to this folder.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Measure how steadily each signature's strokes recur. Exits with 2 if a file is unusable."""
    if manifest and (files or against or format):
        raise InputError("usage", "--manifest names its own files and formats; give no others")
    if report and len(manifest or ()) != 1:
        raise InputError("usage", "--report needs exactly one --manifest")
    if manifest:
        _study(manifest, report, as_json)
    elif files:
        _measure(files, against or [], format, as_json)
    else:
        raise InputError("usage", "name some signature files, or a corpus with --manifest")


def _measure(paths: list[str], against: list[str], format: Format | None, as_json: bool) -> None:
    if len(paths) * len(against or paths) > MAX_PAIRS:
        raise InputError("too_large", f"over {MAX_PAIRS:,} pairs to compare; use --manifest")

    from paraph.evaluation.parallel import with_progress
    from paraph.evaluation.stability import compare_files, extract_file

    references = [extract_file(path, format) for path in against]
    many = len(paths) > QUIET_FILES
    usable, faults = [], {}
    for path in with_progress(paths, len(paths), "Extracting strokes") if many else paths:
        try:
            usable.append(extract_file(path, format))
        except InputError as error:
            faults[path] = error
    compared = compare_files(usable, references)
    stabilities = list(with_progress(compared, len(usable), "Comparing") if many else compared)
    results = zip(usable, stabilities, strict=True)
    for path in paths:
        if path in faults:
            _print_fault(path, faults[path], as_json)
        else:
            file, stability = next(results)
            _print_result(path, file.extraction, stability, as_json)
    if faults:
        raise typer.Exit(2)


def _print_result(
    path: str, extraction: "Extraction", stability: "Stability | None", as_json: bool
) -> None:
    strokes, snr_db = len(extraction.strokes), extraction.snr_db
    if as_json:
        overall, local = (stability.overall, stability.local) if stability else (None, None)
        fields = {"strokes": strokes, "snr_db": snr_db, "global": overall, "local": local}
        print(json.dumps({"path": path, **fields}))
        return
    verdict = "no other signature to compare with"
    if stability:
        bars = "".join(BARS[round(share * (len(BARS) - 1))] for share in stability.local)
        verdict = f"stability {stability.overall:.2f} {bars}"
    print(f"{path}: {strokes} strokes at {snr_db:.1f} dB, {verdict}")


def _print_fault(path: str, error: InputError, as_json: bool) -> None:
    print(f"paraph: {error}", file=sys.stderr)
    if as_json:
        nothing = dict.fromkeys(["strokes", "snr_db", "global", "local"])
        print(json.dumps({"path": path, **nothing, "reason": error.code, "message": error.message}))


def _study(manifests: list[Path], report: Path | None, as_json: bool) -> None:
    from paraph.evaluation.manifest import by_writer, read_manifest
    from paraph.evaluation.reports import stability_report
    from paraph.evaluation.stability import study_corpus

    corpora = [(manifest, by_writer(read_manifest(manifest))) for manifest in manifests]
    if report:
        prepare_report(report)
    for manifest, writers in corpora:
        studies = study_corpus(writers)
        summary = stability_report.summarise(manifest, studies)
        if as_json:
            print(stability_report.as_json(summary), flush=True)
        else:
            table_console().print(stability_report.as_tables(summary))
        if report:
            with naming(report):
                stability_report.write_report(report, summary, studies)
