"""The routes of schedules. A key has its own, and the operator has them all."""

import secrets
import time
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request

from tuppence.core.errors import Conflict, Forbidden, InvalidRequest, NotFound
from tuppence.core.keys import Key
from tuppence.core.views import Task
from tuppence.schedules import store
from tuppence.schedules.changes import Add, Pause, Remove, Resume
from tuppence.schedules.firings import RUNS_KEPT
from tuppence.schedules.listing import list_schedules, runs_of, view_of
from tuppence.schedules.scheduler import Scheduler, quoted_nanousd
from tuppence.schedules.store import Stored
from tuppence.schedules.views import REBOOT, Runs, Schedule, ScheduleLimits, ScheduleRequest, Schedules
from tuppence.schedules.watch import Check
from tuppence.serve.api.admission import admitted_and_read
from tuppence.serve.api.backend import Backend, Caller, Service

BY_OPERATOR, BY_KEY = "the operator paused it", "its key paused it"


async def _scheduler(request: Request) -> Scheduler[Backend]:
    """Brought up to date, so that a request just after a reload sees the config's schedules."""
    scheduler: Scheduler[Backend] = request.app.state.scheduler
    await scheduler.follow_config()
    return scheduler


async def _named(service: Service, key: Caller, name: str) -> Stored:
    return store.find(service.db, name, key.id if key else None)


v1 = APIRouter(dependencies=[Depends(_scheduler)])
Named = Annotated[Stored, Depends(_named)]


@v1.get("/schedules")
async def get_schedules(service: Service, key: Caller) -> Schedules:
    """Each schedule, with its next run and its cost a month."""
    caps, key_id = service.settings.config.budget.caps, key.id if key else None
    return await service.read(lambda db: list_schedules(db, key_id, caps, time.time()))


@v1.post("/schedules", status_code=201)
async def add_schedule(service: Service, key: Caller, request: ScheduleRequest) -> Schedule:
    """Sending the same one again returns the first. Another with its name gets 409."""
    config = service.settings.config
    definition = request.completed(store.default_zone(service.db, config))
    _check_places(definition.notify, key, service)
    task, check_nanousd = None, 0
    if definition.task:
        task = await admitted_and_read(definition.task, key, service)
        if definition.watch:
            check_nanousd = await service.loop.price_watch(
                Check(definition.watch, task.profile, task.workspace)
            )
    add = Add(
        *(secrets.token_hex(6), request.name, definition, config.budget.caps),
        key_id=key.id if key else None,
        run_nanousd=await quoted_nanousd(task, key, service.router, service.db, service.settings),
        check_nanousd=check_nanousd,
    )
    [schedule_id] = await service.ledger.change(add)
    return _view(service, schedule_id).model_copy(update={"notice": REBOOT})


@v1.get("/schedules/{name}")
async def get_schedule(service: Service, schedule: Named) -> Schedule:
    """By its name or its id."""
    return _view(service, schedule.id)


@v1.delete("/schedules/{name}")
async def remove_schedule(service: Service, schedule: Named) -> Schedule:
    """A run that has begun goes on."""
    if schedule.source == "config":
        raise Conflict(f"the schedule {schedule.name} is in the config; remove it there, or pause it")
    view = _view(service, schedule.id)
    await service.ledger.change(Remove(schedule.id))
    return view


@v1.get("/schedules/{name}/runs")
async def get_runs(
    service: Service, schedule: Named, limit: Annotated[int, Query(ge=1, le=RUNS_KEPT)] = RUNS_KEPT
) -> Runs:
    """Its latest runs and failed checks, newest first."""
    return Runs(runs=runs_of(service.db, schedule.id, limit))


@v1.post("/schedules/{name}/run", status_code=202)
async def run_schedule(
    service: Service,
    key: Caller,
    schedule: Named,
    scheduler: Annotated[Scheduler[Backend], Depends(_scheduler)],
) -> Task:
    """Start its task now, even if its watch sees no change. 409 while the last run has yet to end."""
    _check_pause(schedule, key)
    return service.reader.task(await scheduler.run_now(schedule.id))


@v1.post("/schedules/{name}/pause")
async def pause_schedule(service: Service, key: Caller, schedule: Named) -> Schedule:
    """It starts nothing until it is resumed."""
    if not (key and schedule.paused):
        await service.ledger.change(Pause(schedule.id, BY_KEY if key else BY_OPERATOR))
    return _view(service, schedule.id)


@v1.post("/schedules/{name}/resume")
async def resume_schedule(
    service: Service, key: Caller, schedule: Named, request: ScheduleLimits | None = None
) -> Schedule:
    """End a pause, and set any new budget."""
    _check_pause(schedule, key)
    limits = request.model_dump(exclude_none=True) if request else {}
    if limits and schedule.source == "config":
        raise Conflict(f"the schedule {schedule.name} is in the config; change its budget there")
    await service.ledger.change(Resume(schedule.id, service.settings.config.budget.caps, limits))
    return _view(service, schedule.id)


def _view(service: Backend, schedule_id: str) -> Schedule:
    if (schedule := store.by_id(service.db, schedule_id)) is None:
        raise NotFound("the schedule has been removed")
    return view_of(service.db, schedule, service.settings.config.budget.caps, time.time())


def _check_places(places: tuple[str, ...] | None, key: Key | None, service: Backend) -> None:
    if key and places:
        raise Forbidden("notify: the places in the config are the operator's, so a key cannot send to them")
    try:
        service.settings.config.require_places("notify", places)
    except ValueError as error:
        raise InvalidRequest(str(error)) from None


def _check_pause(schedule: Stored, key: Key | None) -> None:
    if key and schedule.paused == BY_OPERATOR:
        raise Forbidden(f"{BY_OPERATOR}, and only the operator can start it again")
