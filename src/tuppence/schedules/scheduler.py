"""The schedules' clock. All that it knows is in the database, so it may be killed at any point."""

import asyncio
import logging
import sqlite3
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, Protocol, TypeVar

from tuppence.config.settings import Settings
from tuppence.core.errors import ConfigError, Conflict, InvalidRequest, Overloaded, TuppenceError, Unavailable
from tuppence.core.keys import Key
from tuppence.core.money import to_nanousd
from tuppence.core.origins import Origin
from tuppence.core.requests import TaskRequest
from tuppence.core.text import redact
from tuppence.core.views import ACTIVE
from tuppence.features.routing.router import RouterService
from tuppence.ledger.service import LedgerService
from tuppence.quotes.quote import quote_task
from tuppence.schedules import store
from tuppence.schedules.changes import Add, FollowConfig
from tuppence.schedules.config import ScheduleConfig
from tuppence.schedules.firings import Failed, Firing, HeldUp, Passed, Reminded, Review, Seen, Started
from tuppence.schedules.listing import held_by
from tuppence.schedules.store import Stored
from tuppence.schedules.watch import Check, NotSeen, with_results
from tuppence.store.changes import Change
from tuppence.store.keys import find_key
from tuppence.store.named_values import overrides

log = logging.getLogger(__name__)

TICK_S = 0.5
"""It looks at the clock, and does not sleep until the next firing, since a clock can jump."""
RETRY_S = 5
OVERDUE_S = 3600
"""The operator is told of a firing that has waited so long for the last run."""


class Submitter(Protocol):
    async def submit(
        self,
        task_id: str,
        request: TaskRequest,
        idempotency_key: str | None,
        key: Key | None,
        origin: Origin,
        along: Change[None] | None,
    ) -> str: ...


class Checker(Protocol):
    async def check_watch(self, schedule: Stored, check: Check) -> Seen | NotSeen: ...


class Service(Protocol):
    @property
    def settings(self) -> Settings: ...
    @property
    def db(self) -> sqlite3.Connection: ...
    @property
    def ledger(self) -> LedgerService: ...
    @property
    def supervisor(self) -> Submitter: ...
    @property
    def router(self) -> RouterService: ...
    @property
    def loop(self) -> Checker: ...


S = TypeVar("S", bound=Service)


