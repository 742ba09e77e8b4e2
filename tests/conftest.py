"""Fixtures and settings for the whole suite."""

import os
import signal
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")
# A run in the background ignores Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

settings.register_profile("paraph", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("paraph")


@pytest.fixture(scope="session")
def data():
    """The folder of real signatures and pad recordings, which the project may not ship."""
    folder = os.environ.get("PARAPH_DATA")
    if not folder or not Path(folder).is_dir():
        pytest.skip("needs real signatures or recordings: set PARAPH_DATA (docs/development.md)")
    return Path(folder)
