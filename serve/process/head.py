"""Starting a Ray cluster of our own, on this machine alone."""

import os
import shutil
import subprocess
import sys
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil

from tuppence.config.home import Home
from tuppence.config.runtime_folder import runtime_folder
from tuppence.config.settings import Settings
from tuppence.core.errors import Unavailable
from tuppence.service.ports import claim_port
from tuppence.service.processes import is_alive
from tuppence.tools.process import kill_group_on_exit

OBJECT_STORE_BYTES = 200 * 2**20
"""Only small messages pass between the actors."""
VITAL = ("gcs_server", "raylet")


class Head:
    """Started by `ray start`, since `ray.init` gives the job agent a fixed port, which only one home could have."""

    def __init__(self, settings: Settings, claims: ExitStack) -> None:
        """Returns while Ray is starting."""
        home, server = settings.home, settings.config.server
        self.folder = _new_folder(home)
        """Ray's sockets and logs."""
        self.address = f"127.0.0.1:{(port := claim_port(claims))}"
        self._log = home.log
        self._processes: dict[psutil.Process, str] = {}
        options = {
            "port": port,
            "dashboard-port": claim_port(claims, server.dashboard_port),
            "metrics-export-port": claim_port(claims, server.metrics_port),
            "ray-client-server-port": claim_port(claims),
            "object-store-memory": OBJECT_STORE_BYTES,
            "temp-dir": self.folder,
            "include-dashboard": "true",
            "include-log-monitor": forwards_logs(settings),
            **dict.fromkeys(("dashboard-agent-listen-port", "min-worker-port", "max-worker-port"), 0),  # Any.
        }
        flags = ["--head", "--no-monitor", "--disable-usage-stats"]
        flags += [f"--{name}={value}" for name, value in options.items()]
        self._launcher = subprocess.Popen(
            [sys.executable, "-P", "-m", "tuppence.serve.process.launcher", *flags],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"DASHBOARD_METRIC_PORT": str(claim_port(claims))},
            start_new_session=True,
        )
        claims.enter_context(kill_group_on_exit(self._launcher.pid))

    def wait(self) -> None:
        assert self._launcher.stdout
        if not self._launcher.stdout.readline():
            raise Unavailable(f"Ray did not start; see {self._log}")
        self._processes = {each: _name_of(each) for each in psutil.Process(self._launcher.pid).children()}

    def lost(self) -> list[str]:
        return [name for process, name in self._processes.items() if not is_alive(process)]


def forwards_logs(settings: Settings) -> bool:
    """Whether to run Ray's process for that. Our actors can write to the log themselves, but vLLM cannot."""
    return settings.vllm is not None


def remove_folder(link: Path) -> None:
    if link.is_symlink():
        # Once the folder has gone, another user could create one of the same name.
        if link.exists() and link.stat().st_uid == os.getuid():
            shutil.rmtree(link.readlink(), ignore_errors=True)
        link.unlink()


def _new_folder(home: Home) -> Path:
    """A run that ended badly keeps its logs through the next."""
    if home.ray_logs.is_symlink():
        remove_folder(previous := home.ray_logs.with_suffix(".old"))
        home.ray_logs.rename(previous)
    folder = Path(tempfile.mkdtemp(prefix="", dir=runtime_folder()))
    home.ray_logs.symlink_to(folder)
    return folder


def _name_of(process: psutil.Process) -> str:
    with suppress(psutil.Error):
        scripts = [Path(word).stem for word in process.cmdline() if word.endswith(".py")]
        return process.name() if process.name() in VITAL or not scripts else scripts[0]
    return "process"
