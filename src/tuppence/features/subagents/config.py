"""The config of subagents."""

from typing import Annotated, Literal

from pydantic import Field

from tuppence.config.values import Positive, Prose, Share, StepLimit
from tuppence.core.requests import Name, Strict


class SubagentType(Strict):
    role: Literal["main", "helper"] = "main"
    """`main` takes its parent's model, and `helper` the helper model."""
    read_only: bool = True
    """Whether it has only the tools that read."""
    instructions: Prose = ""
    """Given to it with its job."""


class SubagentsConfig(Strict):
    max_depth: Annotated[int, Field(ge=0, le=5)] = 2
    """1 lets a task delegate, but not its subagents; 0 turns them off."""
    max_parallel: Annotated[int, Field(ge=1, le=16)] = 4
    """That may start in one step."""
    max_per_task: Positive = 12
    """In a task's whole life."""
    max_steps: StepLimit | None = None
    """Of each subagent; with null its share of the money bounds it."""
    budget_share: Share = 0.75
    """Of what the parent has left, divided among the subagents of one step."""
    types: dict[Name, SubagentType]
    """The types that a task may choose from, by name."""
