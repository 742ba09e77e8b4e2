import pytest

from tests.daemon.counter import Counter


@pytest.fixture
def counter(tmp_path):
    """With alice enrolled."""
    counter = Counter(tmp_path / "state")
    counter.enrol()
    return counter
