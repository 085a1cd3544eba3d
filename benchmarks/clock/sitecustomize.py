"""On PYTHONPATH, this moves Tuppence's clock, in every process, by the seconds in the file that CLOCK_FILE names.

Ray keeps the true time, or a jump would fail its health checks.
With QUICK_SCHEDULES set, the scheduler looks at the clock every 5 ms and not every half second.
"""

import asyncio
import mmap
import os
import struct
import sys
import time
from pathlib import Path

_true_time = time.time
with Path(os.environ["CLOCK_FILE"]).open("rb") as _file:
    _offset = mmap.mmap(_file.fileno(), 0, access=mmap.ACCESS_READ)


class Clock:
    """Not a function, which would become a method wherever a class keeps it."""

    def __call__(self):
        caller = sys._getframe().f_back
        is_ours = caller and caller.f_globals.get("__name__", "").startswith("tuppence.")
        return _true_time() + (struct.unpack("d", _offset)[0] if is_ours else 0)


def _quick_sleep(delay, result=None, sleep=asyncio.sleep):
    is_tick = sys._getframe(1).f_globals.get("__name__") == "tuppence.schedules.scheduler" and delay < 1
    return sleep(0.005 if is_tick else delay, result)


time.time = Clock()
if os.environ.get("QUICK_SCHEDULES"):
    asyncio.sleep = _quick_sleep
