"""Connecting the CLI to the service, which is first started, reloaded or restarted to match this config."""

import os
import time
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING

from tuppence.cli.output import say
from tuppence.client import Client
from tuppence.config.home import Home
from tuppence.core.errors import ConfigError, Conflict
from tuppence.service import operations
from tuppence.service.control import POLL_S, config_left_out, ensure_service, job_cluster, reload_service
from tuppence.service.record import Record, ServedElsewhere

if TYPE_CHECKING:
    from tuppence.config.settings import Settings

MAX_NAMED = 5


def connect(address: str | None = None) -> Client:
    """Start the service if there is none, and bring an idle one up to date. It keeps what this shell lacks."""
    home = Home.default()
    if job_cluster() and not os.environ.get("TUPPENCE_CONFIG"):
        # A job that names no config takes the service on its cluster as that service is.
        try:
            _ready(home, address)
        except ServedElsewhere as error:
            home = Home(error.home)
        return Client(home=home.path)

    from tuppence.config.loader import BASE_URL_VARIABLES
    from tuppence.config.resolver import load_settings
    from tuppence.service.differences import differences, fingerprint
    from tuppence.service.variables import config_in_use, environment_in_use

    if Record.read(home) is None:
        load_settings(home, home.config_path())  # A wrong config is refused before anything starts.
    record = _ready(home, address)
    path = config_in_use(home)
    env = environment_in_use(home, path)
    settings = load_settings(home, path, env)
    for name in BASE_URL_VARIABLES.values():
        if os.environ.get(name, "").strip() and os.environ[name] != env.get(name):
            say(f"warning: {name} is ignored, since the service has a key that was set for another address")
    if address and (record.own_cluster or address not in (record.ray_address, "auto")):
        say(f"warning: the service was already running, on the cluster at {record.ray_address}")
    if record.config == str(settings.path) and differences(fingerprint(settings), record.fingerprint):
        record = reload_service(home, record) or _ready(home, address)
    if changed := differences(fingerprint(settings), record.fingerprint):
        record = _restart(settings, env, record, changed)
    for warning in record.warnings:
        say(f"warning: {warning}")
    return Client(home=home.path)


def reach() -> Client:
    """Connect without comparing configs, for a command that must work from any terminal however busy the service."""
    _ready(Home.default(), None)
    return Client()


def waiting(message: str) -> AbstractContextManager[object]:
    """A spinner on a terminal, and one line anywhere else."""
    from rich.console import Console

    console = Console(stderr=True, markup=False, highlight=False)
    if console.is_terminal:
        return console.status(message)
    say(message)
    return nullcontext()


def _ready(home: Home, address: str | None) -> Record:
    if (record := Record.read(home)) and record.ready:
        return record
    if not record and (left_out := config_left_out(home)):
        say(
            f"warning: the service last ran with {left_out}, and now starts without that config's caps, "
            "schedules and hooks; to have them, export TUPPENCE_CONFIG and run `tuppence up`"
        )
    with waiting("Starting Ray and the service…"):
        return ensure_service(home, address=address)


def _restart(settings: "Settings", env: dict[str, str], record: Record, names: list[str]) -> Record:
    from tuppence.service.differences import restart_variables
    from tuppence.service.trial import check_code, check_start

    home = settings.home
    more = f" and {len(names) - MAX_NAMED} more" if len(names) > MAX_NAMED else ""
    changed = ", ".join(names[:MAX_NAMED]) + more
    difference = f"the running service differs from this config in {changed}"
    if job_cluster() and record.own_cluster:
        raise ConfigError(f"{difference}, and restarting it would end this job; run `tuppence up` first")
    variables = restart_variables(settings, env, record.variables)
    try:
        check_start(settings, record)
        check_code(settings, record, env, variables)
    except ConfigError as error:
        raise ConfigError(f"the running service is left as it is: {error}") from None
    try:
        with Client(home=home.path) as client:
            client.send(operations.restart(variables))
    except Conflict:
        fix = "wait for them, or restart it with `tuppence down`, after which they go on"
        raise ConfigError(f"{difference}, and is running tasks; {fix}") from None
    with waiting(f"Restarting the service for a change in {changed}…"):
        while Record.read(home) == record:
            time.sleep(POLL_S)
        return ensure_service(home, settings.path, None if record.own_cluster else record.ray_address)
