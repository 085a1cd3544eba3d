"""The models of the API's responses."""

from datetime import datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, TypeAlias

from pydantic import BaseModel, ConfigDict, PlainSerializer

from tuppence.core.calls import Usage
from tuppence.core.controls import Overrides
from tuppence.core.journal.evaluation import CheckResult
from tuppence.core.origins import PERSON, Origin

Status: TypeAlias = Literal[
    "queued",
    "running",
    "deferred",
    "waiting",
    "done",
    "needs_human",
    "out_of_budget",
    "stopped",
    "failed",
    "cancelled",
]
QuestionType: TypeAlias = Literal["approval", "unknown_outcome", "ask"]
ACTIVE: tuple[Status, ...] = ("queued", "running")
UNFINISHED: tuple[Status, ...] = (*ACTIVE, "deferred", "waiting")
Wait: TypeAlias = Literal["at_wakes_at", "when_unpaused", "after_earlier_turn", "after_slow_call"]
Shortage: TypeAlias = Literal["month", "day", "calls"]

# Fixed-point, because `str` writes a small Decimal as 1E-7.
Dollars: TypeAlias = Annotated[Decimal, PlainSerializer(lambda usd: f"{usd:f}", str, when_used="json")]


class View(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True)


class BilledCall(View):
    """One attempt that was, or may have been, billed."""

    role: str
    model: str
    usage: Usage | None
    cost_usd: Dollars
    presumed: bool
    task_id: str
    """The task that made it, which may be a subagent."""
    cache_hit_rate: float | None
    """Null where the provider does not say."""
    cache_miss: str | None
    route: str = "ordinary"
    """Or `off_peak`, or one of the provider's slow routes, such as `batch`."""


class EstimatedSaving(View):
    """What the same tokens would have cost on the strong model, at its ordinary price today."""

    strong_model: str
    strong_usd: Dollars
    saved_usd: Dollars
    """Negative where a dearer model did the work."""


class Subagent(View):
    id: str
    status: Status
    title: str
    cost_usd: Dollars
    loop: str | None
    """The actor that last ran it."""


class Question(View):
    """A tool call that needs a person: to approve it, to say whether it happened, or to answer an Ask."""

    id: str
    type: QuestionType
    tool: str
    arguments: dict[str, Any]
    text: str | None = None
    """What an Ask asks."""
    options: list[str] = []
    """The answers that it suggests. Any other is taken too."""


class TriedRung(View):
    """A rung of its ladder that a task has been on."""

    model: str
    effort: str | None
    cost_usd: Dollars
    outcome: Literal["running", "passed", "failed", "unfinished"]
    reason: str | None
    undone: bool
    """Its changes were undone, and the next rung started clean."""


class Task(View):
    id: str
    status: Status
    reason: str | None
    answer: str | None
    verified: bool
    checked: list[CheckResult] = []
    cost_usd: Dollars
    estimated_saving: EstimatedSaving | None = None
    steps: int
    model: str | None
    rungs: list[TriedRung] = []
    calls: list[BilledCall]
    title: str
    kind: str
    profile: str | None
    budget_usd: Dollars
    max_steps: int
    workspace: str | None
    thread: str | None
    parent_id: str | None
    origin: Origin = PERSON
    key: str | None = None
    """The name of the key that made it. The operator's tasks have none."""
    subagents: list[Subagent]
    notices: list[str]
    question: Question | None
    wakes_at: datetime | None
    """When a deferred task tries again, or an unanswered approval is denied."""
    goes_on: Wait | None = None
    """For a deferred task."""
    deadline_at: datetime | None = None
    created_at: datetime
    updated_at: datetime

    @property
    def is_biding_time(self) -> bool:
        """It has a deadline and is deferred, which whoever gave it that expects, and so waits through."""
        return self.status == "deferred" and self.deadline_at is not None and self.goes_on != "when_unpaused"


class TaskPage(View):
    tasks: list[Task]
    next: str | None


class Batch(View):
    id: str
    budget_usd: Dollars | None
    spent_usd: Dollars


class Period(View):
    cap_usd: Dollars
    spent_usd: Dollars
    presumed_usd: Dollars
    held_usd: Dollars
    resets_at: datetime


class Alert(View):
    at: datetime
    kind: str
    message: str
    task_id: str | None = None


class Place(View):
    name: str
    service: str
    """`telegram`, `webhook`, or its URL's scheme."""
    default: bool
    """It gets the alerts, and the results of schedules and hooks that name no place."""


class PlaceList(View):
    places: list[Place]


class PlaceTest(View):
    delivered: bool
    problem: str | None = None


class Budget(Period):
    """Today's figures, with the month's, and those of the last day's alerts that still stand."""

    month: Period
    timezone: str
    used_up: Shortage | None = None
    """The limit on all tasks that leaves no room for a paid call."""
    paused: bool = False
    alerts: list[Alert]


class Event(View):
    """A journal entry or, with no `seq`, live progress that is not stored."""

    seq: int | None
    type: str
    data: dict[str, Any]


class Activity(View):
    queued: int
    running: int
    waiting: int
    """For an approval or an answer, or deferred."""
    idle_s: float


class Problem(View):
    type: str
    message: str


class ErrorBody(View):
    error: Problem


class OpenBreaker(View):
    target: str
    cause: str
    probe_at: datetime


class Degraded(View):
    profile: str
    level: str
    reason: str
    recovers_at: datetime


class Conditions(View):
    """All that is steering tasks away from their usual course."""

    overrides: Overrides
    breakers: list[OpenBreaker]
    degraded: list[Degraded]
