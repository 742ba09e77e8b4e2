import resource

import pytest

from paraph.drivers.formats import MAX_FILE_BYTES, read_signature, write_signature
from paraph.errors import InputError
from paraph.files import write_private
from paraph.simulator.signers import Signer


@pytest.mark.parametrize(
    ("name", "format"), [("a.CSV", "csv"), ("a.iso", "iso"), ("a.json", "signature-pad")]
)
def test_the_extension_decides_and_the_file_is_private(tmp_path, name, format):
    write_signature(tmp_path / name, Signer(1).sign(0))
    assert read_signature(tmp_path / name).pad == format
    assert (tmp_path / name).stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(
    ("text", "format"), [("1\r\n1 2 3 0 400 500 6\r\n", "svc"), ("0 1 2 3 0 4 5\n", "mcyt-text")]
)
def test_the_layout_tells_the_two_txt_formats_apart(tmp_path, text, format):
    (tmp_path / "a.TXT").write_text(text)
    assert read_signature(tmp_path / "a.TXT").pad == format


def test_an_unknown_extension_needs_a_format(tmp_path):
    path = tmp_path / "a.dat"
    write_signature(path, Signer(1).sign(0), "csv")
    with pytest.raises(InputError, match=r"a\.dat: its extension .* csv, iso"):
        read_signature(path)
    assert read_signature(path, "CSV").pad == "csv"


def test_errors_name_the_file(tmp_path):
    with pytest.raises(InputError, match=r"gone\.csv: No such file"):
        read_signature(tmp_path / "gone.csv")
    with pytest.raises(InputError, match=r"a\.sig: susig cannot be written"):
        write_signature(tmp_path / "a.sig", Signer(1).sign(0))


def test_a_huge_file_is_refused_unread(tmp_path):
    with (tmp_path / "a.csv").open("wb") as file:
        file.truncate(100 * MAX_FILE_BYTES)
    with pytest.raises(InputError, match="limit of 16 MiB"):
        read_signature(tmp_path / "a.csv")


def test_a_write_that_fails_half_way_leaves_the_old_file_and_no_draft(tmp_path):
    path = tmp_path / "kept"
    path.write_bytes(b"old")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            write_private(path, bytes(2000))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.read_bytes() for file in tmp_path.iterdir()] == [b"old"]
