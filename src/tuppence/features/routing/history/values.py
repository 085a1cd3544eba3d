"""The values that routing reads from past tasks: outcomes by model, and the day's expected demand."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from tuppence.core.requests import Effort

WORST, BEST = 1.0, 5.0
"""The scale of quality."""


@dataclass(frozen=True, slots=True)
class Outcome:
    """How a task went for the model that it was first given to."""

    model: str
    accepted: bool
    escalated: bool
    quality: float
    has_evidence: bool
    """Otherwise it is kept only for a person's rating to decide."""


@dataclass(frozen=True, slots=True)
class RecentOutcomes:
    """One model's latest outcomes on one kind."""

    tasks: int = 0
    """Those with neither evidence nor a rating too."""
    outcomes: int = 0
    """The tasks with evidence or a rating. Nothing below counts any other."""
    accepted: int = 0
    passed: int = 0
    """Outcomes that were accepted with no help from a stronger model."""
    quality: float = 0
    cost_nanousd: int = 0
    """Of the whole tasks, with their failures, helpers and escalations."""

    @property
    def nanousd_per_accepted(self) -> int | None:
        return self.cost_nanousd // self.accepted if self.accepted else None


@dataclass(frozen=True, slots=True)
class PastRung:
    model: str
    effort: Effort | None
    passed: bool | None
    """None where there is no evidence either way."""
    cost_nanousd: int


@dataclass(frozen=True, slots=True)
class Evidence:
    records: Mapping[str, RecentOutcomes] = field(default_factory=dict)
    """By model, for the task's kind."""
    later_nanousd: int = 0
    """What the rest of a usual day needs, at the cheapest that it could be served."""
    climbs: Sequence[Sequence[PastRung]] = ()
    """The rungs of the kind's latest tasks, the latest first."""

    def of(self, model: str) -> RecentOutcomes:
        return self.records.get(model, RecentOutcomes())
