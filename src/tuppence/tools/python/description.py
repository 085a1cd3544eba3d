"""What the service knows of the operator's functions, without importing their files."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from tuppence.core.messages import Json, ToolSpec
from tuppence.tools.base import Tool, ToolContext, ToolLimits
from tuppence.tools.python.decorator import ToolOptions

Run: TypeAlias = Callable[[Json, ToolContext], Awaitable[str]]
Sources: TypeAlias = dict[str, str]
"""The text of the operator's files when they were first imported, by path."""


class Target(NamedTuple):
    """One of the operator's functions."""

    kind: Literal["tool", "health", "check"]
    name: str
    file: Path
    is_async: bool = False
    """It runs on the event loop that async tools share."""


@dataclass(frozen=True, slots=True)
class Description:
    target: Target
    health: Target | None
    where: str
    """Its file and line."""
    spec: ToolSpec
    accepts: Json
    options: ToolOptions
    """Without the health function."""

    def as_tool(self, run: Run, check: Run | None, limits: ToolLimits, keeps_time: bool = False) -> Tool:
        options = self.options
        timeout_s = options.timeout_s or limits.timeout_s
        check_spec = ToolSpec(f"the health check of {options.name}", "", {})
        health = Tool(check_spec, check, "read", timeout_s=timeout_s, keeps_time=keeps_time)
        return Tool(
            self.spec,
            run,
            effect=options.effect,
            idempotent=options.idempotent,
            cost_nanousd=options.cost_nanousd,
            timeout_s=timeout_s,
            keeps_time=keeps_time and not options.isolated,
            accepts=self.accepts,
            polling=options.polling,
            repeatable=options.repeatable,
            once_per=options.once_per,
            health=health if check else None,
        )


class CheckDescription(NamedTuple):
    target: Target
    timeout_s: float
    is_evidence: bool


@dataclass(frozen=True, slots=True)
class Contents:
    """What the first worker found in the operator's files."""

    tools: list[Description]
    checks: list[CheckDescription]
    sources: Sources
