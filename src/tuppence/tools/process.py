"""Runs child processes, and kills them when their call ends or the service dies."""

import asyncio
import json
import os
import selectors
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TypeVar

from tuppence.core.messages import Json
from tuppence.tools.base import ToolFailure, ToolOutcome
from tuppence.tools.output import gap
from tuppence.tools.threads import start_thread

T = TypeVar("T")

POLL_S = 0.02
CHUNK_BYTES = 1 << 16
MAX_PIPE_BYTES = 1 << 20
CRASH_OUTPUT_BYTES = 2000

# Its input is a pipe that only the service holds, so `read` returns when the service dies, however it dies.
_WATCHDOG = 'read -r _; kill -s KILL -- "-$1"'


@dataclass(frozen=True, slots=True)
class Exit:
    code: int | None
    """None if the process was killed for taking too long; negative if a signal ended it."""
    output: str
    excess: str | None = None
    """Why it was killed, if not for taking too long."""


class _HeadAndTail:
    """The start and the end of a stream of any length."""

    def __init__(self, max_bytes: int) -> None:
        self._half = max(max_bytes // 2, 1)
        self._kept = bytearray()
        self._dropped = 0

    def add(self, chunk: bytes) -> None:
        self._kept += chunk
        if (excess := len(self._kept) - 2 * self._half) > 0:
            del self._kept[self._half : self._half + excess]
            self._dropped += excess

    def text(self) -> str:
        middle = gap(self._dropped, "bytes").encode() if self._dropped else b""
        return (self._kept[: self._half] + middle + self._kept[self._half :]).decode(errors="replace")


async def supervise(name: str, work: Callable[[threading.Event], T]) -> T:
    """Run `work` on a thread. On cancellation, set its event and wait until it has cleaned up."""
    stop = threading.Event()
    result = start_thread(name, lambda: work(stop))
    try:
        return await asyncio.shield(result)
    except asyncio.CancelledError:
        stop.set()
        with suppress(ToolFailure):
            await result
        raise


def run_process(
    argv: Sequence[str],
    stop: threading.Event,
    *,
    timeout_s: float,
    max_output_bytes: int,
    env: Mapping[str, str],
    cwd: Path | None = None,
    stdin: IO[bytes] | int = subprocess.DEVNULL,
    resources: Callable[[int], str | None] = lambda _: None,
) -> Exit:
    """Block until the process exits, times out or is stopped; then kill what is left of its group."""
    deadline = time.monotonic() + timeout_s
    output, excess = _HeadAndTail(max_output_bytes), None
    with (
        subprocess.Popen(
            argv,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            cwd=cwd,
            env=env,
            start_new_session=True,
        ) as child,
        selectors.PollSelector() as selector,
    ):
        assert child.stdout
        pipe = child.stdout.fileno()
        selector.register(pipe, selectors.EVENT_READ)
        with kill_group_on_exit(child.pid):
            # EOF does not mean exit: a background job keeps the pipe open, and a command may close it early.
            while (code := child.poll()) is None and not stop.is_set() and time.monotonic() < deadline:
                if excess := resources(child.pid):
                    break
                if not selector.select(POLL_S):
                    continue
                if chunk := os.read(pipe, CHUNK_BYTES):
                    output.add(chunk)
                else:
                    with suppress(subprocess.TimeoutExpired):
                        child.wait(POLL_S)
        if selector.select(0):
            output.add(os.read(pipe, MAX_PIPE_BYTES))
    return Exit(code, output.text(), excess)


def run_module(
    module: str, request: Json, stop: threading.Event, *, timeout_s: float
) -> tuple[ToolOutcome | None, Exit]:
    """Put a request to a module that calls `child.answer`, in a fresh interpreter."""
    # The child imports what the service would, but nothing from the current folder, which may be a workspace.
    env = os.environ | {"PYTHONPATH": os.pathsep.join(entry for entry in sys.path if entry)}
    with tempfile.TemporaryFile(buffering=0) as channel:
        channel.write(json.dumps(request).encode())
        channel.seek(0)
        ended = run_process(
            [sys.executable, "-P", "-m", module],
            stop,
            timeout_s=timeout_s,
            max_output_bytes=CRASH_OUTPUT_BYTES,
            env=env,
            stdin=channel,
        )
        channel.seek(0)
        try:
            return ToolOutcome(*json.load(channel)["outcome"]), ended
        except (ValueError, KeyError):
            return None, ended


def content_of(outcome: ToolOutcome) -> str:
    if outcome.status != "ok":
        raise ToolFailure(outcome)
    return outcome.content


def describe_exit(code: int) -> str:
    return f"Exit code {code}" if code >= 0 else f"Killed by signal {-code}"


@contextmanager
def kill_group_on_exit(group: int) -> Iterator[None]:
    watchdog = None
    try:
        watchdog = subprocess.Popen(
            ["/bin/sh", "-c", _WATCHDOG, "tuppence-watchdog", str(group)],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={},
            start_new_session=True,
        )
        yield
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, signal.SIGKILL)
        if watchdog:
            watchdog.kill()
            watchdog.communicate()
