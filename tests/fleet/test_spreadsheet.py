"""The CSV for a spreadsheet, as LibreOffice Calc reads it."""

import codecs
import shutil
import subprocess
from contextlib import closing
from xml.etree import ElementTree

import pytest

from tests.office.fleet import Fleet
from tests.office.page import browser, sell

NUMBER_LIKE = ["000123", "12345678901234567890", "1e5", "1.50", "1,5", "3/4", "2027-01-15", "12:30"]
NUMBER_LIKE += ["50%", "$5", "(5)", "TRUE", "Jan 5", "5 pm"]
PLAIN = ["Zoë Müller", "山田", 'a;b,"c"', "till-1"]
FORMULAS = ["=1+1", '=1&"x"', "@A1", "-5"]

# The import dialog offers these. It takes the character set, 76, from the byte-order mark.
DIALOG_DEFAULTS = "44/59/9,34,76,1,,1033,false,false,false,false,false,0,false"
WITH_DATES_AND_FORMULAS = "44/59/9,34,76,1,,1033,false,true,false,false,false,0,true"


def cells_of(row):
    """Give each cell's type and the text that it shows. A tab is an element, and shows nothing."""
    for cell in row.iterfind("{*}table-cell"):
        given = {name.rpartition("}")[2]: value for name, value in cell.attrib.items()}
        shown = "".join(text for line in cell.iterfind("{*}p") for text in line.itertext())
        yield from [(given.get("value-type"), shown)] * int(given.get("number-columns-repeated", 1))


@pytest.mark.parametrize("options", [DIALOG_DEFAULTS, WITH_DATES_AND_FORMULAS])
def test_ids_keep_their_accents_and_zeros_scores_are_numbers_and_no_formula_runs(tmp_path, options):
    fleet = Fleet(tmp_path)
    with closing(fleet.database):
        box = fleet.box("north")
        for text in NUMBER_LIKE + PLAIN + FORMULAS:
            sell(box, text, customer=text, verdict="rejected")
        fleet.run()
        content = browser(fleet).get("/events.csv?for=spreadsheet").data
    assert content.startswith(codecs.BOM_UTF8)
    assert content.count(b"\ttill-1") == 0
    (tmp_path / "events.csv").write_bytes(content)
    program = shutil.which("soffice")
    assert program, "this needs LibreOffice: run `make fleet-test`"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    conversion = [f"--infilter=CSV:{options}", "--convert-to", "fods", "events.csv"]
    subprocess.run([program, profile, *conversion], cwd=tmp_path, check=True, capture_output=True)

    sheet = ElementTree.parse(tmp_path / "events.fods")
    header, *rows = (list(cells_of(row)) for row in sheet.iterfind(".//{*}table-row"))
    columns = {name: cells for (_, name), *cells in zip(header, *rows, strict=True)}
    wanted = [("string", text) for text in NUMBER_LIKE + PLAIN + [f"'{text}" for text in FORMULAS]]
    assert columns["transaction"] == columns["customer"] == wanted
    assert set(columns["score"]) == {("float", "-3")}
    assert header[0] == ("string", "time")
