"""The entry point: lists the subcommands and turns errors into exit codes."""

import io
import os
import sys
from importlib import import_module
from keyword import iskeyword
from typing import NoReturn

import typer

from paraph.errors import InputError, ParaphError

COMMANDS = (
    "demo", "run", "check", "request", "backup", "restore", "keys", "audit", "dispute", "office",
    "import", "tune",
    "pads", "record", "decode", "simulate",
    "enrol", "verify", "stability", "convert", "plot",
    "evaluate", "cohort", "calibrate",
)  # fmt: skip


def main() -> None:
    # The matrices are small: a second BLAS thread only costs time and memory.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):
        # By line, a full disk or a closed pipe shows at the `print` and not at the exit.
        sys.stdout.reconfigure(errors="backslashreplace", line_buffering=True)
    try:
        sys.exit(_build_app()(prog_name="paraph", standalone_mode=False) or 0)
    except typer.TyperException as error:
        _fail(_usage_message(error), 2)
    except ParaphError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except OSError as error:
        sys.stdout = None  # Otherwise the unwritten output would fail again at the exit.
        _fail(str(error), 1)
    except (KeyboardInterrupt, typer.Abort):
        sys.exit(130)


def _build_app() -> typer.Typer:
    """Load only the command that was asked for, because importing them all is slow."""
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(help="Verify handwritten signatures at a till.")(lambda: None)
    for name in [name for name in sys.argv[1:2] if name in COMMANDS] or COMMANDS:
        command = import_module(f"paraph.cli.{name}{'_' * iskeyword(name)}").command
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _usage_message(error: typer.TyperException) -> str:
    """The message is empty if the help has been shown in its place."""
    cause = " ".join(error.format_message().split())
    context = getattr(error, "ctx", None)
    return cause and f"{cause} (see `{context.command_path if context else 'paraph'} --help`)"


def _fail(message: str, exit_code: int) -> NoReturn:
    if message:
        print(f"paraph: {message}", file=sys.stderr)
    sys.exit(exit_code)
