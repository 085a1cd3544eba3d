"""`tuppence doctor`: runs the checks on the machine and the config, and prints a fix for each fault.

Without `--live` it starts nothing but the MCP servers, for long enough to list their tools.
"""

import os
from collections.abc import Iterator
from dataclasses import asdict, replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Annotated

import typer

from tuppence.cli.options import AsJson, Config, dollars
from tuppence.cli.output import put_json, put_table, say
from tuppence.config.home import Home
from tuppence.core.errors import ConfigError
from tuppence.doctor.findings import Diagnosis, rows_of
from tuppence.doctor.live.commands import check_live

if TYPE_CHECKING:
    from tuppence.config.schema import Config as Schema
    from tuppence.config.settings import Settings


def doctor(
    live: Annotated[
        bool, typer.Option("--live", help="Try each model with real calls instead, for a few cents.")
    ] = False,
    model: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="With --live, only this model; repeatable.")
    ] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="USD", callback=dollars, help="The most that --live may cost in all."),
    ] = None,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Check the set-up, and give a fix for each fault. Exits 1 on a problem, or 2 on a bad config.

    It covers the config, keys, prices, your model servers, the machine, the database, MCP servers and skills.
    """
    if live:
        raise typer.Exit(0 if check_live(model or [], budget, as_json) else 1)
    if model or budget:
        raise ConfigError("--model and --budget go with --live")
    findings = list(examine(Home.default()))
    problems = {finding.check for finding in findings if finding.state == "problem"}
    if as_json:
        put_json({"ok": not problems, "checks": [asdict(finding) for finding in findings]})
    else:
        put_table(rows_of(findings))
    if problems:
        raise typer.Exit(2 if "config" in problems else 1)


def examine(home: Home) -> Iterator[Diagnosis]:
    from tuppence.config.gpu.config import VLLM
    from tuppence.config.loader import load_config
    from tuppence.doctor import access, database, embedded, gpu, machine, servers, tools, upkeep
    from tuppence.local.embedded.config import EMBEDDED
    from tuppence.service.variables import config_in_use

    if unwritable := machine.unwritable_home(home):
        yield unwritable
        if not os.access(machine.nearest_existing(home.path), os.R_OK | os.X_OK):
            return
    path = config_in_use(home)
    config = settings = None
    asked_for: set[str] = set()
    try:
        config = load_config(path)
        asked_for = _asked_for(config, path)
        settings = _settings(home, path)
        yield Diagnosis("config", "ok", str(path or "none, so the defaults apply"))
    except ConfigError as error:
        yield Diagnosis("config", "problem", str(error))
    # A broken config should not hide the rest.
    config = config or load_config(None, {})
    if settings:
        yield access.keys(settings)
        yield from upkeep.prices(settings, datetime.now(UTC).date())
        yield from servers.servers(settings)
    yield from gpu.gpu(config, path, VLLM in asked_for)
    yield machine.memory(memory_bytes := machine.memory_bytes())
    if settings:
        yield from embedded.embedded(settings, EMBEDDED in asked_for, memory_bytes)
    yield from machine.open_files(config)
    yield tools.sandbox(config)
    yield access.api_port(config, home)
    yield from access.other_ports(config, home)
    yield machine.disk(home)
    yield from database.database(home)
    if settings and not unwritable:
        yield from tools.mcp(settings)
    if settings:
        yield from tools.skills(settings)


def _settings(home: Home, path: Path | None) -> "Settings":
    from tuppence.config.resolver import load_settings
    from tuppence.service.variables import environment_in_use

    # Loading makes a token, and the home may not exist or be writable.
    with TemporaryDirectory() as elsewhere:
        return replace(load_settings(Home(Path(elsewhere)), path, environment_in_use(home, path)), home=home)


def _asked_for(config: "Schema", path: Path | None) -> set[str]:
    """The sections that the user wrote, and the models that their own tiers and roles name."""
    from tuppence.config.loader import read_config

    written = {section for section, value in read_config(path).items() if value}
    listed = [name for names in config.tiers.values() for name in names] if "tiers" in written else []
    return {*written, *listed, *config.roles.named()}


def gpu_offer() -> str | None:
    """The offer that scripts/run shows on a machine whose card vLLM could use, if it were installed."""
    from tuppence.config.loader import load_config
    from tuppence.doctor.gpu import gpu

    path = Home.default().config_path()
    try:
        findings = {finding.check: finding for finding in gpu(load_config(path), path)}
    except ConfigError:
        return None
    if [finding.state for finding in findings.values()] == ["ok", "note", "ok"]:
        return f"Found {findings['gpu'].detail}. vLLM is {findings['vllm'].detail}."
    if findings["gpu"].state == "ok" and findings.keys() - {"gpu", "vllm", "model"}:
        say(f"Found {findings['gpu'].detail}, which vLLM cannot use yet. `tuppence doctor` says why.")
    return None
