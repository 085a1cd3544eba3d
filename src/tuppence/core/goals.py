"""A task's goals: their model, their command-line form, and their description for the agent."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, StringConstraints

from tuppence.core.patterns import usable_pattern

MAX_GOAL_CHARS = 1000
CONFIRMATION = "goals"
"""What stands for the tool's name in the question by which a person confirms parsed goals."""


class Goal(BaseModel):
    """Met when the tool succeeded and its result matches. With neither, only a judge can say."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    text: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=MAX_GOAL_CHARS)]
    tool: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)] | None = (
        Field(default=None, description="A name or a glob. Any tool, when left out.")
    )
    pattern: Annotated[str, Field(min_length=1), AfterValidator(usable_pattern)] | None = Field(
        default=None, description="A regular expression, searched for in the tool's result."
    )

    @property
    def has_marker(self) -> bool:
        return self.tool is not None or self.pattern is not None

    def concerns(self, tool: str) -> bool:
        return self.tool is None or fnmatchcase(tool, self.tool)


def parse_goal(typed: str) -> dict[str, str]:
    """`TEXT`, `TEXT => TOOL` or `TEXT => TOOL ~ PATTERN`, as on the command line."""
    text, arrow, marker = typed.partition("=>")
    tool, tilde, pattern = (part.strip() for part in marker.partition("~"))
    fields = {"text": text} | ({"pattern": pattern} if tilde else {})
    return fields | ({"tool": tool} if tool or (arrow and not tilde) else {})


def describe_goals(goals: Sequence[Goal]) -> str:
    """For the agent and for people. Patterns are left out: they are for results, and not for the answer."""
    lines = [f"- {goal.text}" + (f" (with {goal.tool})" if goal.tool else "") for goal in goals]
    return "\n".join(("The task is done only when these goals are met:", *lines)) if goals else ""
