"""Loading the catalogue of tools and skills, from the built-ins, the operator's Python and MCP servers."""

import fnmatch
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Protocol

from tuppence.config.loader import config_error
from tuppence.config.settings import Settings
from tuppence.core.errors import Unavailable, suggest
from tuppence.core.messages import Json
from tuppence.toolbox.watchable import watchable
from tuppence.tools.agent_tools import ask_tool, schedule_tool, task_tool
from tuppence.tools.base import Tool, ToolContext, ToolLimits, ToolLoadError, ToolOutcome
from tuppence.tools.builtin.web import web_fetch_tool
from tuppence.tools.builtin.web_search import web_search_tools
from tuppence.tools.mcp.offers import prefix_of
from tuppence.tools.mcp.tool_list import Listing, RemoteTool
from tuppence.tools.memory import memory_tools
from tuppence.tools.options import with_options
from tuppence.tools.python.client import WorkerClient
from tuppence.tools.registry import Registry, load_tools, with_built_ins
from tuppence.tools.skills import Skill, load_skills

MCP_PREFIX = "mcp__"
MARGIN_S = 5
"""So that a server's own timeout comes first, and is the one reported."""


class McpPort(Protocol):
    async def listing(self, known: tuple[str, dict[str, str]] | None = None) -> Listing | None: ...

    async def call(self, name: str, arguments: Json) -> ToolOutcome: ...


@dataclass(frozen=True, slots=True)
class Catalogue:
    """The tools and skills when a task's run began. The run keeps them, so that its prompt does not change."""

    registry: Registry
    skills: Mapping[str, Skill]
    skill_problems: list[str]
    server_problems: Mapping[str, str]


class CatalogueLoader:
    def __init__(self, settings: Settings, toolbox: McpPort) -> None:
        self.local = self._registry = configured_tools(settings)
        self._settings = settings
        self._toolbox = toolbox
        self._known: tuple[str, dict[str, str]] | None = None
        self._problems: dict[str, str] = {}

    async def catalogue(self) -> Catalogue:
        if self._settings.config.mcp_servers and (listing := await self._toolbox.listing(self._known)):
            self._known = listing.version, listing.problems
            self._problems = dict(listing.problems)
            self._registry = self.local.adding([*self._usable(listing)])
        return Catalogue(self._registry, *load_skills(self._settings), self._problems)

    def _usable(self, listing: Listing) -> Iterator[Tool]:
        """A tool is left out rather than offered without a safeguard that the operator asked for."""
        remote = {tool.spec.name: self._as_tool(tool) for tool in listing.tools}
        known = {**self.local.tools, **remote}
        self._report_unused_options(remote)
        for name, tool in remote.items():
            try:
                yield with_options(tool, self._settings.config.tools.options, known)
            except ValueError as error:
                self._problems[tool.server or ""] = f"{name} was skipped: tools.options: {error}"

    def _report_unused_options(self, remote: Mapping[str, Tool]) -> None:
        """A misspelt name would leave a tool without its price or its `once_per`."""
        servers = self._settings.mcp.servers
        for pattern in self._settings.config.tools.options:
            if pattern.startswith(MCP_PREFIX) and not fnmatch.filter(remote, pattern):
                owners = (name for name, each in servers.items() if pattern.startswith(prefix_of(each)))
                problem = f"tools.options: no tool matches {pattern!r}; {suggest(pattern, remote)}"
                self._problems.setdefault(next(owners, pattern), problem)

    def _as_tool(self, tool: RemoteTool) -> Tool:
        async def run(arguments: Json, context: ToolContext) -> ToolOutcome:
            try:
                return await self._toolbox.call(tool.spec.name, arguments)
            except Unavailable as error:
                return ToolOutcome(f"The call was cut off: {error}.", "unknown")

        timeout_s, again = tool.timeout_s + MARGIN_S, tool.idempotent
        return Tool(
            tool.spec, run, tool.effect, again, timeout_s=timeout_s, server=tool.server, repeatable=again
        )


def configured_tools(settings: Settings) -> Registry:
    """All tools but MCP's, with their options. Checks that profiles name only tools that exist."""
    config = settings.config
    try:
        limits = ToolLimits(**config.tools.model_dump(exclude={"python", "polling", "options"}))
        more = (
            web_fetch_tool(config.web),
            task_tool(config.subagents.types),
            ask_tool(),
            schedule_tool(),
            *memory_tools(),
        )
        if settings.worker:
            client = WorkerClient(settings.worker, limits)
            custom = [
                (each.where, client.as_tool(each, config.tools.options)) for each in client.contents.tools
            ]
            registry = with_built_ins(custom, limits, more)
        else:
            registry = load_tools(config.tools.python, limits, more)
    except ToolLoadError as error:
        raise config_error(settings.path, f"tools.python: {error}") from None
    # It counts as one of the operator's: it is there because they chose it, and its service can be down.
    registry = registry.adding(web_search_tools(config.web, settings.secrets))
    options = config.tools.options
    try:
        for name in (name for name in options if name.isidentifier() and not name.startswith(MCP_PREFIX)):
            if name not in registry.tools:
                raise ValueError(f"there is no tool {name!r}; {suggest(name, registry.tools)}")
        tools = {name: with_options(tool, options, registry.tools) for name, tool in registry.tools.items()}
    except ValueError as error:
        raise config_error(settings.path, f"tools.options: {error}") from None
    check_profiles(settings, registry := replace(registry, tools=tools))
    return registry


def check_profiles(settings: Settings, registry: Registry) -> None:
    renamed = {each.name for each in settings.config.tools.options.values()}
    for name, profile in settings.config.profiles.items():
        for pattern in profile.tools or ():
            if (
                pattern.isidentifier()
                and not pattern.startswith(MCP_PREFIX)
                and pattern not in renamed
                and not registry.select([pattern])
            ):
                problem = f"there is no tool {pattern!r}; {suggest(pattern, registry.tools)}"
                raise config_error(settings.path, f"profiles.{name}.tools: {problem}")
    for name, schedule in settings.config.schedules.items():
        watch, task = schedule.watch, schedule.task
        if watch and task and not watch.tool.startswith(MCP_PREFIX) and watch.tool not in renamed:
            try:
                watchable(registry, settings.config, watch, task.profile, task.workspace)
            except ValueError as error:
                raise config_error(settings.path, f"schedules.{name}.watch: {error}") from None
