import pytest

from tests.rig.postgres import running_postgres


@pytest.fixture
def postgres_url():
    with running_postgres() as server:
        yield server.new_database()
