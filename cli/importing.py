"""Runs an import, into a box or an office, and says what became of each customer."""

import signal
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, Protocol

import msgspec
from msgspec import Struct

from paraph.cli.options import checked_id
from paraph.cli.outputs import printable
from paraph.daemon.wire.reasons import Reason
from paraph.errors import InputError, ParaphError
from paraph.evaluation.importing import WriterTemplate, train_writer
from paraph.evaluation.manifest import Writer, by_writer, read_rows
from paraph.evaluation.parallel import in_parallel
from paraph.memory import keep_memory_off_disk
from paraph.models.policy import MAX_REFERENCES

NICENESS = 5  # A customer at the till goes before the training.
ERASED = "they were erased; enrol them at a till if they agree to it again"


class Destination(Protocol):
    def obstacle(self, name: str) -> str | None: ...

    def add(
        self, name: str, template: bytes, *, references: int, complexity: float, consistency: float
    ) -> str | None: ...


class ImportResult(Struct, frozen=True, omit_defaults=True):
    customer: str | None  # It is None for a row that names nobody.
    result: Literal["enrolled", "known", "refused"]
    reason: str | None = None
    message: str | None = None
    references: int | None = None


def import_manifest(path: Path, destination: Destination, *, dry_run: bool, as_json: bool) -> None:
    keep_memory_off_disk()
    # Suspended in the middle of a commit, this process would hold up every sale.
    former = signal.signal(signal.SIGTSTP, signal.SIG_IGN)
    results: list[ImportResult] = []
    try:
        for result in _import(path, destination, dry_run):
            results.append(result)
    except BaseException:
        if results:
            print("The import stopped early. Run it again to go on.", file=sys.stderr)
        raise
    finally:
        signal.signal(signal.SIGTSTP, former)
        if results:
            _report(results, dry_run, as_json)
    if any(result.result == "refused" for result in results):
        raise ParaphError("refused", f"mend what was refused in {path}, and run this again")


def _import(path: Path, destination: Destination, dry_run: bool) -> Iterator[ImportResult]:
    """Each customer is committed alone, so an interrupted import loses nothing."""
    entries, bad_rows = read_rows(path)
    for bad in bad_rows:
        yield ImportResult(bad.writer or None, "refused", "bad_manifest", bad.message)
    with_bad_row = {bad.writer for bad in bad_rows}
    new = []
    for writer in by_writer(entry for entry in entries if entry.writer not in with_bad_row):
        if refusal := _bad_id(writer) or _kept_out(writer, destination.obstacle(writer.name)):
            yield refusal
        else:
            new.append(writer)
    with in_parallel(_train, new, "Training", NICENESS) as templates:
        for writer, trained in zip(new, templates, strict=True):
            if isinstance(trained, ImportResult):
                yield trained
            elif dry_run:
                yield _enrolled(writer, trained)
            else:
                obstacle = destination.add(
                    writer.name,
                    trained.template,
                    references=trained.references,
                    complexity=trained.quality.complexity,
                    consistency=trained.quality.consistency,
                )
                yield _kept_out(writer, obstacle) or _enrolled(writer, trained)


def _train(writer: Writer) -> WriterTemplate | ImportResult:
    try:
        return train_writer(writer)
    except InputError as error:
        return ImportResult(writer.name, "refused", error.code, str(error))
    except Exception as error:  # One strange file must not cost the other customers.
        return _refused(writer, Reason.INTERNAL, f"{error!r}; report this as a defect")


def _bad_id(writer: Writer) -> ImportResult | None:
    try:
        checked_id(writer.name)
    except InputError as error:
        return _refused(writer, error.code, str(error))
    return None


def _kept_out(writer: Writer, obstacle: str | None) -> ImportResult | None:
    if obstacle == Reason.ALREADY_ENROLLED:
        return ImportResult(writer.name, "known")
    return _refused(writer, obstacle, ERASED) if obstacle else None


def _refused(writer: Writer, reason: str, cause: str) -> ImportResult:
    line = (writer.genuine or writer.forgeries)[0].line
    return ImportResult(writer.name, "refused", reason, f"line {line}: {cause}")


def _enrolled(writer: Writer, trained: WriterTemplate) -> ImportResult:
    left_out = list(trained.left_out)
    if earlier := writer.genuine[:-MAX_REFERENCES]:
        left_out.insert(0, f"all but the last {MAX_REFERENCES} files, to line {earlier[-1].line}")
    message = f"left out {'; '.join(left_out)}" if left_out else None
    return ImportResult(writer.name, "enrolled", message=message, references=trained.references)


def _report(results: list[ImportResult], dry_run: bool, as_json: bool) -> None:
    for each in sorted(results, key=lambda each: each.result):  # The refusals come last.
        if as_json:
            print(msgspec.json.encode(each).decode())
        elif each.message:
            print(printable(f"{each.result} {each.customer or 'a row'}: {each.message}"))
    counts = Counter(kind for kind, _ in {(r.result, r.customer or r.message) for r in results})
    print(
        f"{counts['enrolled']} {'would be enrolled' if dry_run else 'enrolled'}, "
        f"{counts['known']} already known and left as they are, {counts['refused']} refused",
        file=sys.stderr if as_json else sys.stdout,
    )
