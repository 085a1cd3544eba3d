"""The journal's entries on whether a task is done. A field may be added with a default but not renamed."""

from dataclasses import dataclass
from typing import Literal

from tuppence.core.goals import Goal


@dataclass(frozen=True, slots=True)
class GoalsSet:
    goals: tuple[Goal, ...]
    source: str
    proposed: bool = False
    """A person has yet to confirm them."""
    type: Literal["goals"] = "goals"


@dataclass(frozen=True, slots=True)
class CheckResult:
    """One thing that was asked of an answer, and what became of it."""

    what: str
    by: Literal["form", "check", "tool", "verify", "judge", "nothing"]
    passed: bool | None
    """None where nothing checked it."""
    evidence: bool = False
    """The agent could not have made this result up."""
    note: str = ""


@dataclass(frozen=True, slots=True)
class Baseline:
    """The files that a `verify` command consists of, before the agent has touched any."""

    command: str
    files: dict[str, str]
    """A digest of each, by its path in the workspace."""
    type: Literal["baseline"] = "baseline"


@dataclass(frozen=True, slots=True)
class Evaluated:
    passed: bool
    reason: str
    quality: float | None = None
    """From 1 to 5, where some check backs a figure."""
    by: Literal["rules", "goals", "checks", "verify", "judge"] = "rules"
    verified: bool = False
    by_evidence: bool = False
    """Evidence, and not form or opinion, refused the answer."""
    advice: str = ""
    """What a model is told, so that it can mend the work."""
    type: Literal["evaluated"] = "evaluated"
