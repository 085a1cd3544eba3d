"""A throwaway service in a temporary folder, isolated from the user's own. It leaves no file or process."""

import os
import shutil
import signal
import site
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil
import yaml

from tuppence.client import Client
from tuppence.config.home import Home, stored_secret
from tuppence.core.errors import Unavailable
from tuppence.core.messages import Json
from tuppence.service.control import POLL_S, START_TIMEOUT_S, service_command
from tuppence.service.ports import free_port
from tuppence.service.processes import end_processes
from tuppence.service.record import Record

INHERITED = (
    "PATH",
    "LANG",
    "LC_ALL",
    "TZ",
    "PYTHONHOME",
    "PYTHONPATH",
    "LD_LIBRARY_PATH",
    "DYLD_LIBRARY_PATH",
)
"""The only variables that the service inherits, since any other may hold a secret."""
MAX_TEMP_CHARS = 16
"""Ray's sockets lie deep in the scratch folder, and a socket's path holds about 100 bytes."""
INTERRUPTS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
IDLE_EXIT_S = 120
"""So that the service exits by itself even if its command is killed outright."""


class Scratch:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder = folder
        self.stack = stack
        """Closed just before the folder is removed."""
        self._home = Home(folder / "home")
        self._service: subprocess.Popen[bytes] | None = None
        self._port = free_port()
        self._home.create()
        token = stored_secret(self._home.path / "token")
        url = f"http://127.0.0.1:{self._port}"
        self.client = stack.enter_context(Client(url, token, home=self._home.path))

    def configure(self, config: Json) -> None:
        server = config.get("server", {}) | {
            "host": "127.0.0.1",
            "port": self._port,
            "dashboard_port": free_port(),
            "idle_exit_s": IDLE_EXIT_S,
        }
        (self.folder / "config.yaml").write_text(yaml.safe_dump(config | {"server": server}))

    def start(self, secrets: Mapping[str, str] | None = None) -> None:
        own = dict.fromkeys(("HOME", "TMPDIR", "RAY_TMPDIR"), str(self.folder)) | {
            "TUPPENCE_HOME": str(self._home.path),
            "TUPPENCE_CONFIG": str(self.folder / "config.yaml"),
            "PYTHONUSERBASE": site.getuserbase(),
        }
        with self._home.log.open("ab") as log, _interrupts_deferred():
            self._service = subprocess.Popen(
                service_command(None),
                env={name: os.environ[name] for name in INHERITED if name in os.environ}
                | own
                | dict(secrets or {}),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        deadline = time.monotonic() + START_TIMEOUT_S
        while not ((record := Record.read(self._home)) and record.ready):
            if self._service.poll() is not None or time.monotonic() > deadline:
                # The log is about to be deleted, so pointing at it would not help.
                last_line = self._home.log.read_text(errors="replace").strip().rpartition("\n")[2]
                raise Unavailable(f"the scratch service did not start: {last_line or 'it gave no reason'}")
            time.sleep(POLL_S)

    def kill(self) -> None:
        """`kill -9` for every process of the service. All are frozen first, so that none starts another."""
        if self._service is None:
            return
        frozen: set[psutil.Process] = set()
        with _interrupts_deferred():
            while found := _session_processes(self._service.pid) - frozen:
                for process in found:
                    with suppress(psutil.Error):
                        process.suspend()
                frozen |= found
            end_processes(frozen)
            self._service.wait()
            self._service = None


@contextmanager
def scratch(prefix: str) -> Iterator[Scratch]:
    """Its service has yet to be configured and started. However the block ends, no process or file is left."""
    with _handling(signal.default_int_handler):
        stack = ExitStack()
        try:
            temp = tempfile.gettempdir()
            with _interrupts_deferred():
                folder = Path(
                    tempfile.mkdtemp(prefix=prefix, dir=temp if len(temp) <= MAX_TEMP_CHARS else "/tmp")
                )
                stack.callback(shutil.rmtree, folder)
            service = Scratch(folder, stack)
            try:
                yield service
            finally:
                stack.callback(service.kill)
        finally:
            with _handling(lambda *_: None):
                stack.close()


@contextmanager
def _handling(handler: "signal._HANDLER") -> Iterator[None]:
    before = {number: signal.signal(number, handler) for number in INTERRUPTS}
    try:
        yield
    finally:
        for number, earlier in before.items():
            signal.signal(number, earlier)


@contextmanager
def _interrupts_deferred() -> Iterator[None]:
    """Ctrl-C takes effect after the block, which would otherwise lose track of what it had made."""
    held: list[int] = []
    with _handling(lambda number, _: held.append(number)):
        yield
    if held:
        signal.raise_signal(held[0])


def _session_processes(leader: int) -> set[psutil.Process]:
    """Every process in the service's session, which includes its orphans, and their descendants."""
    family = set()
    for process in psutil.process_iter():
        with suppress(OSError, psutil.Error):
            if process not in family and os.getsid(process.pid) == leader:
                family |= {process, *process.children(recursive=True)}
    return family
