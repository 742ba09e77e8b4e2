"""Copies the office's database to a SQLite file and back, whichever database it uses."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from sqlalchemy import URL, Connection, delete, insert, select, text
from sqlalchemy.exc import DBAPIError

from paraph.errors import InputError
from paraph.files import naming, new_private_file, require_new
from paraph.office import devices, migrations
from paraph.office.config import OfficeConfig
from paraph.office.database import SCRUB, SQLITE_FILE, OfficeDatabase, make_engine
from paraph.office.tables import metadata, office

ROWS_AT_A_TIME = 500


def back_up(database: OfficeDatabase, path: Path) -> None:
    """Write the database as it is at one moment. The office goes on working meanwhile."""
    require_new(path)
    with naming(path.parent):
        scratch = tempfile.TemporaryDirectory(dir=path.parent, prefix=".paraph-")
    with scratch as folder:
        draft = Path(folder, SQLITE_FILE)
        with _opened(draft, path) as target, database.reading() as source:
            _copy(source, target)
        with new_private_file(path) as file, naming(path), draft.open("rb") as content:
            shutil.copyfileobj(content, file)


def restore(config: OfficeConfig, path: Path) -> None:
    """Replace all that the database holds, in one transaction. The backup is left as it is."""
    with tempfile.TemporaryDirectory() as folder:
        with naming(path):
            draft = Path(shutil.copyfile(path, Path(folder, SQLITE_FILE)))
        with _opened(draft, path) as source:
            if source.scalar(select(office.c.key_id)) is None:
                raise InputError("bad_backup", f"{path} is not a backup of an office")
            database = OfficeDatabase(config, create=False, restoring=True)
            with closing(database), database.changing() as target:
                _copy(source, target)
                if target.dialect.name == "postgresql":
                    target.execute(text("SELECT setval('events_id_seq', max(id)) FROM events"))
                database.adopt_keys(target)
                devices.renew_tickets(target)
                target.info[SCRUB] = True


@contextmanager
def _opened(draft: Path, shown: Path) -> Iterator[Connection]:
    engine = make_engine(URL.create("sqlite", database=str(draft)))
    try:
        with engine.begin() as connection:
            migrations.upgrade(connection)
            yield connection
    except DBAPIError as error:
        raise InputError("bad_backup", f"cannot use {shown}: {error.orig}") from None
    finally:
        engine.dispose()


def _copy(source: Connection, target: Connection) -> None:
    for table in metadata.sorted_tables:
        target.execute(delete(table))
        rows = source.execute(select(table).execution_options(yield_per=ROWS_AT_A_TIME))
        for part in rows.mappings().partitions():
            target.execute(insert(table), [dict(row) for row in part])
