"""A case, which is the summary of a task that the Evaluator checks, and the findings that it returns."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from tuppence.core.goals import Goal

Outcome: TypeAlias = Literal["ok", "failed", "refused", "unknown"]


@dataclass(frozen=True, slots=True)
class CallSummary:
    """One tool call, by the agent or by a subagent."""

    tool: str
    outcome: Outcome
    changes: bool
    """It is neither declared a read nor named like one."""
    arguments: str
    result: str
    """Only its start, as with `arguments`."""
    digest: int
    """A checksum of the whole call and result, to recognise repeats."""
    terms: frozenset[str] = frozenset()
    """The answer's file names, codes and action words that occur in the whole call or result."""
    answered: bool = False
    """The tool itself reported the failure, such as an exit code or "no such file", which may be what was asked."""


@dataclass(frozen=True, slots=True)
class Case:
    """A summary of a task. Its size is bounded, however long the task."""

    request: str
    answer: str
    deeds: tuple[CallSummary, ...] = ()
    tools: dict[str, bool] = field(default_factory=dict)
    """The task's tools, and whether each changes anything."""
    said: tuple[str, ...] = ()
    """What people said after the request."""
    given: frozenset[str] = frozenset()
    """The answer's terms that also occur in people's words or files."""
    goals: tuple[Goal, ...] = ()
    proofs: tuple[tuple[str, str], ...] = ()
    """Pairs of a tool's name and a whole result, which the goals' patterns are matched against."""
    earlier: tuple[CallSummary, ...] = ()
    """What succeeded in its thread's earlier turns."""


@dataclass(frozen=True, slots=True)
class Finding:
    rule: Literal["no_answer", "claim", "tool_error", "requirement", "goal", "judge"]
    problem: str
    remedy: str = ""
    """What the agent is told to do about it."""
    weight: Literal["refuse", "hand_over", "note"] = "refuse"
    """`hand_over` is for what another try would not mend. A `note` only keeps a judge from being asked."""


FALSE, SHORT, REPAIRED, SOUND = 1.0, 2.0, 4.0, 5.0
"""Quality scores for an answer that is refused, falls short, is verified after a refusal, or is verified at once."""
