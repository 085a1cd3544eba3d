"""Which of a task's tools are sent in full, and which are deferred."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from tuppence.core.messages import ToolSpec
from tuppence.tools.agent_tools import CALL_DEFERRED_TOOL, SCHEDULE, TASK, TOOL_SEARCH
from tuppence.tools.base import Tool
from tuppence.tools.memory import MEMORY_TOOLS
from tuppence.tools.recall import RECALL
from tuppence.tools.registry import Registry

DEFAULT_TOOLS = ("Read", "Glob", "Grep", "Write", "Edit")
DEFERRED_FIRST = frozenset({TASK, "WebFetch", SCHEDULE, *MEMORY_TOOLS})
"""The first to be deferred, unless a profile names them."""
RESIDENT = 8
TOO_FEW_TO_DEFER = 6
"""This many or fewer are never deferred: a model that must search for its tools makes more mistakes and steps."""
WORTH_DEFERRING_CHARS = 8000
"""Schemas shorter than this cost less, read from a cache at every step, than the step that would search for one."""


@dataclass(frozen=True)
class Toolset:
    """A task's tools. The same value decides what a model is shown and what it may run."""

    resident: Mapping[str, Tool] = field(default_factory=dict)
    deferred: Mapping[str, Tool] = field(default_factory=dict)

    @cached_property
    def tools(self) -> dict[str, Tool]:
        return {**self.resident, **self.deferred}

    @cached_property
    def specs(self) -> tuple[ToolSpec, ...]:
        return tuple(self.resident[name].spec for name in sorted(self.resident))

    def with_resident(self, tool: Tool) -> "Toolset":
        """It comes in full, and takes none of the others' room."""
        return replace(self, resident={**self.resident, tool.spec.name: tool})


def permitted(registry: Registry, patterns: Sequence[str] | None) -> dict[str, Tool]:
    """A profile's tools, in order of priority for being sent in full: those that it names come first."""
    if patterns is None:
        usual = (*DEFAULT_TOOLS, *registry.custom, TASK, SCHEDULE, *MEMORY_TOOLS)
        return {name: registry.tools[name] for name in usual}
    matched = registry.select(patterns)
    names = (*patterns, *DEFAULT_TOOLS, *registry.custom, *matched)
    return {name: matched[name] for name in names if name in matched}


def without_optional_arguments(tool: Tool) -> Tool:
    """The tool with its optional arguments hidden but still accepted, since a small model fills in all it sees."""
    schema = tool.spec.parameters
    shown = {name: schema["properties"][name] for name in schema.get("required", ())}
    spec = replace(tool.spec, parameters=schema | {"properties": shown})
    return replace(tool, spec=spec, accepts=tool.accepts or schema)


def pack(
    tools: Mapping[str, Tool],
    named: Sequence[str],
    room: int | None,
    extras: Sequence[Tool] = (),
    window_tokens: int | None = None,
) -> Toolset:
    """`room` is the operator's number of resident tools. `extras` come with any tools, and take what room is left."""
    if not tools:
        return Toolset()
    everything = {**tools, **{tool.spec.name: tool for tool in extras}}
    wanted = [name for name in everything if name in named or name not in DEFERRED_FIRST]
    kept = _worth_sending(everything, wanted, window_tokens) if room is None else wanted[:room]
    resident = {name: everything[name] for name in kept}
    deferred = {name: tool for name, tool in everything.items() if name not in resident}
    if not deferred:
        # Recall alone is shorter than the two tools that would reach it.
        return Toolset(resident | {RECALL.spec.name: RECALL})
    resident |= {tool.spec.name: tool for tool in (TOOL_SEARCH, CALL_DEFERRED_TOOL)}
    return Toolset(resident, dict(sorted((deferred | {RECALL.spec.name: RECALL}).items())))


def _worth_sending(tools: Mapping[str, Tool], wanted: Sequence[str], window_tokens: int | None) -> list[str]:
    """The tools to send in full: all, unless deferring saves money or an eighth of the window (4 chars a token)."""
    own = [name for name in wanted if tools[name].run and not tools[name].server]
    kept = wanted[: max(RESIDENT, len(own) if len(own) <= len(DEFAULT_TOOLS) + TOO_FEW_TO_DEFER else 0)]
    rest = [tool.spec for name, tool in tools.items() if name not in kept]
    chars = sum(len(spec.description) + len(json.dumps(spec.parameters)) for spec in rest)
    enough = min(WORTH_DEFERRING_CHARS, window_tokens // 2) if window_tokens else WORTH_DEFERRING_CHARS
    return [*kept] if len(rest) > TOO_FEW_TO_DEFER and chars >= enough else [*tools]
