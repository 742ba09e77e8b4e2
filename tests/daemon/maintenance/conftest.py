import pytest

from paraph.daemon.wire.keys import PrivateKey


@pytest.fixture
def recovery():
    return PrivateKey.generate()
