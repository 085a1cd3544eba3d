"""The doctor's checks on what agents work with: the sandbox, MCP servers and skills."""

import asyncio
import os
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace

from tuppence.config.loader import folder_of
from tuppence.config.mcp_servers import McpServer, read_servers
from tuppence.config.schema import Config
from tuppence.config.settings import Settings
from tuppence.core.text import count, shorten
from tuppence.doctor.findings import Diagnosis
from tuppence.tools.builtin.shell.sandbox import sandbox_problem
from tuppence.tools.mcp.hub import listed_once
from tuppence.tools.mcp.tool_list import LOG_IN, NOT_CONNECTED, Listing, log_of
from tuppence.tools.skills import load_skills


def sandbox(config: Config) -> Diagnosis:
    approval = "Each Bash command needs approval"
    if not config.tools.bash_sandbox:
        return Diagnosis("sandbox", "note", f"off. {approval}", "set tools.bash_sandbox to true")
    if problem := sandbox_problem():
        cause, _, fix = problem.rpartition(". ")
        return Diagnosis("sandbox", "note", f"{cause}. {approval}", fix)
    return Diagnosis("sandbox", "ok", "bubblewrap works")


def mcp(settings: Settings) -> Iterator[Diagnosis]:
    """A server is tried with this shell's variables alone, since a stand-in would be refused."""
    in_use = settings.mcp.variables
    settings = replace(settings, mcp=read_servers(settings.config, folder_of(settings.path), os.environ))
    place = settings.mcp.file or "mcp_servers"
    for name, problem in settings.mcp.skipped.items():
        unset = problem.rsplit(" ", 3)[0] if problem.endswith(" not set") else None
        if unset and all(map(in_use.get, unset.split(" and "))):
            yield Diagnosis("mcp", "note", f"{name} is not tried: only the running service has {unset}")
        else:
            fix = f"export {unset}" if unset else f"correct it in {place}"
            yield Diagnosis("mcp", "problem", f"{name} is skipped: {problem}", fix)
    if settings.mcp.servers:
        settings.home.create()  # For their logs.
        listing = asyncio.run(listed_once(settings))
        yield from (_mcp_server(server, listing, settings) for server in settings.mcp.servers.values())


def _mcp_server(server: McpServer, listing: Listing, settings: Settings) -> Diagnosis:
    problem = listing.problems.get(server.name, "")
    if LOG_IN in problem:
        cause, _, fix = problem.partition("; ")
        return Diagnosis("mcp", "problem", f"{server.name} is {cause}", fix)
    if problem.startswith(NOT_CONNECTED):
        fixes = {
            "cannot be started": "install it, or correct its command",
            "HTTP 401": "give it a valid token in its headers",
            "HTTP 403": "give it a token with the rights that it needs",
            "has not answered": "raise mcp.connect_timeout_s, or install it first if it downloads itself",
        }
        general = f"see {log_of(server, settings.home)}" if server.argv else "start it, or correct its url"
        fix = next((fix for sign, fix in fixes.items() if sign in problem), general)
        return Diagnosis("mcp", "problem", f"{server.name} is {problem}", fix)
    effects = Counter(tool.effect for tool in listing.tools if tool.server == server.name)
    kinds = ", ".join(
        f"{effects[effect]} {effect}" for effect in ("read", "write", "dangerous") if effects[effect]
    )
    detail = f"{server.name}: {count(effects.total(), 'tool')}{kinds and f' ({kinds})'}"
    if server.ignored_keys:
        detail += f"; keys that only other clients read: {', '.join(server.ignored_keys)}"
    if not problem:
        return Diagnosis("mcp", "ok", detail)
    if problem.startswith("effects:"):
        return Diagnosis("mcp", "problem", f"{detail}; {problem}", "use the server's own name for the tool")
    fix = "raise the limit that is named, update the server, or list the tool under its disabledTools"
    return Diagnosis("mcp", "note", f"{detail}; {problem}", fix)


def skills(settings: Settings) -> Iterator[Diagnosis]:
    found, problems = load_skills(settings)
    if found:
        yield Diagnosis("skills", "ok", shorten(f"{count(len(found), 'skill')}: {', '.join(found)}", 200))
    for problem in problems:
        cause, _, fix = problem.partition("; ")
        yield Diagnosis("skills", "problem", cause, fix or "correct it; until then it is skipped")
