"""What the Evaluator is sent of a task, and what it finds."""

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
    """Of the whole call and result, so that repeats can be told."""
    terms: frozenset[str] = frozenset()
    """Those of the answer's file names, codes and words for actions that the whole call or result holds."""
    answered: bool = False
    """It failed by the tool's own word, such as an exit code or "no such file", which may be what was asked."""


@dataclass(frozen=True, slots=True)
class Case:
    """Bounded, however long the task."""

    request: str
    answer: str
    deeds: tuple[CallSummary, ...] = ()
    tools: dict[str, bool] = field(default_factory=dict)
    """The task's tools, and whether each changes anything."""
    said: tuple[str, ...] = ()
    """By people, after the request."""
    given: frozenset[str] = frozenset()
    """Those of the answer's terms that people's words or files hold."""
    goals: tuple[Goal, ...] = ()
    proofs: tuple[tuple[str, str], ...] = ()
    """Each a tool and a whole result of its, for the goals' patterns."""
    earlier: tuple[CallSummary, ...] = ()
    """What succeeded in its thread's earlier turns."""


@dataclass(frozen=True, slots=True)
class Finding:
    rule: Literal["no_answer", "claim", "tool_error", "requirement", "goal", "judge"]
    problem: str
    remedy: str = ""
    """For the agent."""
    weight: Literal["refuse", "hand_over", "note"] = "refuse"
    """`hand_over` is for what another try would not mend. A `note` only keeps a judge from being asked."""


FALSE, SHORT, MENDED, SOUND = 1.0, 2.0, 4.0, 5.0
"""The quality of an answer that is refused, that falls short, that is verified after a refusal, and at once."""
