"""Keeps a process's keys and pen data off the disk."""

import ctypes
import resource

_MCL_CURRENT, _MCL_FUTURE, _MCL_ONFAULT = 1, 2, 4  # With the last, only used pages take memory.

SWAP_WARNING = "memory cannot be locked, so keys could reach swap; set LimitMEMLOCK=infinity"


def keep_memory_off_disk() -> bool:
    """Forbid core dumps and swapping, and say whether the second was allowed.

    systemd's MemorySwapMax needs the memory cgroup, and a Raspberry Pi boots without that.
    """
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    try:  # Under a finite limit, locking would make a later allocation fail.
        resource.setrlimit(resource.RLIMIT_MEMLOCK, (resource.RLIM_INFINITY,) * 2)
    except ValueError:
        return False
    return not ctypes.CDLL(None).mlockall(_MCL_CURRENT | _MCL_FUTURE | _MCL_ONFAULT)
