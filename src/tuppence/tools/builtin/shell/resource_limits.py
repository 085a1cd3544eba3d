"""Limits on the memory, processes and CPU time of one sandboxed command."""

import os
import shutil
import time
from contextlib import suppress
from pathlib import Path

import psutil

MAX_PROCESSES = 512
MAX_THREADS = 2048
MIN_MEMORY_BYTES = 2 * 2**30
MEMORY_SHARE = 0.25
BUSY_CORES = 4
"""A process's CPU time is limited to the command's timeout times this many cores."""
CHECK_EVERY_S = 0.2


def memory_bytes() -> int:
    return max(MIN_MEMORY_BYTES, int(psutil.virtual_memory().total * MEMORY_SHARE))


def ulimits(timeout_s: float) -> str:
    """Shell commands that limit each process. One fails, harmlessly, where the user's own limit is lower."""
    # Older kernels count all of the user's threads, and not only the sandbox's.
    running = int(Path("/proc/loadavg").read_text().split()[3].partition("/")[2])
    limits = {
        "d": memory_bytes() // 1024,
        "u": running + MAX_THREADS,
        "t": int(timeout_s * BUSY_CORES) + 1,
        "c": 0,
    }
    return "".join(f"ulimit -{flag} {value} 2>/dev/null; " for flag, value in limits.items())


class ResourceLimits:
    """Limits a command's processes as a group, which the kernel does only for cgroups, and never for root."""

    def __init__(self) -> None:
        self._next_check = time.monotonic() + CHECK_EVERY_S

    def __call__(self, pid: int) -> str | None:
        """Which limit the sandbox with this process id has exceeded, if any."""
        if time.monotonic() < self._next_check:
            return None
        self._next_check = time.monotonic() + CHECK_EVERY_S
        try:
            processes = psutil.Process(pid).children(recursive=True)
        except psutil.Error:
            return None
        if len(processes) > MAX_PROCESSES:
            return f"it ran over {MAX_PROCESSES} processes at once"
        limit = memory_bytes()
        room = limit - sum(map(_scratch_bytes, processes[:1]))
        # The exact figure is slow to get, and the quick one counts shared pages once for each process.
        if all(sum(_used_bytes(each, exact) for each in processes) > room for exact in (False, True)):
            return f"it used over {limit / 2**30:.1f} GiB of memory"
        return None


def _used_bytes(process: psutil.Process, exact: bool) -> int:
    with suppress(psutil.Error):
        return int(process.memory_full_info().pss if exact else process.memory_info().rss)
    return 0


def _scratch_bytes(inside: psutil.Process) -> int:
    """The sandbox's own /tmp and /dev are kept in memory."""
    used = 0
    for name in ("tmp", "dev"):
        with suppress(OSError):
            theirs = Path(f"/proc/{inside.pid}/root/{name}")
            if theirs.stat().st_dev != Path(os.sep, name).stat().st_dev:
                used += shutil.disk_usage(theirs).used
    return used
