"""Backup and restore, and the hold on a restored box."""

import io
import os
from contextlib import closing

import pytest
from msgspec.structs import replace

from paraph.daemon.maintenance import backup as archive
from paraph.daemon.maintenance.backup import back_up
from paraph.daemon.maintenance.restore import inspect, restore
from paraph.daemon.store.database import StoreError
from paraph.daemon.store.state_dir import lock_state_dir
from paraph.daemon.wire.keys import PrivateKey
from paraph.errors import InputError, ParaphError
from tests.daemon.box import Box, ending, genuine
from tests.daemon.maintenance.crashes import each_crash

ASK = {"customer": "alice", "transaction": "t"}


def backup_of(box, recovery):
    path = box.config.state_dir.with_name("backup")
    back_up(box.config, path, recovery.public, box.clock)
    return path.read_bytes()


def restored(box, backup, recovery, folder):
    restore(replace(box.config, state_dir=folder), io.BytesIO(backup), recovery, None, over=False)
    return Box(folder)


def snapshot(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_restored_box_serves_only_the_admin_until_it_is_resumed(box, recovery, tmp_path):
    box.enrol("bob")
    box.enrol("carol")
    answer = box.verify(genuine(5))
    second = restored(box, backup_of(box, recovery), recovery, tmp_path / "new")
    assert second.keys.device.public.key_id == box.keys.device.public.key_id

    second.start()
    assert ending(second.verify(genuine(6))) == ("no_decision", "restored")
    assert ending(second.ask("enrol", customer="dave")) == ("failed", "restored")
    assert ending(second.ask("confirm", target=answer["request_id"])) == ("failed", "restored")
    assert ending(second.ask("export", customer="bob", peer="till-4")) == ("failed", "restored")
    assert second.ask("verify", request_id=answer["request_id"], **ASK) == answer
    assert second.ask("erase", customer="bob")["outcome"] == "done"
    assert second.ask("lock", customer="carol")["outcome"] == "done"
    assert [second.ask("resume")["outcome"] for _ in range(2)] == ["done", "done"]

    first, *others = second.events()
    assert first["epoch"] != first["backup_epoch"] == box.store.epoch
    assert (first["seq"], first["previous"], first["backup_seq"]) == (1, "", 4)
    assert [event["action"] for event in others] == ["erase", "lock", "resume"]
    assert second.verify(genuine(6))["outcome"] == "accepted"
    assert ending(second.verify(genuine(5))) == ("rejected", "replay")
    assert second.verify(genuine(6), "bob")["reason"] == "not_enrolled"
    assert second.verify(genuine(6), "carol")["reason"] == "locked"
    assert second.ask("confirm", target=answer["request_id"])["reason"] == "not_confirmable"


def test_a_request_that_ran_during_the_backup_gets_no_second_answer(box, recovery, tmp_path):
    request_id = box.send("verify", **ASK)
    backup = backup_of(box, recovery)
    box.sign(genuine(5))
    assert box.answers[-1]["outcome"] == "accepted"
    second = restored(box, backup, recovery, tmp_path / "new")
    assert second.answers == []
    assert second.ask("result", target=request_id)["reason"] == "unknown_request"


def test_a_backup_shows_nothing_and_opens_only_whole(box, recovery, monkeypatch):
    monkeypatch.setattr(archive, "PIECE_BYTES", 4096)
    backup, frame = backup_of(box, recovery), 4 + 12 + 4096 + 16
    for secret in (b"PRIVATE KEY", b"SQLite", b"shop", box.store.raw_secret):
        assert secret not in backup
    events = io.BytesIO()
    assert inspect(box.config, io.BytesIO(backup), recovery, events).customers == 1
    assert events.getvalue() == box.store.events.read(1, 9)[0].encode() + b"\n"

    box.store.close()
    before, end = snapshot(box.config.state_dir), len(backup) - 32
    flipped = backup[:9999] + bytes([backup[9999] ^ 1]) + backup[10_000:]
    for spoilt, key, cause in [
        (backup, PrivateKey.generate(), "another key"),
        (backup[:end], recovery, "cut short"),
        (backup[: end - frame] + backup[end:], recovery, "damaged"),
        (flipped, recovery, "damaged"),
        (backup.replace(b"backup 1", b"backup 2", 1), recovery, "format 2"),
        (b"", recovery, "not a file from"),
    ]:
        with pytest.raises(InputError, match=cause):
            restore(box.config, io.BytesIO(spoilt), key, None, over=True)
        assert snapshot(box.config.state_dir) == before


def test_a_store_is_replaced_only_on_purpose_and_is_kept(box, recovery):
    backup, config = backup_of(box, recovery), box.config
    box.enrol("bob")
    box.store.close()
    with pytest.raises(InputError, match="--replace"):
        restore(config, io.BytesIO(backup), recovery, None, over=False)
    with pytest.raises(InputError, match='device = "till"'):
        restore(replace(config, device="other"), io.BytesIO(backup), recovery, None, over=True)
    with lock_state_dir(config.state_dir), pytest.raises(ParaphError, match="stop it first"):
        restore(config, io.BytesIO(backup), recovery, None, over=True)

    _, aside = restore(config, io.BytesIO(backup), recovery, None, over=True)
    assert Box(config.state_dir).store.customers.find("bob") is None
    assert Box(aside).store.customers.find("bob")


def test_a_damaged_store_is_not_backed_up(box, recovery, tmp_path):
    box.store.close()
    os.truncate(box.store.path, 20_000)
    with pytest.raises(StoreError):
        backup_of(box, recovery)
    assert list(tmp_path.iterdir()) == [box.config.state_dir]


def test_a_crash_in_a_restore_never_leaves_an_empty_store(box, recovery):
    backup, folder, found = backup_of(box, recovery), box.config.state_dir, []
    box.store.close()

    def work():
        restore(box.config, io.BytesIO(backup), recovery, None, over=True)

    for _ in each_crash(folder, work):
        found.append("none")
        if not (store := Box(folder).store).fault:
            assert store.customers.find("alice")
            found[-1] = "restored" if store.restored else "old"
            store.close()
        work()
        with closing(Box(folder).store) as store:
            assert store.restored
    assert list(dict.fromkeys(found)) == ["old", "none", "restored"]


def test_a_restore_keeps_the_store_credential(box, recovery, tmp_path, monkeypatch):
    backup, credentials = backup_of(box, recovery), tmp_path / "credentials"
    credentials.mkdir()
    (credentials / "store.key").write_bytes(store_key := os.urandom(32))
    (credentials / "device.pem").write_bytes(PrivateKey.generate().to_pem())
    monkeypatch.setenv("CREDENTIALS_DIRECTORY", str(credentials))
    second = restored(box, backup, recovery, tmp_path / "new")
    assert second.store.customers.find("alice")
    assert (credentials / "store.key").read_bytes() == store_key
    assert (credentials / "device.pem").read_bytes() == box.keys.device.to_pem()
