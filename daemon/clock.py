"""The daemon's only source of time, so that a test or a soak run can give it another."""

import ctypes
import time
from datetime import UTC, datetime

_LIBC = ctypes.CDLL(None)
_UNSYNCHRONISED_US = 16_000_000  # The kernel's error bound stops here without a time source.


class Clock:
    def mono(self) -> float:
        """Read the clock for deadlines and durations."""
        return time.monotonic()

    def unix(self) -> float:
        """Read the wall clock. It jumps on a board without a clock chip."""
        return time.time()

    def synced(self) -> bool:
        """Ask the kernel, as `timedatectl` does, so that it holds for any time service."""
        timex = (ctypes.c_long * 64)()  # Zero modes only read. The fourth field is `maxerror`.
        return bool(_LIBC.adjtimex(timex) >= 0 and timex[3] < _UNSYNCHRONISED_US)


def rfc3339(unix_s: float) -> str:
    moment = datetime.fromtimestamp(unix_s, UTC)
    return moment.isoformat(timespec="milliseconds").replace("+00:00", "Z")
