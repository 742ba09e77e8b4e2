"""The entry point: lists the subcommands and turns errors into exit codes."""

import os
import sys
from importlib import import_module

import typer

from paraph.models.errors import InputError, ParaphError

COMMANDS = (
    *("demo", "run", "check", "request", "backup", "restore", "keys", "audit", "office"),
    *("pads", "record", "decode", "simulate"),
    *("enrol", "verify", "stability", "convert", "plot"),
    *("evaluate", "cohort", "calibrate"),
)


def main() -> None:
    # The matrices are small: a second BLAS thread only costs time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(help="Verify handwritten signatures at a till.")(lambda: None)
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        command = import_module(f"paraph.cli.{name}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    try:
        app(prog_name="paraph")
    except ParaphError as error:
        print(f"paraph: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
