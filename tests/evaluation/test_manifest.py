import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from paraph.errors import InputError
from paraph.evaluation.manifest import by_writer, read_manifest

HEADER = "path,format,writer,label,session,forger\n"


def read(folder, text):
    (folder / "manifest.csv").write_text(text)
    return read_manifest(folder / "manifest.csv")


def test_rows_are_grouped_by_writer_in_capture_order(tmp_path):
    rows = "z.csv,csv,02,genuine,1,\nf.csv,,02,forgery,,3\nb.txt,svc,01,genuine\na.csv,,02,genuine"
    second, first = by_writer(read(tmp_path, HEADER + rows))
    assert (second.name, first.name) == ("02", "01")
    assert [entry.path for entry in second.genuine] == [tmp_path / "z.csv", tmp_path / "a.csv"]
    assert [(entry.format, entry.forger) for entry in second.forgeries] == [(None, "3")]


def test_a_manifest_from_a_windows_spreadsheet_is_read(tmp_path):
    text = "\ufeffPilot;;\r\nWriter;Label;Path;Format\r\n;;;\r\nZoë; Genuine ;day 1\\a.csv;CSV\r\n"
    [entry] = read(tmp_path, text)
    assert (entry.path, entry.writer, entry.genuine) == (tmp_path / "day 1/a.csv", "Zoë", True)


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ("a.csv,csv,1,forged", "line 2: label is 'forged', but must be genuine or forgery"),
        ("a.csv,csv,,genuine", "line 2: writer is empty"),
        ("a.csv,xls,1,genuine", "'xls' is not a format"),
        ("a.csv,csv,1,genuine\n./a.csv,csv,1,forgery", "line 3 repeats line 2"),
        ("a.csv,csv,Ann,genuine\nb.csv,csv,ann,genuine", "'ann' the same as 'Ann'"),
        ("a.csv,csv,007,genuine\nb.csv,csv,7,genuine", "'7' the same as '007'"),
    ],
)
def test_a_slip_is_refused_by_file_and_line(tmp_path, rows, cause):
    with pytest.raises(InputError, match=f"manifest.csv: .*{cause}"):
        read(tmp_path, HEADER + rows)


@given(pieces=st.lists(st.sampled_from(["a,,w,genuine", *',"\n\r\0/\\ é']), max_size=12))
def test_any_text_gives_entries_or_an_input_error(tmp_path_factory, pieces):
    with contextlib.suppress(InputError):
        for entry in read(tmp_path_factory.getbasetemp(), HEADER + "".join(pieces)):
            assert entry.writer
            entry.read()


@pytest.mark.parametrize(
    "corpus", ["mcyt", "mcyt-cohort", "svc2004-task1", "svc2004-task2", "susig-visual"]
)
def test_every_file_of_a_real_corpus_loads_with_a_likely_size(data, corpus):
    for entry in read_manifest(data / corpus / "manifest.csv"):
        signature = entry.read()
        assert 0.2 < signature.duration_s < 40, entry.path
        assert 30 < signature.ink_mm < 5000, entry.path
