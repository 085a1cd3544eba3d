"""Killing given processes, never by name, and waiting for them to exit."""

import time
from collections.abc import Iterable
from contextlib import suppress

import psutil

KILL_WAIT_S = 5


def is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def end_processes(processes: Iterable[psutil.Process]) -> None:
    """Kill these, and wait until they have gone. psutil refuses one whose number has been reused."""
    processes = [*processes]
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
    wait_until_gone(processes, KILL_WAIT_S)


def wait_until_gone(processes: list[psutil.Process], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while any(map(is_alive, processes)) and time.monotonic() < deadline:
        time.sleep(0.05)
