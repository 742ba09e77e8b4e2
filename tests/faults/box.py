"""A rig whose daemon has a disk and a wall clock that can be made to fail.

libfiu makes the daemon's own system calls return errors, and libfaketime shifts the time that it
reads. Neither needs root, and the machine's disk and clock are left alone.
"""

import errno
import os
import sys
import time
from pathlib import Path

from tests.rig import Rig, wait_for

DISK_FAULTS = {
    "full disk": ("posix/io/rw/pwrite", errno.ENOSPC),
    "read-only disk": ("posix/io/rw/pwrite", errno.EROFS),
    "failing fsync": ("posix/io/sync/fdatasync", errno.EIO),
}
LIBRARIES = ("*/faketime/libfaketimeMT.so.1", "fiu/fiu_run_preload.so", "fiu/fiu_posix_preload.so")


class FaultyBox(Rig):
    def __init__(self, folder, **daemon):
        found = [str(path) for name in LIBRARIES for path in Path("/usr/lib").glob(name)]
        assert len(found) == len(LIBRARIES), "this needs libfaketime and fiu-utils: `make setup`"
        self._offset, self._pipes = folder / "clock-offset", folder / "fiu"
        env = {
            "LD_PRELOAD": " ".join(found),
            "PYTHONPATH": os.pathsep.join([str(Path(__file__).with_name("site")), *sys.path]),
            "FAKETIME_TIMESTAMP_FILE": str(self._offset),
            "FAKETIME_CACHE_DURATION": "1",
            "FAKETIME_DONT_FAKE_MONOTONIC": "1",
            "FAKETIME_DISABLE_SHM": "1",
            "NO_FAKE_STAT": "1",
            "FIU_CTRL_FIFO": str(self._pipes),
        }
        super().__init__(folder, env=env, **daemon)
        self._failing_call = None
        self.shift_clock(0)

    def shift_clock(self, days):
        draft = self._offset.with_suffix(".new")
        draft.write_text(f"{days:+}d\n")
        draft.replace(self._offset)

    def break_disk(self, fault, share=1):
        """That share of the calls fails, also after a restart, until `mend_disk`."""
        self._failing_call, code = DISK_FAULTS[fault]
        order = f"enable_random name={self._failing_call},failinfo={code},probability={share}"
        self.daemon.env["FIU_ENABLE"] = order
        self._order(order)

    def mend_disk(self):
        del self.daemon.env["FIU_ENABLE"]
        self._order(f"disable name={self._failing_call}")

    def start_daemon(self):
        """Returns how long it took to reach the broker."""
        since, began = self.client.mark(), time.monotonic()
        self.daemon.start()
        self.client.wait("metrics", since)
        return time.monotonic() - began

    def _order(self, order):
        assert self.daemon.process.poll() is None, self.daemon.log.read_text()
        pipes = f"{self._pipes}-{self.daemon.process.pid}"
        wait_for(Path(f"{pipes}.out").exists)
        Path(f"{pipes}.in").write_text(f"{order}\n")
        with Path(f"{pipes}.out").open() as replies:
            assert replies.readline() == "0\n"
