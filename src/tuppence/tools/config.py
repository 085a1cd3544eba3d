"""The options of `@tool`, as the config gives them to any tool."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import Field

from tuppence.config.values import (
    Amount,
    ConfigPaths,
    Names,
    Positive,
    Seconds,
)
from tuppence.core.requests import Name, Strict
from tuppence.task.config import ProfileConfig as ProfileConfig


class ToolOptionsConfig(Strict):
    effect: Literal["read", "write", "dangerous"] | None = None
    """`read`, `write` or `dangerous`. Here and below, null leaves what the tool says of itself."""
    cost_usd: Amount | None = None
    """What one call costs. It is held and charged."""
    repeatable: bool | None = None
    """Whether a write may run again with the same arguments."""
    once_per: Names | None = None
    """The arguments that identify a write's effect, which then happens once across all tasks."""
    idempotent: bool | None = None
    """Whether a call that was interrupted may be made again."""
    polling: bool | None = None
    """Whether it is meant to be called until its result changes."""
    timeout_s: Seconds | None = None
    """For one call."""
    health: Name | None = None
    """A read tool that takes no arguments, and succeeds when this one would work."""
    name: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")] | None = None
    """What models and profiles call an MCP tool."""


def options_for(tool: str, options: Mapping[str, ToolOptionsConfig]) -> ToolOptionsConfig:
    """Those of every pattern that matches. The last wins."""
    matching = (each for pattern, each in options.items() if fnmatchcase(tool, pattern))
    return ToolOptionsConfig(
        **{name: value for each in matching for name, value in each if value is not None}
    )


class SkillsConfig(Strict):
    folders: ConfigPaths | None


class ToolsConfig(Strict):
    python: ConfigPaths
    polling: Names
    options: dict[Name, ToolOptionsConfig]
    timeout_s: Seconds
    max_output_chars: Positive
    max_stored_chars: Positive
    max_file_bytes: Positive
    bash_timeout_s: Seconds
    bash_max_timeout_s: Seconds
    bash_sandbox: bool
    bash_network: bool
