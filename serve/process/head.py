"""Starting a Ray cluster of our own, on this machine alone."""

import io
import os
import shutil
import tempfile
from contextlib import ExitStack, redirect_stdout
from dataclasses import dataclass
from pathlib import Path

import psutil
from ray.scripts.scripts import cli

from tuppence.config.home import Home
from tuppence.service.config import ServerConfig
from tuppence.service.ports import claim_port
from tuppence.service.processes import is_alive

OBJECT_STORE_BYTES = 200 * 2**20
"""Only small messages pass between the actors."""
VITAL = ("gcs_server", "raylet")


@dataclass(frozen=True, slots=True)
class Head:
    address: str
    folder: Path
    """Ray's sockets and logs."""
    processes: dict[psutil.Process, str]

    def lost(self) -> list[str]:
        return [name for process, name in self.processes.items() if not is_alive(process)]


def start_head(home: Home, server: ServerConfig, claims: ExitStack) -> Head:
    """By `ray start`, since `ray.init` gives the job agent a fixed port, which only one home could have.

    The command runs in this process, so that Ray's processes are its children.
    """
    folder, port = _new_folder(home), claim_port(claims)
    options = {
        "port": port,
        "dashboard-port": claim_port(claims, server.dashboard_port),
        "metrics-export-port": claim_port(claims, server.metrics_port),
        "object-store-memory": OBJECT_STORE_BYTES,
        "temp-dir": folder,
        "include-dashboard": "true",
        "ray-client-server-port": 0,  # None.
        **dict.fromkeys(("dashboard-agent-listen-port", "min-worker-port", "max-worker-port"), 0),  # Any.
    }
    os.environ["DASHBOARD_METRIC_PORT"] = str(claim_port(claims))
    flags = ["--head", "--no-monitor", "--disable-usage-stats"]
    others = {*psutil.Process().children()}
    with redirect_stdout(io.StringIO()):
        cli.main(
            ["start", *flags, *(f"--{name}={value}" for name, value in options.items())],
            standalone_mode=False,
        )
    started = {*psutil.Process().children()} - others
    return Head(f"127.0.0.1:{port}", folder, {process: _name_of(process) for process in started})


def remove_folder(link: Path) -> None:
    if link.is_symlink():
        # Once the folder has gone, another user could create one of the same name.
        if link.exists() and link.stat().st_uid == os.getuid():
            shutil.rmtree(link.readlink(), ignore_errors=True)
        link.unlink()


def _new_folder(home: Home) -> Path:
    """In /tmp, which keeps sockets' paths short enough. A run that ended badly keeps its logs through the next."""
    if home.ray_logs.is_symlink():
        remove_folder(previous := home.ray_logs.with_suffix(".old"))
        home.ray_logs.rename(previous)
    folder = Path(tempfile.mkdtemp(prefix="ray-", dir="/tmp"))
    home.ray_logs.symlink_to(folder)
    return folder


def _name_of(process: psutil.Process) -> str:
    scripts = [Path(word).stem for word in process.cmdline() if word.endswith(".py")]
    return process.name() if process.name() in VITAL or not scripts else scripts[0]
