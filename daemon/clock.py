"""The daemon's only source of time, so that a test or a soak run can give it another."""

import time
from pathlib import Path

SYNCHRONISED = Path("/run/systemd/timesync/synchronized")


class Clock:
    def mono(self) -> float:
        """Read the clock for deadlines and durations."""
        return time.monotonic()

    def unix(self) -> float:
        """Read the wall clock. It jumps on a board without a clock chip."""
        return time.time()

    def synced(self) -> bool:
        return SYNCHRONISED.exists()
