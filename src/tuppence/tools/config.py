"""The config of tools and skills."""

from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Annotated, Literal

from pydantic import Field

from tuppence.config.values import Amount, ConfigPaths, Names, Positive, Seconds
from tuppence.core.requests import Name, Strict


class ToolOptionsConfig(Strict):
    effect: Literal["read", "write", "dangerous"] | None = None
    """`read`, `write` or `dangerous`. For this and the other options, null keeps the tool's own setting."""
    cost_usd: Amount | None = None
    """What one call costs. It is held and charged."""
    repeatable: bool | None = None
    """Whether a write may run again with the same arguments."""
    once_per: Names | None = None
    """The arguments that identify a write's effect, which then happens once across all tasks."""
    idempotent: bool | None = None
    """Whether a call that was interrupted may be made again."""
    polling: bool | None = None
    """Whether the tool is meant to be called until its result changes."""
    timeout_s: Seconds | None = None
    """The time limit of one call."""
    health: Name | None = None
    """A read tool that takes no arguments, and succeeds when this one would work."""
    name: Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")] | None = None
    """A new name for an MCP tool, which models and profiles then use."""


def options_for(tool: str, options: Mapping[str, ToolOptionsConfig]) -> ToolOptionsConfig:
    """The merged options of every pattern that matches the tool. The last wins."""
    matching = (each for pattern, each in options.items() if fnmatchcase(tool, pattern))
    return ToolOptionsConfig(
        **{name: value for each in matching for name, value in each if value is not None}
    )


class SkillsConfig(Strict):
    folders: ConfigPaths | None = None
    """The folders that hold skills; null is skills/ beside the config, then skills/ in the home."""


class ToolsConfig(Strict):
    python: ConfigPaths = ()
    """Files that hold your @tool functions."""
    polling: Names = ()
    """What may be called until its result changes, such as [mcp__ci__job_status, "Bash(gh run view *)"]."""
    options: dict[Name, ToolOptionsConfig] = Field(default_factory=dict)
    """A price, once_per and so on for any tool, by its name or a pattern such as mcp__shop__*."""
    timeout_s: Seconds = 60
    """The time limit of a call to a file tool, or to one of your tools that sets none."""
    max_output_chars: Positive = 30_000
    """The length of one page of output from Read, Grep or Glob."""
    max_stored_chars: Positive = 1_000_000
    """The longest result that the journal keeps whole; of a longer one it keeps the start and the end."""
    max_file_bytes: Positive = 10_000_000
    """A larger file is not read, written or searched."""
    bash_timeout_s: Seconds = 120
    """The time limit of a Bash command, unless the call asks for another."""
    bash_max_timeout_s: Seconds = 600
    """The longest time limit that a Bash call may ask for."""
    bash_sandbox: bool = True
    """Whether Bash runs in bubblewrap, where that works; outside it each command needs approval."""
    bash_network: bool = False
    """Whether a sandboxed command can reach the network."""
