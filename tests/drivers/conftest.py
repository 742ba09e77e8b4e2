import pytest


@pytest.fixture(scope="session")
def recordings(data):
    return data / "recordings"
