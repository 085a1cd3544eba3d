"""The doctor's checks on what the service needs of this machine: a home, disk, memory and open files."""

import math
import os
import resource
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

from tuppence.config.home import Home
from tuppence.config.schema import Config
from tuppence.doctor.findings import Diagnosis

LOW_BYTES, SHORT_BYTES = 5 * 10**9, 5 * 10**8
SERVICE_BYTES = 1_400_000_000
OWN_FILES = 256
"""What one of the service's processes keeps open besides its tasks' connections."""


def gb(size_bytes: float) -> str:
    return f"{size_bytes / 1e9:.1f} GB"


def nearest_existing(path: Path) -> Path:
    return next(each for each in (path, *path.parents) if os.path.lexists(each))


def write_problem(folder: Path) -> str | None:
    """Why nothing can be written in a folder, which need not exist yet."""
    try:
        tempfile.TemporaryFile(dir=nearest_existing(folder)).close()
    except OSError as error:
        return f"{folder} cannot be written: {error.strerror}"
    return None


def unwritable_home(home: Home) -> Diagnosis | None:
    fix = "make it yours and writable, or set another TUPPENCE_HOME"
    if problem := write_problem(home.path):
        return Diagnosis("home", "problem", problem, fix)
    for path in (*home.path.glob(f"{home.database.name}*"), home.log, home.lock):
        if path.exists() and not os.access(path, os.R_OK | os.W_OK):
            return Diagnosis("home", "problem", f"{path} cannot be written", fix)
    return None


def free_bytes(folder: Path) -> int:
    return shutil.disk_usage(nearest_existing(folder)).free


def disk(home: Home) -> Diagnosis:
    free = free_bytes(home.path)
    detail = f"{gb(free)} free for {home.path}"
    if free >= LOW_BYTES:
        return Diagnosis("disk", "ok", detail)
    fix = "free some, or set retention.transcript_days; on a full disk no paid call is made"
    return Diagnosis("disk", "problem" if free < SHORT_BYTES else "note", detail, fix)


def memory_bytes(proc: Path = Path("/proc/self"), cgroups: Path = Path("/sys/fs/cgroup")) -> int:
    """The machine's memory, or the lowest limit on this process's cgroup and those above it."""
    limits = [psutil.virtual_memory().total]
    for file in _limit_files(proc, cgroups):
        with suppress(OSError, ValueError):
            limits.append(int(file.read_text()))
    return min(limits)


def _limit_files(proc: Path, cgroups: Path) -> Iterator[Path]:
    with suppress(OSError):
        for line in (proc / "cgroup").read_text().splitlines():
            _, controllers, name = line.split(":", 2)
            group = Path(name.lstrip("/"))
            for each in (group, *group.parents):
                if not controllers:
                    yield cgroups / each / "memory.max"
                elif "memory" in controllers.split(","):
                    yield cgroups / "memory" / each / "memory.limit_in_bytes"


def memory(total_bytes: int) -> Diagnosis:
    detail = f"{gb(total_bytes)}, of which the service takes about {gb(SERVICE_BYTES)}"
    if total_bytes >= SERVICE_BYTES:
        return Diagnosis("memory", "ok", detail)
    detail = f"{gb(total_bytes)}, and the service needs about {gb(SERVICE_BYTES)}"
    return Diagnosis("memory", "problem", detail, "add memory, or raise the container's or the unit's limit")


def open_files(config: Config) -> Iterator[Diagnosis]:
    """A loop has a connection for each of its tasks, and the API one for each client that waits."""
    server = config.server
    # Ray raises the soft limit to the hard one.
    limit, wanted = resource.getrlimit(resource.RLIMIT_NOFILE)[1], server.max_running + OWN_FILES
    if limit != resource.RLIM_INFINITY and limit < wanted:
        least = math.ceil(server.max_running / server.loops) + OWN_FILES
        detail = f"a process may have {limit:,} open files, and server.max_running may need {wanted:,}"
        fix = "raise the hard limit (`ulimit -Hn`, or systemd's LimitNOFILE), or lower server.max_running"
        yield Diagnosis("files", "problem" if limit < least else "note", detail, fix)
