"""Starting a home's service in the background, reloading it and stopping it."""

import os
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

import psutil

from tuppence.config.home import Home
from tuppence.core.errors import ConfigError, Unavailable
from tuppence.service.processes import end_processes, wait_until_gone
from tuppence.service.record import EXIT_ELSEWHERE, EXIT_LOCKED, Record, ServedElsewhere

START_TIMEOUT_S = 240
STOP_TIMEOUT_S = 60
POLL_S = 0.1
_JOB_VARIABLE = "RAY_JOB_CONFIG_JSON_ENV_VAR"


def job_cluster() -> str | None:
    """The address of the cluster, when this process is a job on it."""
    return os.environ.get("RAY_ADDRESS") if _JOB_VARIABLE in os.environ else None


def service_command(address: str | None) -> list[str]:
    # -P keeps the working folder off the import path, where a user's `queue.py` would shadow Python's.
    command = [sys.executable, "-P", "-m", "tuppence.serve.process.main"]
    return [*command, "--address", address] if address else command


def service_environment(home: Home, config: Path | None) -> dict[str, str]:
    """A service outlives the job that starts it, so it must not be taken for part of that job."""
    environment = {
        name: value for name, value in os.environ.items() if name not in (_JOB_VARIABLE, "RAY_ADDRESS")
    }
    path = home.config_path(config)
    return environment | {"TUPPENCE_HOME": str(home.path)} | ({"TUPPENCE_CONFIG": str(path)} if path else {})


def config_left_out(home: Home) -> Path | None:
    """The config that the service last had, if a start from this shell would not find it."""
    last = None if os.environ.get("TUPPENCE_CONFIG") else Record.last(home)
    path = last.config_elsewhere(home) if last else None
    return path if path and path.is_file() else None


def ensure_service(home: Home, config: Path | None = None, address: str | None = None) -> Record:
    """The home's service once it is ready, started first if there is none."""
    deadline = time.monotonic() + START_TIMEOUT_S
    child: subprocess.Popen[str] | None = None
    while time.monotonic() < deadline:
        record = Record.read(home)
        if record and record.ready:
            if child:
                # Collect the service's exit whenever it comes, so that a long-lived client leaves no zombie.
                threading.Thread(target=child.communicate, daemon=True).start()
            return record
        if child and child.poll() is not None:
            _raise_start_error(child, home)
            child = None
        if record is None and child is None:
            child = _spawn(home, config, address or job_cluster())
        time.sleep(POLL_S)
    raise Unavailable(f"the service was not ready after {START_TIMEOUT_S} s; see {home.log}")


def stop_service(home: Home) -> None:
    """End the service and every process under it, and no other."""
    record = Record.read(home)
    if record is None or (process := record.process()) is None:
        return
    family = [process]
    with suppress(psutil.Error):
        family += process.children(recursive=True)
        process.terminate()
    wait_until_gone([process], STOP_TIMEOUT_S)
    end_processes(member for member in family if member.pid != os.getpid())


def _spawn(home: Home, config: Path | None, address: str | None) -> subprocess.Popen[str]:
    home.create()
    with home.log.open("ab") as log:
        return subprocess.Popen(
            [*service_command(address), "--report"],
            env=service_environment(home, config),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            start_new_session=True,
        )


def _raise_start_error(child: subprocess.Popen[str], home: Home) -> None:
    """Losing the home's lock to another start is no error, since that service will do."""
    message = child.communicate()[0].strip()
    if child.returncode == EXIT_ELSEWHERE:
        raise ServedElsewhere(Path(message))
    if child.returncode == 2:
        raise ConfigError(message)
    if child.returncode != EXIT_LOCKED:
        raise Unavailable(message or f"the service ended while it was starting; see {home.log}")


def reload_service(home: Home, record: Record) -> Record | None:
    """Have the service read its config again. None if it stops meanwhile."""
    with suppress(ProcessLookupError):
        os.kill(record.pid, signal.SIGHUP)
    while (now := Record.read(home)) and now.ready and now.reloads == record.reloads:
        time.sleep(POLL_S)
    return now if now and now.ready else None
