"""The journal's entries on a task's ladder. A field may be added with a default but not renamed."""

from dataclasses import dataclass
from typing import Literal

from tuppence.core.requests import Effort, Tier


@dataclass(frozen=True, slots=True)
class Rung:
    """A model, and how hard it thinks."""

    model: str
    effort: Effort | None
    """None where it cannot be set."""
    tier: Tier
    chance: float
    """That it passes, if the rungs before it have failed."""
    cost_nanousd: int
    """What it is expected to cost then."""
    outcomes: int = 0
    """How many checked tasks the two figures rest on."""

    @property
    def name(self) -> str:
        return f"{self.model} at {self.effort} effort" if self.effort else self.model


@dataclass(frozen=True, slots=True)
class RungFailed:
    """The task is to move up. It is stored before anything is undone, so that a crash cannot lose the decision."""

    reason: str
    note: str
    """What the next rung is told of it."""
    above: tuple[Rung, ...]
    model: str | None = None
    """None unless one model took all of the rung's steps."""
    refuted: bool = False
    """Evidence refused its work."""
    keeps_history: str | None = None
    """Why its work is not to be undone."""
    type: Literal["rung_failed"] = "rung_failed"


@dataclass(frozen=True, slots=True)
class Climbed:
    clean: bool
    """The failed rung's changes were undone, and its steps leave the conversation."""
    reason: str
    withdrawn: tuple[str, ...] = ()
    """Notices that were about the work which is gone."""
    type: Literal["climbed"] = "climbed"


@dataclass(frozen=True, slots=True)
class Climb:
    """How far a task has come."""

    rungs: tuple[Rung, ...] = ()
    """The one that it is on, and those above."""
    failed: tuple[RungFailed, ...] = ()
    is_due: bool = False
    """The last of those has yet to be followed by the next rung."""
    from_step: int = 0
    """How many steps the task had taken when this rung began."""
    undone_steps: int = 0
    """How many of those have left the conversation."""
