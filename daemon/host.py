"""Readings of the box itself. Each is None where the kernel does not offer it."""

import resource
import shutil
from pathlib import Path


def temperature_c(sysfs: Path = Path("/sys")) -> float | None:
    millidegrees = _number(sysfs / "class/thermal/thermal_zone0/temp")
    return None if millidegrees is None else millidegrees / 1000


def undervoltage(sysfs: Path = Path("/sys")) -> int | None:
    """1 while a Raspberry Pi's firmware reports a sagging supply."""
    for sensor in sysfs.glob("class/hwmon/*"):
        if _words(sensor / "name") == ["rpi_volt"]:
            return _number(sensor / "in0_lcrit_alarm")
    return None


def resident_bytes() -> int | None:
    pages = _number(Path("/proc/self/statm"), index=1)
    return None if pages is None else pages * resource.getpagesize()


def disk_free_bytes(folder: Path) -> int | None:
    try:
        return shutil.disk_usage(folder).free
    except OSError:
        return None


def _number(path: Path, index: int = 0) -> int | None:
    words = _words(path)
    return int(words[index]) if words else None


def _words(path: Path) -> list[str]:
    try:
        return path.read_text().split()
    except OSError:
        return []
