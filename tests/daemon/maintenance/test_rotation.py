import io
import os
import shutil
import tempfile
from pathlib import Path

import pytest
from msgspec.structs import replace

from paraph.daemon.maintenance.backup import back_up
from paraph.daemon.maintenance.check import check_box
from paraph.daemon.maintenance.restore import restore
from paraph.daemon.maintenance.rotate import rotate
from paraph.daemon.store.database import StoreError
from tests.daemon.counter import Counter, genuine
from tests.daemon.maintenance.crashes import each_crash
from tests.daemon.test_audit import audit

KEYS = pytest.mark.parametrize("name", ["device.pem", "store.key"])


def assert_works(counter):
    """And an auditor who knows only the first key follows it."""
    box = Counter(counter.config.state_dir)
    assert box.verify(genuine(5))["outcome"] == "accepted"
    assert audit([*box.events(), *box.answers], counter.keys.device.public) == []
    box.store.close()


@KEYS
def test_a_crash_at_any_step_leaves_a_working_box(counter, name):
    counter.store.close()
    path = counter.config.state_dir / "keys" / name
    old, changed = path.read_bytes(), []
    for _ in each_crash(counter.config.state_dir, lambda: rotate(counter.config, name)):
        changed.append(path.read_bytes() != old)
        assert_works(counter)
    assert (changed[0], changed[-1]) == (False, True)


def test_the_former_store_key_opens_nothing(counter):
    [(wrapped,)] = counter.store.query("SELECT secret FROM store")
    counter.store.close()
    rotate(counter.config, "store.key")
    assert wrapped not in counter.files()
    with pytest.raises(StoreError, match="needs store key"):
        counter.start()


@KEYS
def test_a_credential_is_replaced_when_its_operator_installs_it(
    counter, name, tmp_path, monkeypatch
):
    counter.store.close()
    credentials = (counter.config.state_dir / "keys").rename(tmp_path / "credentials")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    old = (credentials / name).read_bytes()
    rotate(counter.config, name, tmp_path / "new")
    assert (credentials / name).read_bytes() == old
    Counter(counter.config.state_dir).store.close()
    (tmp_path / "new").replace(credentials / name)
    assert_works(counter)
    assert {path.name for path in counter.config.state_dir.iterdir()} == {
        "paraph.db",
        "store-created",
    }


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_no_file_of_its_own(counter, recovery, tmp_path):
    counter.store.close()
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)
        folder = shutil.copytree(counter.config.state_dir, Path(parent, "state"))
        for path in (folder, *folder.rglob("*")):
            os.chown(path, 4242, 4242)
        config = replace(counter.config, state_dir=folder)
        findings = check_box(config, counter.clock)
        assert [next(findings).result for _ in range(3)] == ["ok"] * 3
        back_up(config, tmp_path / "backup", recovery.public, counter.clock)
        assert {path.stat().st_uid for path in folder.rglob("*")} == {4242}
        rotate(config, "store.key")
        rotate(config, "device.pem")
        restore(config, io.BytesIO((tmp_path / "backup").read_bytes()), recovery, None, over=True)
        assert {path.stat().st_uid for path in folder.rglob("*")} == {4242}
        assert os.geteuid() == 0
