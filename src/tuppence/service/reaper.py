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

POLL_S = 1.0


def start_reaper() -> subprocess.Popen[bytes]:
    """The reaper acts when its stdin closes, which it does however this process ends."""
    command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
    return subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)


def _watch(service: psutil.Process) -> None:
    descendants: set[psutil.Process] = set()
    while not select.select([sys.stdin], [], [], POLL_S)[0]:
        with suppress(psutil.Error):
            descendants = {*filter(is_alive, descendants), *service.children(recursive=True)}
    end_processes(process for process in descendants if process.pid != os.getpid())


if __name__ == "__main__":
    with suppress(psutil.NoSuchProcess):
        _watch(psutil.Process(int(sys.argv[1])))