class Scheduler(Generic[S]):
    def __init__(
        self, service: Callable[[], S], admit: Callable[[TaskRequest, Key | None, S], Awaitable[TaskRequest]]
    ) -> None:
        """`admit` is what every request passes. It is asked at each firing, since rights can change."""
        self._service, self._admit = service, admit
        self._followed: Settings | None = None
        self._following = asyncio.Lock()
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._last_fault = ""

    async def run(self) -> None:
        """Until cancelled."""
        try:
            while True:
                try:
                    await self.tick()
                except Exception as error:
                    await self._after_fault(error)
                await asyncio.sleep(TICK_S)
        finally:
            for job in self._jobs.values():
                job.cancel()

    async def tick(self) -> list[asyncio.Task[None]]:
        """Begin whatever is due, side by side so that a slow check delays nothing else. Returns the jobs in hand."""
        await self.follow_config()
        for schedule_id in store.needing_attention(self._service().db, time.time()):
            if schedule_id not in self._jobs:
                self._jobs[schedule_id] = asyncio.create_task(self._attend(schedule_id))
        return [*self._jobs.values()]

    async def follow_config(self) -> None:
        async with self._following:
            service = self._service()
            if service.settings is self._followed:
                return
            config, db, changed = service.settings.config, service.db, []
            for name, written in config.schedules.items():
                schedule_id = store.make_id("config", name)
                definition = written.completed(store.default_zone(db, config))
                if not store.by_id(db, schedule_id) or store.definition(db, schedule_id) != definition:
                    quoted = 0
                    with suppress(InvalidRequest, ConfigError):  # Its firing will report the cause.
                        quoted = await quoted_nanousd(
                            definition.task, None, service.router, db, service.settings
                        )
                    changed.append(
                        Add(schedule_id, name, definition, config.budget.caps, "config", run_nanousd=quoted)
                    )
            if changed or store.visible_to(db, None):
                await service.ledger.change(
                    FollowConfig(frozenset(config.schedules), tuple(changed), config.budget.caps)
                )
            self._followed = service.settings

    async def run_now(self, schedule_id: str) -> str:
        """Start its task, whether or not it is paused or its watch has changed. Returns the task's id."""
        service = self._service()
        if (schedule := (await service.ledger.change(Review(schedule_id)))[0]) is None:
            raise Conflict("the schedule has been removed")
        if task := store.run_in_hand(service.db, schedule):
            raise Conflict(f"runs do not overlap, and {held_by(task)}")
        definition = store.definition(service.db, schedule_id)
        firing = Firing(schedule, definition.timing, time.time(), by_hand=True)
        seen = await self._look(schedule, definition)
        if isinstance(seen, NotSeen):
            raise Conflict(f"its check failed: {seen.problem[:500]}")
        await self._start(firing, definition, seen)
        return firing.task_id

    async def _attend(self, schedule_id: str) -> None:
        try:
            await self._fire_if_due(schedule_id)
        except Exception as error:
            await self._after_fault(error)
        finally:
            del self._jobs[schedule_id]

    async def _fire_if_due(self, schedule_id: str) -> None:
        service = self._service()
        db, ledger = service.db, service.ledger
        if (schedule := store.by_id(db, schedule_id)) and store.needs_review(db, schedule, time.time()):
            [schedule] = await ledger.change(Review(schedule_id))
        now = time.time()
        if schedule is None or schedule.paused or schedule.next_at is None:
            return
        if not (schedule.is_due(now) or (schedule.kind == "watch" and schedule.checked_at is None)):
            return
        if schedule.kind != "reminder" and overrides(db, now).paused:
            return
        if task := store.run_in_hand(db, schedule):
            is_in_time = task["status"] == "deferred" and now < (task["deadline_at"] or 0)
            is_stuck = task["status"] not in ACTIVE and now - schedule.next_at >= OVERDUE_S
            if is_stuck and not is_in_time and schedule.held_by != task["id"]:
                await ledger.change(HeldUp(schedule, task["id"], held_by(task)))
            return
        definition = store.definition(db, schedule_id)
        if outcome := await self._fire(Firing(schedule, definition.timing, now), definition):
            await ledger.change(outcome)

    async def _fire(self, firing: Firing, definition: ScheduleConfig) -> Passed | Failed | None:
        """None if it started a task."""
        db, schedule = self._service().db, firing.schedule
        if firing.due is not None and store.has_fired(db, schedule.id, firing.due):
            return Passed(firing)
        try:
            seen = await self._look(schedule, definition)
            if isinstance(seen, NotSeen):
                return (
                    Failed(firing, seen.problem, True)
                    if seen.is_failure
                    else Passed(firing, why=seen.problem)
                )
            if seen and store.last_seen(db, schedule.id) in (None, seen.text):
                return Passed(firing, seen)
            while True:  # With this result, since another check may cost money.
                try:
                    await self._start(firing, definition, seen)
                    return None
                except (Overloaded, Unavailable) as error:
                    await self._after_fault(error)
        except Unavailable:
            raise
        except TuppenceError as error:
            return Failed(firing, str(error))
        except Exception as error:  # Counted, so that it is not tried, and perhaps paid for, for ever.
            log.exception("The schedule %s failed.", schedule.name)
            return Failed(firing, f"internal error: {type(error).__name__}; see the service's log")

    async def _look(self, schedule: Stored, definition: ScheduleConfig) -> Seen | NotSeen | None:
        if definition.watch is None or definition.task is None:
            return None
        service = self._service()
        without_files = definition.task.model_copy(update={"files": ()})
        task = await self._admit(without_files, _key_of(service.db, schedule), service)
        return await service.loop.check_watch(schedule, Check(definition.watch, task.profile, task.workspace))

    async def _start(self, firing: Firing, definition: ScheduleConfig, seen: Seen | None) -> None:
        service, schedule = self._service(), firing.schedule
        key = _key_of(service.db, schedule)
        if (task := definition.task) is None:
            await service.ledger.change(Reminded(firing, definition.message or ""))
            return
        if seen and definition.watch:
            before, room = (
                store.last_seen(service.db, schedule.id),
                service.settings.config.tools.max_output_chars,
            )
            task = with_results(task, definition.watch, before, seen.text, room)
        # Its places come after admission, since they may be a chat, which no request can name.
        task = (await self._admit(task, key, service)).model_copy(update={"notify": schedule.places})
        await service.supervisor.submit(
            firing.task_id, task, None, key, schedule.origin, Started(firing, seen)
        )

    async def _after_fault(self, error: Exception) -> None:
        """A fault is logged once, however long it lasts."""
        fault = redact(repr(error), self._service().settings.secrets.values())
        if fault != self._last_fault:
            log.warning("A schedule will be tried again: %s", fault)
        self._last_fault = fault
        await asyncio.sleep(RETRY_S)


async def quoted_nanousd(
    task: TaskRequest | None,
    key: Key | None,
    router: RouterService,
    db: sqlite3.Connection,
    settings: Settings,
) -> int:
    """The likely cost of one run. Raises InvalidRequest for a task that would be refused."""
    if task is None:
        return 0
    return to_nanousd((await quote_task(task, router, db, settings, key)).expected_usd)


def _key_of(db: sqlite3.Connection, schedule: Stored) -> Key | None:
    key = find_key(db, schedule.key_id) if schedule.key_id else None
    if key and key.revoked:
        raise Conflict("its key was revoked")
    return key
