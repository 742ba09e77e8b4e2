import os

import pytest

from tests.office.fleet import Fleet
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
def fleet(tmp_path, database_url):
    fleet = Fleet(tmp_path, database_url)
    yield fleet
    fleet.database.close()


@pytest.fixture
def shops(fleet):
    """Two boxes, with alice enrolled at the first and known to the second."""
    north, south = fleet.box("north"), fleet.box("south")
    north.enrol()
    assert south.genuine() == ("accepted", None)
    return north, south
