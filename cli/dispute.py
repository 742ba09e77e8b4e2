"""`paraph dispute`: proves what was signed, from the answer that the till filed."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from paraph.cli.keys import read_private_key
from paraph.errors import InputError
from paraph.files import as_text, naming, new_private_file, read_bounded

if TYPE_CHECKING:
    from paraph.models.signature import Signature

MAX_ANSWER_BYTES = 16 << 20


def command(
    answer: Annotated[Path, typer.Argument(help="The answer's JSON, as the till filed it.")],
    key: Annotated[Path, typer.Option(help="The private key of `[evidence] public_key`.")],
    boxes: Annotated[str, typer.Option("--from", help="The box's public key, or a file of keys.")],
    output: Annotated[Path, typer.Option(help="The new HTML file.")],
    template: Annotated[
        Path | None,
        typer.Option(help="A template, or a .bundle sealed to that key, to show its references."),
    ] = None,
) -> None:
    """Check an answer's proof and evidence, and write one printable page about the sale."""
    from paraph.daemon.maintenance.dispute import check_sale
    from paraph.daemon.maintenance.dispute.filed import find_answer
    from paraph.daemon.maintenance.dispute.report import render
    from paraph.daemon.maintenance.public_keys import read_pins
    from paraph.daemon.signers import all_references
    from paraph.daemon.wire.answers import Outcome
    from paraph.daemon.wire.bundle import open_bundle
    from paraph.daemon.wire.signers import DEFAULT_SIGNER
    from paraph.drivers.formats.model_files import read_template

    private_key, pins = read_private_key(key), read_pins(boxes)
    with naming(answer):
        sale = check_sale(find_answer(read_bounded(answer, MAX_ANSWER_BYTES)), private_key, pins)
    references: tuple[Signature, ...] = ()
    if template and template.suffix.lower() == ".bundle":
        with naming(template):
            text = as_text(read_bounded(template, MAX_ANSWER_BYTES)).strip()
            content = open_bundle(text, private_key, [pin.key for pin in pins])
            if (content.holds, content.customer) != ("template", sale.claims.customer):
                raise InputError("bad_bundle", "it is not the template of this sale's customer")
            accepted = sale.claims.outcome is Outcome.ACCEPTED
            wanted = sale.claims.signer or (DEFAULT_SIGNER if accepted else None)
            references = tuple(
                each for signer, each in all_references(content.data) if wanted in (None, signer)
            )
    elif template:
        references = read_template(template).references
    with new_private_file(output) as file:
        file.write(render(sale, references).encode())
    print(f"The proof and the evidence hold. The report is in {output}.")
