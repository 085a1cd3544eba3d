"""A schedule's definition, in the config or in a request."""

import re
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Literal, Self, TypeAlias
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from tuppence.config.values import Amount, Seconds, Zone, beside_config
from tuppence.core.messages import Json
from tuppence.core.requests import Name, Places, Strict, TaskRequest, Words
from tuppence.core.text import mended
from tuppence.schedules.timing import Timing, checked_cron

MAX_SCHEDULES = 100
MAX_MESSAGE_CHARS = 4000
YEARS = range(2000, 2200)

Kind: TypeAlias = Literal["task", "watch", "reminder"]


def _is_name(name: str) -> str:
    if not re.fullmatch(r"\w(?:[\w .-]{0,62}\w)?", name):
        raise ValueError("a schedule's name is at most 64 letters, digits, spaces, dots, - and _")
    return name


def _as_moment(value: object) -> datetime:
    """YAML reads some forms of a date itself."""
    try:
        at = datetime.fromisoformat(str(value).strip()) if isinstance(value, str | date) else None
    except ValueError:
        at = None
    if at is None or at.year not in YEARS:
        raise ValueError("should be a date and time in ISO 8601, such as 2027-01-04T09:00")
    return at


ScheduleName: TypeAlias = Annotated[str, AfterValidator(_is_name)]


class Watch(Strict):
    tool: Name
    """A tool that only reads, and that the task's profile has."""
    arguments: Annotated[Json, AfterValidator(mended)] = Field(default_factory=dict)
    """Its arguments."""


class ScheduleConfig(Strict):
    cron: Annotated[str, Field(max_length=200), AfterValidator(checked_cron)] | None = None
    """When it is due, as five fields: minute, hour, day, month and weekday. Or give `every_s` or `at`."""
    every_s: Annotated[Seconds, Field(ge=1)] | None = None
    """The seconds from one firing to the next."""
    at: Annotated[datetime, BeforeValidator(_as_moment)] | None = None
    """One moment, in ISO 8601."""
    timezone: Zone | None = None
    """The zone of `cron`, and of an `at` without an offset; null is the budget's."""
    task: TaskRequest | None = None
    """The [task](api.md#a-request) that each firing starts. For a reminder with no model, give `message`."""
    message: Annotated[Words, Field(max_length=MAX_MESSAGE_CHARS)] | None = None
    """A reminder, which is sent as it is."""
    watch: Watch | None = None
    """A call that is made with no model. The task starts only when its result has changed."""
    notify: Places | None = None
    """The places to which results and questions go; null is the default ones, and `[]` sends no results."""
    daily_usd: Amount | None = None
    """What its runs and checks may spend in a day; null is half of the day's cap, or one task's budget if more."""
    monthly_usd: Amount | None = None
    """What they may spend in a month; null is a quarter of the month's cap."""

    @field_validator("task", mode="before")
    @classmethod
    def _from_prompt(cls, task: object) -> object:
        return {"prompt": task} if isinstance(task, str) else task

    @field_validator("task")
    @classmethod
    def _beside_config(cls, task: TaskRequest | None, info: ValidationInfo) -> TaskRequest | None:
        if task is None or task.workspace is None or not info.context:
            return task
        return task.model_copy(
            update={"workspace": str(beside_config(Path(task.workspace), info).absolute())}
        )

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if sum(each is not None for each in (self.cron, self.every_s, self.at)) != 1:
            raise ValueError("give one of `cron`, `every_s` and `at`")
        if (self.task is None) == (self.message is None):
            raise ValueError("give either a `task`, or a `message` for a plain reminder")
        if self.watch and self.task is None:
            raise ValueError("a `watch` needs a `task` to start")
        if self.notify is not None and self.task and self.task.notify is not None:
            raise ValueError("give `notify` once: for the schedule or for its task")
        return self

    @property
    def kind(self) -> Kind:
        return "watch" if self.watch else "task" if self.task else "reminder"

    @property
    def timing(self) -> Timing:
        """Of a definition that is `completed`."""
        zone = ZoneInfo(self.timezone or "UTC")
        return Timing(zone, self.cron, self.every_s, self.at.timestamp() if self.at else None)

    def completed(self, default_zone: str) -> "ScheduleConfig":
        """With its zone and its places in their own fields. At a cap its task waits, unless it says otherwise."""
        zone, at, task, notify = self.timezone or default_zone, self.at, self.task, self.notify
        if at and at.tzinfo is None:
            at = datetime.fromisoformat(at.replace(tzinfo=ZoneInfo(zone)).isoformat())
        if task:
            notify = task.notify if notify is None else notify
            waits = task.wait_for_budget or "wait_for_budget" not in task.model_fields_set
            task = task.model_copy(update={"notify": None, "wait_for_budget": waits})
        fields = {name: getattr(self, name) for name in ScheduleConfig.model_fields}
        return ScheduleConfig.model_validate(
            fields | {"timezone": zone, "at": at, "task": task, "notify": notify}
        )
