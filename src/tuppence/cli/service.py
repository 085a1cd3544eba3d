"""`tuppence up`, `down`, `reload`, `status` and `init`."""

import os
import shlex
import sys
from importlib.resources import files
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from tuppence.cli.connection import connect, waiting
from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.client import Client
from tuppence.config.home import Home
from tuppence.config.network import proxy_variables
from tuppence.core.errors import ConfigError, Unavailable
from tuppence.features.overrides.commands import condition_rows
from tuppence.schedules.views import REBOOT
from tuppence.service import operations
from tuppence.service.control import (
    job_cluster,
    reload_service,
    service_command,
    service_environment,
    stop_service,
)
from tuppence.service.record import Record


def up(
    foreground: Annotated[
        bool, typer.Option("--foreground", help="Stay in this terminal, as for systemd.")
    ] = False,
    address: Annotated[str | None, typer.Option(metavar="RAY", help="Join this Ray cluster.")] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Start the service, and keep it up when it is idle."""
    home = Home.default()
    if foreground:
        if Record.read(home):
            raise ConfigError(f"a service is already running for {home.path}; stop it with `tuppence down`")
        home.create()
        Record.of_this_process().keep(home)
        os.execve(sys.executable, service_command(address or job_cluster()), service_environment(home, None))
    home = connect(address).home
    if record := Record.read(home):
        record.keep(home)
    _show_status(home, as_json)


def down(config: Config = None) -> None:
    """Stop the service. Unfinished tasks go on when it is next started."""
    home = Home.default()
    if Record.read(home) is None:
        say("The service is not running.")
        return
    with waiting("Stopping the service…"):
        stop_service(home)
    say("Stopped.")


def reload(config: Config = None) -> None:
    """Have the service read its config again now. It does so by itself a second after the file is saved."""
    home = Home.default()
    record = Record.read(home)
    if not (record and record.ready and (record := reload_service(home, record))):
        raise Unavailable("the service is not running")
    if record.config_problem:
        raise ConfigError(f"the old config stays: {record.config_problem}")
    say(f"Reloaded {record.config}.")


def status(as_json: AsJson = False, config: Config = None) -> None:
    """Show the service, its models, and how to reach Ray's dashboard. Exits 1 unless it is running."""
    if not _show_status(Home.default(), as_json):
        raise typer.Exit(1)


def init(as_json: AsJson = False, config: Config = None) -> None:
    """Write a starter config, unless there is one. Shows the models that it gives you."""
    from tuppence.config.resolver import load_settings
    from tuppence.service.variables import config_in_use, environment_in_use

    home = Home.default()
    home.create()
    path = config_in_use(home) or home.default_config
    if created := not path.exists():
        _write_starter(path)
    settings = load_settings(home, path, environment_in_use(home, path))
    if as_json:
        put_json({"config": str(path), "created": created, "home": str(home.path), "tiers": settings.tiers})
        return
    put(f"{'Wrote' if created else 'Kept'} {path}")
    put_table(_tier_rows({tier: [*names] for tier, names in settings.tiers.items()}))


def _write_starter(path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes((files("tuppence.configs") / "starter.yaml").read_bytes())
    except OSError as error:
        raise ConfigError(f"cannot write {path}: {error.strerror}") from None


def _tier_rows(tiers: dict[str, list[str]]) -> list[tuple[str, str]]:
    return [(f"{tier.capitalize()} tier", ", ".join(names) or "none") for tier, names in tiers.items()]


def _show_status(home: Home, as_json: bool) -> bool:
    record = Record.read(home)
    if record is None or not record.ready:
        state = "not running" if record is None else "stopping" if record.url else "starting"
        if as_json:
            put_json({"running": False, "state": state, "home": str(home.path)})
        else:
            put(f"The service of {home.path} is {state}.")
        return False

    with Client(home=home.path) as client:
        activity = client.send(operations.activity(), start=False)
        conditions = client.override()
        is_awaited = bool(client.hooks().hooks) or any(each.next_run_at for each in client.schedules())
    job_env = {"RAY_ADDRESS": record.dashboard_url or record.ray_address}
    if record.own_cluster:
        job_env |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(home.ray_token)}
    if record.dashboard_url and proxy_variables(os.environ):
        job_env["no_proxy"] = urlsplit(record.dashboard_url).hostname or ""
    kept = record.is_kept(home) or is_awaited
    if as_json:
        names = ("pid", "url", "ray_address", "dashboard_url", "metrics_url", "tiers", "config_problem")
        facts = {name: getattr(record, name) for name in names}
        more = {"kept": kept, "ray_env": job_env, "tasks": activity.model_dump(), "log": str(home.log)}
        more |= conditions.model_dump(mode="json")
        put_json({"running": True, "state": "running", "home": str(home.path), **facts, **more})
        return True

    sign_in = f"the token in {home.ray_token}" if record.own_cluster else "your cluster's own token"
    dashboard = f"{record.dashboard_url} (sign in with {sign_in})" if record.dashboard_url else "off"
    assignments = " ".join(f"{name}={shlex.quote(value)}" for name, value in job_env.items())
    put_table(
        [
            ("Service", f"{record.url} (process {record.pid}; {'stays up' if kept else 'exits when idle'})"),
            ("Home", str(home.path)),
            ("Tasks", f"{activity.running} running, {activity.queued} queued, {activity.waiting} waiting"),
            *([("Config", f"the old one stays: {record.config_problem}")] if record.config_problem else []),
            *([("Reboots", REBOOT)] if is_awaited else []),
            *_tier_rows(record.tiers),
            *condition_rows(conditions),
            ("Ray dashboard", dashboard),
            ("Metrics", record.metrics_url or "off"),
            ("Ray jobs", f'{assignments} ray job submit -- tuppence run "…"'),
        ]
    )
    return True
