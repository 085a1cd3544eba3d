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
    max_depth: Annotated[int, Field(ge=0, le=5)]
    max_parallel: Annotated[int, Field(ge=1, le=16)]
    max_per_task: Positive
    max_steps: StepLimit | None
    budget_share: Share
    types: dict[Name, SubagentType]
