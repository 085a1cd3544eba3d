"""Finding out that the service would start again before it is stopped, since its keys would go with it."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

import psutil

from tuppence.checks.custom import load_checks
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.config.settings import Settings
from tuppence.core.errors import ConfigError, TuppenceError
from tuppence.service.control import START_TIMEOUT_S
from tuppence.service.ports import port_problem
from tuppence.service.record import Record
from tuppence.store.database import refuse_if_damaged
from tuppence.toolbox.catalogue import configured_tools


def check_start(settings: Settings, record: Record) -> None:
    """Raises ConfigError for an address or a database that the start would refuse."""
    server = settings.config.server
    # The service holds its present port, so there only the host can be tried.
    port = 0 if server.port == urlsplit(record.url).port else server.port
    if problem := port_problem(server.host, port):
        raise ConfigError(f"server.port: {server.host}:{server.port}: {problem}")
    refuse_if_damaged(settings.home.database)


def check_code(
    settings: Settings, record: Record, env: Mapping[str, str], changes: Mapping[str, str | None]
) -> None:
    """Import the operator's tools and checks as the service would, in a process that may print, hang or crash.

    `env` is what the settings were loaded with, and `changes` what the restart does to the service's variables.
    """
    folder, own = _surroundings(record)
    try:
        trial = subprocess.run(
            [sys.executable, "-P", "-m", __name__],
            input=json.dumps([str(settings.home.path), settings.path and str(settings.path), dict(env)]),
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            cwd=folder,
            env={name: value for name, value in {**own, **changes}.items() if value is not None},
            text=True,
            timeout=START_TIMEOUT_S,
        )
    except subprocess.TimeoutExpired:
        raise ConfigError(f"the tools and checks were not imported after {START_TIMEOUT_S} s") from None
    if trial.returncode:
        crash = f"importing the tools and checks ended with exit code {trial.returncode}"
        raise ConfigError(trial.stdout.strip() or crash)


def _surroundings(record: Record) -> tuple[str | None, Mapping[str, str]]:
    """The service's working folder and variables, or this shell's where the system does not show them."""
    with suppress(psutil.Error):
        if process := record.process():
            folder = process.cwd()
            return folder if os.access(folder, os.X_OK) else None, process.environ() or os.environ
    return None, os.environ


def _main() -> None:
    report = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    home, path, env = json.load(sys.stdin)
    try:
        settings = load_settings(Home(Path(home)), path and Path(path), env)
        configured_tools(settings)
        load_checks(settings.config.refine.python)
    except TuppenceError as error:
        print(error, file=report, flush=True)
        os._exit(2)
    # A thread that a file started must not keep the command waiting.
    os._exit(0)


if __name__ == "__main__":
    _main()
