import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.rig.postgres import running_postgres
from tests.rig.processes import PATIENCE_S

expect.set_options(timeout=PATIENCE_S * 1000)


@pytest.fixture(scope="module")
def browser():
    program = shutil.which("chromium")
    assert program, "this needs Chromium: run `make fleet-test`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def postgres_url():
    with running_postgres() as server:
        yield server.new_database()
