"""Starts the worker, and replaces one that has ended or frozen. It is a thread of the service's process.

It holds the listening socket, so calls wait there while there is no worker.
"""

import ctypes
import logging
import os
import pickle
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tuppence.config.loader import config_error
from tuppence.config.runtime_folder import private_folder
from tuppence.config.settings import Settings
from tuppence.core.errors import ConfigError
from tuppence.tools.base import ToolLoadError
from tuppence.tools.process import describe_exit, kill_group_on_exit
from tuppence.tools.python.description import Contents, Sources
from tuppence.tools.python.pulse import (
    CONTENTS,
    DOWN,
    LOAD_S,
    LOADING,
    PULSE,
    SOCKET,
    Pulse,
    is_spared,
    open_pulse,
)

log = logging.getLogger(__name__)

POLL_S = 0.25
FROZEN_POLLS = 20
"""A worker with no pulse for this long is killed. Counted, not timed, so that a pause of the machine kills none."""
MAX_RETRY_S = 30
TOUCH_S = 3600
"""Cleaners of /tmp remove files that look unused."""


@contextmanager
def running_worker(settings: Settings) -> Iterator[Settings]:
    """Gives settings that name the worker, if the operator has any Python. Raises ConfigError for a bad file."""
    if not (settings.config.tools.python or settings.config.refine.python):
        yield settings
        return
    with private_folder() as folder, ExitStack() as stack:
        (folder / PULSE).write_bytes(bytes(ctypes.sizeof(Pulse)))
        listener = stack.enter_context(socket.socket(socket.AF_UNIX))
        listener.bind(str(folder / SOCKET))
        listener.listen(socket.SOMAXCONN)
        keeper = _Keeper(settings, folder, listener)
        stack.callback(keeper.stop)
        try:
            keeper.start()
        except ToolLoadError as error:
            raise config_error(settings.path, f"tools.python: {error}") from None
        yield replace(settings, worker=folder)


class _Keeper:
    def __init__(self, settings: Settings, folder: Path, listener: socket.socket) -> None:
        self._folder = folder
        self._listener = listener
        self._pulse = open_pulse(folder)
        self._tools, self._checks = [*settings.config.tools.python], [*settings.config.refine.python]
        self._sources: Sources = {}
        # Taken now, since the service's process later changes both for Ray.
        self._cwd = Path.cwd()
        path = os.pathsep.join((str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)))
        self._env = os.environ | {"PATH": path, "TUPPENCE_HOME": str(settings.home.path)}
        self._process = ExitStack()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._keep, name="worker's keeper", daemon=True)

    def start(self) -> None:
        contents = self._launch(limit_s=float("inf"))
        (self._folder / CONTENTS).write_bytes(pickle.dumps(contents))
        # Later workers run the same text, whatever has become of the files.
        self._sources = contents.sources
        self._tools = [*dict.fromkeys(each.target.file for each in contents.tools)]
        self._checks = [*dict.fromkeys(each.target.file for each in contents.checks)]
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        if self._thread.is_alive():
            self._thread.join()
        self._process.close()
        self._pulse.state = DOWN

    def _keep(self) -> None:
        while cause := self._watch():
            log.warning("The worker that runs your Python tools is being replaced: %s.", cause)
            self._replace()

    def _watch(self) -> str | None:
        """Why the worker must be replaced, or None when the service stops."""
        beat_at, missed, touched_at = 0.0, 0, time.time()
        while not self._stopping.wait(POLL_S):
            if time.time() > touched_at + TOUCH_S:
                touched_at = time.time()
                for file in (PULSE, CONTENTS):
                    with suppress(OSError):
                        os.utime(self._folder / file)
            if (code := self._child.poll()) is not None:
                return describe_exit(code).lower()
            beat_at, missed = self._pulse.beat_at, missed + 1 if self._pulse.beat_at == beat_at else 0
            if missed >= FROZEN_POLLS and not is_spared(self._folder):
                return "a call has frozen it"
        return None

    def _replace(self) -> None:
        retry_s = 1
        while not self._stopping.is_set():
            self._pulse.state = LOADING
            self._process.close()
            self._pulse.alone = self._pulse.blocker = 0
            try:
                self._launch(LOAD_S)
                return
            except (ToolLoadError, ConfigError, OSError) as error:
                self._process.close()
                self._pulse.state = DOWN
                if not self._stopping.is_set():
                    log.warning("The worker could not start, and is tried again in %d s: %s", retry_s, error)
            self._stopping.wait(retry_s)
            retry_s = min(2 * retry_s, MAX_RETRY_S)

    def _launch(self, limit_s: float) -> Contents:
        ours, theirs = socket.socketpair()
        with ours:
            with theirs:
                self._child = subprocess.Popen(
                    [sys.executable, "-P", "-u", "-m", "tuppence.toolbox.worker.main"],
                    stdin=theirs.fileno(),
                    stdout=2,
                    cwd=self._cwd if self._cwd.is_dir() else "/",
                    env=self._env,
                    pass_fds=[self._listener.fileno()],
                    start_new_session=True,
                )
            self._process.callback(self._child.wait)
            self._process.enter_context(kill_group_on_exit(self._child.pid))
            orders = str(self._folder), self._listener.fileno(), self._tools, self._checks, self._sources
            ours.sendall(pickle.dumps(orders))
            report = self._report(ours, limit_s)
        if isinstance(report, Exception):
            raise report
        return report

    def _report(self, channel: socket.socket, limit_s: float) -> Contents | Exception:
        """Does not count on the channel's closing, since a file may fork as it is imported."""
        files = ", ".join(map(str, (*self._tools, *self._checks)))
        channel.settimeout(POLL_S)
        received = b""
        while limit_s > 0 and not self._stopping.is_set():
            code, chunk = self._child.poll(), b""
            with suppress(TimeoutError, ConnectionResetError):
                chunk = channel.recv(1 << 20)
            if chunk:
                received += chunk
                with suppress(EOFError, pickle.UnpicklingError):
                    report: Contents | Exception = pickle.loads(received)
                    return report
            elif code is not None:
                return ToolLoadError(f"{files}: importing ended the process. {describe_exit(code)}")
            else:
                self._stopping.wait(POLL_S / 25)
                limit_s -= POLL_S
        return ToolLoadError(f"{files}: importing took too long")
