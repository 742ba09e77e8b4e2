"""`paraph import` and `paraph office import`: enrol each writer of a manifest as that customer."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from paraph.cli.options import ConfigOption, JsonOption

ManifestArgument = Annotated[
    Path, typer.Argument(help="A CSV with the columns path, writer and label, one row a file.")
]
DryRunOption = Annotated[
    bool, typer.Option("--dry-run", help="Say who would be enrolled, and change nothing.")
]


def command(
    manifest: ManifestArgument,
    config: ConfigOption,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Enrol new customers from signature files, also while the daemon runs."""
    from paraph.cli.importing import import_manifest
    from paraph.daemon.config import load_config
    from paraph.daemon.maintenance.imports import BoxImport

    with closing(BoxImport(load_config(config), dry_run=dry_run)) as box:
        import_manifest(manifest, box, dry_run=dry_run, as_json=as_json)


def import_into_office(
    manifest: ManifestArgument,
    config: ConfigOption,
    dry_run: DryRunOption = False,
    as_json: JsonOption = False,
) -> None:
    """Enrol new customers from signature files, for every box, also while the office runs."""
    from paraph.cli.importing import import_manifest
    from paraph.office.config import load_office_config
    from paraph.office.database import OfficeDatabase
    from paraph.office.imports import OfficeImport

    with closing(OfficeImport(OfficeDatabase(load_office_config(config), create=False))) as office:
        import_manifest(manifest, office, dry_run=dry_run, as_json=as_json)
