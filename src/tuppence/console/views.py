"""The bodies of the console's API routes."""

from datetime import datetime

from pydantic import Field

from tuppence.core.requests import Name, Strict
from tuppence.core.views import Activity, Budget, Conditions, Dollars, Status, Task, View
from tuppence.features.lessons.views import Lesson
from tuppence.features.memory.views import Memory
from tuppence.ledger.views import Grouping, Line, Report
from tuppence.messaging.views import Outbox


class Saving(View):
    name: str
    usd: Dollars
    baseline: str


class Pace(View):
    day_began: datetime
    now: datetime
    spent_usd: list[Dollars]
    """The running total at the end of each quarter of an hour so far."""
    projected_usd: Dollars
    """At midnight, if the last hours' rate holds and nothing stops it."""
    runs_out_at: datetime | None


class Overview(View):
    budget: Budget
    pace: Pace
    days: list[Line]
    """The last 30 days, whatever the period."""
    reports: dict[Grouping, Report]
    local_share: float | None
    """The share of model calls that were free."""
    done: int
    verified: int
    usd_per_verified: Dollars | None
    savings: list[Saving]
    failed_schedules: list[str]
    """The names of those that have paused themselves."""


class Attention(Outbox):
    """What waits for a person."""

    total: int
    """Of things that wait, on every page. Undelivered messages count as one."""
    task_count: int
    tasks: list[Task]
    next: str | None
    lessons: list[Lesson]
    memories: list[Memory]


class Element(View):
    tag: str
    attributes: dict[str, str] = Field(default_factory=dict)
    children: "list[Element | str]" = Field(default_factory=list)


class Turn(View):
    id: str
    title: str
    status: Status


class Details(View):
    prompt: str
    attachments: list[str]
    answer: list[Element | str]
    good: bool | None
    """A person's rating of this answer."""
    turns: list[Turn]
    """Of its thread, with itself."""
    may_resume: bool
    may_follow: bool


class Replicas(View):
    name: str
    status: str
    running: int
    message: str


class ServiceHealth(View):
    conditions: Conditions
    activity: Activity
    deferred: list[Task]
    replicas: list[Replicas]
    tiers: dict[str, tuple[str, ...]]
    profiles: list[str]
    dashboard_url: str | None
    config_problem: str | None


class TimelineEntry(View):
    """A journal entry in plain words."""

    seq: int
    at: datetime
    type: str
    line: str
    detail: str | None
    cost_usd: Dollars | None
    task_id: str | None
    """The subagent that it started."""


class Timeline(View):
    entries: list[TimelineEntry]
    last_seq: int
    more: bool


class SignIn(Strict):
    """A ticket for the console, or the session that it is exchanged for."""

    secret: Name
