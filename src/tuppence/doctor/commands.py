"""`tuppence doctor`: runs the checks on the machine and the config, and prints a fix for each fault.

It starts nothing but the MCP servers, for long enough to list their tools.
"""

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime

import typer

from tuppence.cli.options import AsJson, Config
from tuppence.cli.output import put_json, put_table
from tuppence.config.home import Home
from tuppence.core.errors import ConfigError
from tuppence.doctor.findings import Diagnosis


def doctor(as_json: AsJson = False, config: Config = None) -> None:
    """Check the set-up, and give a fix for each fault. Exits 1 on a problem, or 2 on a bad config.

    It covers the config, keys, prices, GPU, sandbox, ports, disk, MCP servers and skills.
    """
    findings = list(examine(Home.default()))
    problems = {finding.check for finding in findings if finding.state == "problem"}
    if as_json:
        put_json({"ok": not problems, "checks": [asdict(finding) for finding in findings]})
    else:
        rows: list[tuple[str, str, str]] = []
        for finding in findings:
            rows.append((finding.state, finding.check, finding.detail))
            rows += [("", "", f"Fix: {finding.fix}")] if finding.fix else []
        put_table(rows)
    if problems:
        raise typer.Exit(2 if "config" in problems else 1)


def examine(home: Home) -> Iterator[Diagnosis]:
    from tuppence.config.loader import load_config
    from tuppence.config.resolver import load_settings
    from tuppence.doctor import access, gpu, tools, upkeep

    path = home.config_path()
    config = settings = None
    try:
        config = load_config(path)
        settings = load_settings(home, path)
        yield Diagnosis("config", "ok", str(path or "none, so the defaults apply"))
    except ConfigError as error:
        yield Diagnosis("config", "problem", str(error))
    # A broken config should not hide the rest.
    config = config or load_config(None, {})
    if settings:
        yield access.keys(settings)
        yield from upkeep.prices(settings, datetime.now(UTC).date())
        yield from access.servers(settings)
    yield from gpu.gpu(config, path)
    yield tools.sandbox(config)
    yield access.api_port(config, home)
    yield from access.other_ports(config, home)
    yield upkeep.disk(home)
    yield from upkeep.outbox(home)
    if settings:
        yield from tools.mcp(settings)
        yield from tools.skills(settings)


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
    return None
