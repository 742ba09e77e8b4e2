"""The daemon's only source of time, so that a test or a soak run can give it another."""

import time
from pathlib import Path

SYNCHRONISED = Path("/run/systemd/timesync/synchronized")


class Clock:
    def mono(self) -> float:
        """For deadlines and durations."""
        return time.monotonic()

    def unix(self) -> float:
        """For display and `expires_at`. On a board without a clock chip it jumps."""
        return time.time()

    def synced(self) -> bool:
        return SYNCHRONISED.exists()
