"""The Python clients' methods for schedules."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any, TypedDict, Unpack
from urllib.parse import quote

from tuppence.core.paths import typed_path
from tuppence.core.views import Task
from tuppence.schedules.views import Run, Runs, Schedule, ScheduleLimits, ScheduleRequest, Schedules
from tuppence.service.operations import Operation, Usd, V, body_of


class Limits(TypedDict, total=False):
    daily_usd: Usd | None
    monthly_usd: Usd | None


class ScheduleOptions(Limits, total=False):
    task: str | Mapping[str, Any] | None
    """A prompt, or a task's body."""
    message: str | None
    cron: str | None
    every_s: float | None
    at: datetime | str | None
    timezone: str | None
    watch: Mapping[str, Any] | None
    notify: Sequence[str] | None


def add(name: str, options: ScheduleOptions) -> Operation[Schedule]:
    fields: dict[str, Any] = {key: value for key, value in options.items() if value is not None}
    if isinstance(task := fields.get("task"), Mapping) and task.get("workspace"):
        fields["task"] = {**task, "workspace": str(typed_path(task["workspace"]).resolve())}
    return Operation("POST", "/v1/schedules", Schedule, body_of(ScheduleRequest, name=name, **fields))


def listing() -> Operation[Schedules]:
    return Operation("GET", "/v1/schedules", Schedules)


def get(name: str) -> Operation[Schedule]:
    return Operation("GET", _path(name), Schedule)


def runs(name: str) -> Operation[Runs]:
    return Operation("GET", f"{_path(name)}/runs", Runs)


def run(name: str) -> Operation[Task]:
    return Operation("POST", f"{_path(name)}/run", Task, repeatable=False)


def pause(name: str) -> Operation[Schedule]:
    return Operation("POST", f"{_path(name)}/pause", Schedule)


def resume(name: str, limits: Limits) -> Operation[Schedule]:
    return Operation("POST", f"{_path(name)}/resume", Schedule, body_of(ScheduleLimits, **limits))


def remove(name: str) -> Operation[Schedule]:
    return Operation("DELETE", _path(name), Schedule, repeatable=False)


def _path(name: str) -> str:
    return f"/v1/schedules/{quote(name, safe='', errors='replace').strip('.') or '-'}"


class ScheduleCalls(ABC):
    @abstractmethod
    def send(self, operation: Operation[V], start: bool = True) -> V: ...

    def add_schedule(self, name: str, **options: Unpack[ScheduleOptions]) -> Schedule:
        """Give a `task` or a `message`, and one of `cron`, `every_s` and `at`."""
        return self.send(add(name, options))

    def schedules(self) -> list[Schedule]:
        return self.send(listing()).schedules

    def schedule_runs(self, name: str) -> list[Run]:
        return self.send(runs(name)).runs

    def run_schedule(self, name: str) -> Task:
        """Start its task now, and return without waiting for it."""
        return self.send(run(name))

    def pause_schedule(self, name: str) -> Schedule:
        return self.send(pause(name))

    def resume_schedule(self, name: str, **limits: Unpack[Limits]) -> Schedule:
        return self.send(resume(name, limits))

    def remove_schedule(self, name: str) -> Schedule:
        return self.send(remove(name))


class AsyncScheduleCalls(ABC):
    @abstractmethod
    async def send(self, operation: Operation[V], start: bool = True) -> V: ...

    async def add_schedule(self, name: str, **options: Unpack[ScheduleOptions]) -> Schedule:
        return await self.send(add(name, options))

    async def schedules(self) -> list[Schedule]:
        return (await self.send(listing())).schedules

    async def schedule_runs(self, name: str) -> list[Run]:
        return (await self.send(runs(name))).runs

    async def run_schedule(self, name: str) -> Task:
        return await self.send(run(name))

    async def pause_schedule(self, name: str) -> Schedule:
        return await self.send(pause(name))

    async def resume_schedule(self, name: str, **limits: Unpack[Limits]) -> Schedule:
        return await self.send(resume(name, limits))

    async def remove_schedule(self, name: str) -> Schedule:
        return await self.send(remove(name))
