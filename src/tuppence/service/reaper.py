"""A small process that outlives the service just long enough to end whatever that left running.

After a `kill -9` some of Ray's processes wait a minute for the others to return, and would hold ports and memory.
"""

import os
import select
import subprocess
import sys
from contextlib import suppress

import psutil

from tuppence.service.processes import end_processes, is_alive

STARTING_POLL_S = 0.25
POLL_S = 15.0
"""Once the service is ready, new processes descend from those that are known, and are found through them."""


def start_reaper() -> subprocess.Popen[bytes]:
    """The reaper acts when its stdin closes, which it does however this process ends."""
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


def slow_down(reaper: subprocess.Popen[bytes]) -> None:
    assert reaper.stdin
    with suppress(BrokenPipeError):
        os.write(reaper.stdin.fileno(), b".")


def _watch(service: psutil.Process) -> None:
    known: set[psutil.Process] = set()
    poll_s = STARTING_POLL_S
    while True:
        if select.select([sys.stdin], [], [], poll_s)[0]:
            if not os.read(sys.stdin.fileno(), 1):
                break
            poll_s = POLL_S
        known = {*filter(is_alive, known), *_descendants(service)}
    known |= {each for process in known for each in _descendants(process)}
    end_processes(process for process in known if process.pid != os.getpid())


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    with suppress(psutil.Error):
        return process.children(recursive=True)
    return []


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        _watch(psutil.Process(int(sys.argv[1])))
