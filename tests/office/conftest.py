import os

import pytest

from tests.office.chain import Chain
from tests.rig.postgres import running_postgres


@pytest.fixture(scope="session")
def postgres():
    with running_postgres() as server:
        yield server


@pytest.fixture
def database_url(request):
    """`make fleet-test` runs these same tests on PostgreSQL."""
    wanted = os.environ.get("PARAPH_TEST_DATABASE") == "postgresql"
    return request.getfixturevalue("postgres").new_database() if wanted else None


@pytest.fixture
def chain(tmp_path, database_url):
    chain = Chain(tmp_path, database_url)
    yield chain
    chain.database.close()


@pytest.fixture
def shops(chain):
    """Two tills, with alice enrolled at the first and known to the second."""
    north, south = chain.till("north"), chain.till("south")
    north.enrol()
    assert south.genuine() == ("accepted", None)
    return north, south
