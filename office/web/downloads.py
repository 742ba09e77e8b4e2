"""The routes that programs and spreadsheets read."""

from collections.abc import Iterator

from flask import Blueprint, Response
from msgspec.structs import astuple
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from paraph.office.export import ExportFormat, as_csv, export, rfc_3339
from paraph.office.filters import FILTER_NAMES, EventFilter
from paraph.office.web import actions
from paraph.office.web.backend import backend
from paraph.office.web.metrics import OfficeCollector
from paraph.office.web.query import arguments, choice

ACTION_COLUMNS = ("time", "action", "origin", "customer", "box", "key_id", "detail")

routes = Blueprint("downloads", __name__)


@routes.get("/events.jsonl")
def events_as_json_lines() -> Response:
    content = _events(ExportFormat.JSONL, given=arguments(*FILTER_NAMES))
    return _download(content, name="events.jsonl", media_type="application/jsonl")


@routes.get("/events.csv")
def events_as_csv() -> Response:
    given = arguments(*FILTER_NAMES, "for")
    content = _events(_csv_format(given), given=given)
    return _download(content, name="events.csv", media_type="text/csv")


@routes.get("/actions.csv")
def actions_as_csv() -> Response:
    kind = _csv_format(arguments("for"))
    with backend().database.reading() as connection:
        found = actions.listing(connection)
    rows = ((rfc_3339(each.at_unix), *astuple(each)[1:]) for each in found)
    content = as_csv(ACTION_COLUMNS, [rows], kind=kind)
    return _download(content, name="actions.csv", media_type="text/csv")


@routes.get("/metrics")
def metrics() -> Response:
    return Response(generate_latest(OfficeCollector(backend())), content_type=CONTENT_TYPE_LATEST)


def _csv_format(given: dict[str, str]) -> ExportFormat:
    return ExportFormat(choice(given, "for", among=[ExportFormat.SPREADSHEET]) or ExportFormat.CSV)


def _events(kind: ExportFormat, *, given: dict[str, str]) -> Iterator[bytes]:
    database = backend().database
    with database.reading() as connection:
        EventFilter.parse(given).require_known(connection)
    return export(database, kind, **given)


def _download(content: Iterator[bytes], *, name: str, media_type: str) -> Response:
    headers = {"Content-Disposition": f"attachment; filename={name}"}
    return Response(content, headers=headers, mimetype=media_type)
