"""The journal's entries on a task's plan and route. A field may be added with a default but not renamed."""

from dataclasses import dataclass
from typing import Literal

from tuppence.core.journal.ladder import Rung
from tuppence.core.requests import Effort, Tier


@dataclass(frozen=True, slots=True)
class Delegation:
    """What makes a task a subagent."""

    type: str
    parent_id: str
    root_id: str
    """The task whose private folder it shares."""
    depth: int
    read_only: bool
    tier: Tier
    models: tuple[str, ...]
    may_ask: bool = True


@dataclass(frozen=True, slots=True)
class Signals:
    """What a prompt's words say of the model that it needs. Each policy's mode decides later whether they count."""

    rules: tuple[str, ...] = ()
    """The strong rules that match."""
    strong_tier: Tier = "local"
    strong_reason: str = ""
    guessed_tier: Tier | None = None
    """The classifier's."""
    confidence: float = 0
    guess_reason: str = ""


@dataclass(frozen=True, slots=True)
class Planned:
    """The task's kind and limits, fixed when it is accepted."""

    kind: str
    max_steps: int
    budget_nanousd: int
    text_only: bool
    """It gets no tools, and so may run on any model."""
    needs_tools: bool
    """Something shows that it needs them. With neither flag, tools are offered where they cost little."""
    reason: str
    delegation: Delegation | None = None
    profile: str | None = None
    """Matched by keyword, where the caller named none."""
    shadow_match: str | None = None
    """Why a profile would have been matched, were that policy not in shadow mode."""
    signs: Signals = Signals()
    candidate: tuple[str, Signals] | None = None
    """The kind and signs that the candidate router config gives it."""
    kind_guessed: bool = False
    steps_stated: bool = True
    """Otherwise nobody set a limit on steps, and `max_steps` is only a backstop."""
    ceiling_nanousd: int | None = None
    """Where the budget is only a guess: what it may grow to."""
    stays_local: bool = False
    """A person chose the local tier, so nothing of the task goes to any other model."""
    effort: Effort | None = None
    """None leaves it to `loop.thinking_tokens`."""
    effort_stated: bool = False
    """The caller chose it, so no rung has another."""
    has_evidence: bool = False
    """Something that the agent cannot make up will show whether it is done."""
    own_budget: bool = True
    """A person set the budget, so a ladder gets no more."""
    own_steps: bool = True
    """Likewise. Otherwise each rung gets the step limit anew."""
    type: Literal["planned"] = "planned"

    @property
    def most_nanousd(self) -> int:
        return max(self.ceiling_nanousd or 0, self.budget_nanousd)


@dataclass(frozen=True, slots=True)
class Alternative:
    """A model that a policy would give the task to instead."""

    policy: str
    model: str
    tier: Tier
    reason: str


@dataclass(frozen=True, slots=True)
class Routed:
    tier: Tier
    models: tuple[str, ...]
    """The choice, then what may stand in for it, in order."""
    reason: str
    forced: Tier | None = None
    """The tier that an override or a surge called for at the time."""
    pinned: bool = False
    """A person, a parent or a surge chose this, so the task is not moved up or down."""
    least: Tier = "local"
    """The lowest tier that the strong rules allow."""
    move: Literal["up", "down"] | None = None
    trial_nanousd: int = 0
    """For an exploratory route: what `trial_model` may spend before the usual model takes over."""
    trial_model: str | None = None
    proposals: tuple[Alternative, ...] = ()
    """For the loop: a trial that it may seek money for, and what shadowed policies would do. Never stored."""
    ladder: tuple[Rung, ...] = ()
    """The rung that it is on, and those above."""
    rung: int = 0
    """That rung's number, from 1."""
    type: Literal["routed"] = "routed"
