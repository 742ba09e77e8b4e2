import pytest

from tests.daemon.box import Box


@pytest.fixture
def box(tmp_path):
    """With alice enrolled."""
    box = Box(tmp_path / "state")
    box.enrol()
    return box
