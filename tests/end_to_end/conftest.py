import pytest

from paraph.simulator.bench import through_pad
from tests.daemon.box import Box, genuine
from tests.rig import Rig


def with_alice(folder):
    """Enrols her ahead of the daemon, as signing five times takes a quarter of a minute."""
    box = Box(folder / "state")
    references = [through_pad("wacom-v", genuine(attempt)) for attempt in range(5)]
    assert box.ask("enrol", *references, customer="alice")["outcome"] == "done"
    box.store.close()
    return folder


@pytest.fixture
def rig(tmp_path):
    with Rig(with_alice(tmp_path), settings={"metrics_interval_s": 1}) as rig:
        yield rig
