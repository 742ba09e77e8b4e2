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
from tests.daemon.box import Box, genuine
from tests.daemon.maintenance.crashes import each_crash
from tests.daemon.test_audit import audit

KEYS = pytest.mark.parametrize("name", ["device.pem", "store.key"])


def assert_works(box):
    """And an auditor who knows only the first key follows it."""
    second = Box(box.config.state_dir)
    assert second.verify(genuine(5))["outcome"] == "accepted"
    assert audit([*second.events(), *second.answers], box.keys.device.public) == []
    second.store.close()


@KEYS
def test_a_crash_at_any_step_leaves_a_working_box(box, name):
    box.store.close()
    path = box.config.state_dir / "keys" / name
    old, changed = path.read_bytes(), []
    for _ in each_crash(box.config.state_dir, lambda: rotate(box.config, name)):
        changed.append(path.read_bytes() != old)
        assert_works(box)
    assert (changed[0], changed[-1]) == (False, True)


def test_the_former_store_key_opens_nothing(box):
    [(wrapped,)] = box.store.query("SELECT secret FROM store")
    box.store.close()
    rotate(box.config, "store.key")
    assert wrapped not in box.files()
    box.start()
    assert "needs store key" in box.store.fault.message


@KEYS
def test_a_credential_is_replaced_when_its_operator_installs_it(box, name, tmp_path, monkeypatch):
    box.store.close()
    credentials = (box.config.state_dir / "keys").rename(tmp_path / "credentials")
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    old = (credentials / name).read_bytes()
    rotate(box.config, name, tmp_path / "new")
    assert (credentials / name).read_bytes() == old
    Box(box.config.state_dir).store.close()
    (tmp_path / "new").replace(credentials / name)
    assert_works(box)
    assert {path.name for path in box.config.state_dir.iterdir()} == {
        "paraph.db",
        "store-created",
    }


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_leaves_no_file_of_its_own(box, recovery, tmp_path):
    box.store.close()
    with tempfile.TemporaryDirectory() as parent:
        Path(parent).chmod(0o755)
        folder = shutil.copytree(box.config.state_dir, Path(parent, "state"))
        for path in (folder, *folder.rglob("*")):
            os.chown(path, 4242, 4242)
        config = replace(box.config, state_dir=folder)
        findings = check_box(config, box.clock)
        assert [next(findings).result for _ in range(3)] == ["ok"] * 3
        back_up(config, tmp_path / "backup", recovery.public, box.clock)
        assert {path.stat().st_uid for path in folder.rglob("*")} == {4242}
        rotate(config, "store.key")
        rotate(config, "device.pem")
        restore(config, io.BytesIO((tmp_path / "backup").read_bytes()), recovery, None, over=True)
        assert {path.stat().st_uid for path in folder.rglob("*")} == {4242}
        assert os.geteuid() == 0
