"""The API's models for schedules."""

from datetime import datetime
from typing import Literal, TypeAlias

from pydantic import Field

from tuppence.core.messages import Json
from tuppence.core.requests import Strict, Usd
from tuppence.core.views import Dollars, Status, View
from tuppence.schedules.config import Kind, ScheduleConfig, ScheduleName, Watch

Source: TypeAlias = Literal["config", "person", "agent"]

REBOOT = (
    "Schedules and hooks keep the service up, but a reboot stops it. To have it start by itself, "
    "have systemd or launchd run `tuppence up --foreground`; a clone has a unit, examples/tuppence.service."
)


class ScheduleRequest(ScheduleConfig):
    name: ScheduleName


class ScheduleLimits(Strict):
    """What is left out stays as it is."""

    daily_usd: Usd | None = None
    monthly_usd: Usd | None = None


class Run(View):
    at: datetime
    task_id: str | None = Field(description="Null where the check failed, or the task could not be started.")
    status: Status
    reason: str | None
    cost_usd: Dollars


class Runs(View):
    runs: list[Run]


class Schedule(View):
    id: str
    name: str
    key: str | None = Field(description="The name of the key that owns it. Null for the operator.")
    kind: Kind
    source: Source
    made_by: str | None = Field(description="The task whose agent made it.")
    status: Literal["active", "held", "paused", "finished"] = Field(
        description="`held` while a firing waits for the last run to end."
    )
    reason: str | None
    when: str
    cron: str | None
    every_s: float | None
    at: datetime | None
    timezone: str
    task: Json | None = Field(description="Its attachments are given by name only.")
    message: str | None
    watch: Watch | None
    notify: list[str]
    next_run_at: datetime | None
    last_run: Run | None
    checks: int
    last_checked_at: datetime | None
    monthly_cost_usd: Dollars
    cost_is_estimate: bool
    cost_note: str
    daily_usd: Dollars
    monthly_usd: Dollars
    spent_today_usd: Dollars
    spent_this_month_usd: Dollars
    created_at: datetime
    notice: str | None = None


class Schedules(View):
    schedules: list[Schedule]
