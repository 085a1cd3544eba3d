"""The worker's pulse: a page of shared memory, which others can read even while a call holds the worker's GIL."""

import ctypes
import fcntl
import mmap
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SOCKET, PULSE, CONTENTS = "socket", "pulse", "contents"
"""The files in the worker's folder."""

TICK_S = 0.1
STALL_S = 3.0
"""How long a call waits behind one that blocks, before it runs in a process of its own."""
LOAD_S = 120.0
"""How long the operator's files may take to import again."""

LOADING, SERVING, DOWN = range(3)


class Pulse(ctypes.Structure):
    """Times are `time.monotonic()`, which all processes share."""

    state: int
    beat_at: float
    """When the worker could last run Python."""
    loop_beat_at: float
    """When the event loop of the async tools last turned."""
    alone: int
    """The id of the only call that is running, or 0."""
    blocker: int
    """The id of the call that holds up that event loop, or 0."""

    _fields_ = (
        ("state", ctypes.c_int64),
        ("beat_at", ctypes.c_double),
        ("loop_beat_at", ctypes.c_double),
        ("alone", ctypes.c_int64),
        ("blocker", ctypes.c_int64),
    )


def open_pulse(folder: Path) -> Pulse:
    with (folder / PULSE).open("r+b") as file:
        return Pulse.from_buffer(mmap.mmap(file.fileno(), 0))


@contextmanager
def spared(folder: Path) -> Iterator[None]:
    """Keeps a frozen worker from being killed. It is a file lock, so it ends with a caller that crashes."""
    with (folder / PULSE).open("rb") as file:
        fcntl.flock(file, fcntl.LOCK_SH)
        yield


def is_spared(folder: Path) -> bool:
    with (folder / PULSE).open("rb") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
