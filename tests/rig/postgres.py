"""A PostgreSQL server of the test's own, which listens only on a socket in its folder."""

import os
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import psycopg

from tests.rig.processes import PATIENCE_S, wait_for


class Postgres:
    def __init__(self, folder):
        self._folder = folder

    def url(self, name="postgres"):
        return f"postgresql://paraph@/{name}?host={self._folder}"

    def new_database(self):
        name = f"office_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True
        return False


@contextmanager
def running_postgres(*, durable=False):
    found = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    assert found, "this needs PostgreSQL: run `make fleet-test`"
    # It refuses to run as root, and no other user can enter pytest's folders.
    with tempfile.TemporaryDirectory(prefix="paraph-pg-", dir="/tmp") as folder:
        as_user = {"cwd": folder, "stdout": subprocess.DEVNULL}
        if os.geteuid() == 0:
            shutil.chown(folder, "nobody")
            as_user["user"] = "nobody"
        setup = ["--username=paraph", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run([found[-1], *setup, "data"], check=True, **as_user)
        options = ["-D", "data", "-k", folder, "-h", "", "-c", "log_min_messages=fatal"]
        options += [] if durable else ["-F"]
        with subprocess.Popen([found[-1].with_name("postgres"), *options], **as_user) as process:
            try:
                server = Postgres(folder)
                wait_for(server.answers, "PostgreSQL")
                yield server
            finally:
                process.send_signal(signal.SIGINT)  # which does not wait for clients to leave
                process.wait(PATIENCE_S)
