"""The config of subagents."""

from typing import Annotated, Literal

from pydantic import Field

from tuppence.config.values import Positive, Prose, Share, StepLimit
from tuppence.core.requests import Name, Strict


class SubagentType(Strict):
    role: Literal["main", "helper"] = "main"
    """`main` takes its parent's model, and `helper` the helper model."""
    read_only: bool = True
    """Whether a subagent of this type has only the tools that read."""
    instructions: Prose = ""
    """Added to the brief of a subagent of this type."""


class SubagentsConfig(Strict):
    max_depth: Annotated[int, Field(ge=0, le=5)] = 2
    """1 lets a task delegate, but not its subagents; 0 turns them off."""
    max_parallel: Annotated[int, Field(ge=1, le=16)] = 4
    """The most subagents that may start in one step."""
    max_per_task: Positive = 12
    """The most subagents that one task may start in all."""
    max_steps: StepLimit | None = None
    """The step limit of each subagent; with null its share of the money bounds it."""
    budget_share: Share = 0.75
    """The share of the parent's remaining budget that is divided among the subagents of one step."""
    types: dict[Name, SubagentType]
    """The types that a task may choose from, by name."""
