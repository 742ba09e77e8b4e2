"""`paraph audit`: checks exported events and answers, without the box."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer

from paraph.cli.options import JsonOption
from paraph.errors import InputError, ParaphError
from paraph.files import naming

if TYPE_CHECKING:
    from paraph.daemon.maintenance.audit.auditor import AuditReport

SHOWN_OF_A_KIND = 10
PROGRESS_EVERY_LINES = 20_000


def command(
    files: Annotated[list[Path], typer.Argument(help="JSON Lines; - for standard input.")],
    key: Annotated[
        list[str],
        typer.Option(help="A box's public key: KEY, SITE/DEVICE=KEY, or a file of such lines."),
    ],
    complete: Annotated[
        bool, typer.Option("--complete", help="Fail if a chain does not start at 1.")
    ] = False,
    as_json: JsonOption = False,
) -> None:
    """Check exported events and answers offline: signatures, proofs, chain and gaps."""
    from paraph.daemon.maintenance.audit.auditor import Auditor
    from paraph.daemon.maintenance.public_keys import read_pins

    auditor = Auditor(pin for given in key for pin in read_pins(given))
    for count, (where, line) in enumerate(_lines(files), 1):
        auditor.read(where, line)
        if count % PROGRESS_EVERY_LINES == 0:
            print(f"{count} lines checked", file=sys.stderr)
    report = auditor.report(complete=complete)
    if not (report.chains or report.proofs) and all(
        problem.code == "unreadable" for problem in report.problems
    ):
        cause = "".join(f"{each.where}: {each.message}, so " for each in report.problems[:1])
        raise InputError("no_events", f"{cause}there is no event or proof to check")
    print(msgspec.json.encode(report).decode() if as_json else "\n".join(_describe(report)))
    if report.problems:
        kinds = Counter(problem.code for problem in report.problems)
        found = ", ".join(f"{number} {code}" for code, number in kinds.items())
        raise ParaphError("audit_failed", f"the audit failed: {found}")


def _lines(files: list[Path]) -> Iterator[tuple[str, bytes]]:
    from paraph.daemon.maintenance.audit.exports import read_lines

    for path in files:
        piped = str(path) == "-"
        with naming(path), nullcontext(sys.stdin.buffer) if piped else path.open("rb") as file:
            for number, line in read_lines(file):
                yield f"{path}:{number}", line


def _describe(report: "AuditReport") -> Iterator[str]:
    for chain in report.chains:
        yield (
            f"{chain.box} epoch {chain.epoch}: {chain.events} events from {chain.first_seq} "
            f"to {chain.last_seq}, {chain.repeats} repeats, {chain.blanked} blanked"
        )
        if chain.first_seq > 1:
            yield f"  those before {chain.first_seq} were pruned, or are not in the export"
        if chain.blanked and not chain.erasures:
            yield "  no erasure in this chain accounts for the blanked events; check who asked"
        if len(chain.key_ids) > 1:
            yield f"  signed in turn by {', '.join(chain.key_ids)}"
    yield f"{report.proofs} proofs; {report.other_lines} lines of other traffic passed over"
    shown: Counter[str] = Counter()
    for problem in report.problems:
        shown[problem.code] += 1
        if shown[problem.code] <= SHOWN_OF_A_KIND:
            # What a line says of itself is untrusted, and must not steer the terminal.
            text = f"{problem.where}: {problem.code}: {problem.message}"
            yield text if text.isprintable() else repr(text)
    if not report.problems:
        yield "no problems"
