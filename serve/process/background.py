"""Runs the background jobs and the metrics in the service's own process, which saves the memory of an actor."""

import asyncio
import time
from functools import partial

from tuppence.actors.remote import LEDGER, SUPERVISOR, remote
from tuppence.client import AsyncClient
from tuppence.config.settings import Settings
from tuppence.ledger.conversations import in_flight, last_call_at
from tuppence.ledger.holds import left_open
from tuppence.ledger.service import LedgerService
from tuppence.messaging.background import repeat_job, run_background_jobs
from tuppence.messaging.reports import has_unsent
from tuppence.schedules.store import any_to_come
from tuppence.serve.process.metrics import Metrics
from tuppence.store.database import open_for_reading
from tuppence.supervisor.dispatcher import Dispatcher

METRICS_S = 5
SWEEP_S = 60
DRAIN_POLL_S = 0.1


class Background:
    def __init__(self, settings: Settings) -> None:
        self._db = open_for_reading(settings.home.database)
        self._metrics = Metrics(self._db, remote(Dispatcher, SUPERVISOR))
        self._start(settings)

    @property
    def has_work(self) -> bool:
        """Work that the Supervisor does not know of: a bot, hooks, schedules, proxied calls, or unsent messages."""
        config, db = self._settings.config, self._db
        has_callers = in_flight(db) or time.time() - last_call_at(db) < config.server.idle_exit_s
        return bool(config.telegram.users or config.hooks or any_to_come(db) or has_callers or has_unsent(db))

    @property
    def has_calls(self) -> bool:
        return bool(in_flight(self._db))

    async def drain(self) -> None:
        """Wait for the calls in flight on the compatible endpoints."""
        while in_flight(self._db):  # noqa: ASYNC110, as they are in another process
            await asyncio.sleep(DRAIN_POLL_S)

    async def reload(self, settings: Settings) -> None:
        await self.stop()
        self._start(settings)

    async def stop(self) -> None:
        self._job.cancel()
        await asyncio.wait([self._job])

    def _start(self, settings: Settings) -> None:
        self._settings, self._job = settings, asyncio.create_task(self._run(settings))

    async def _presume_abandoned_holds(self) -> None:
        """For a hold whose API replica died while it waited, or whose loop died after its task was cancelled."""
        before = time.time() - self._settings.config.loop.attempt_limit_s - SWEEP_S
        if in_flight(self._db, before) or left_open(self._db, before):
            await remote(LedgerService, LEDGER).presume_abandoned(before)

    async def _run(self, settings: Settings) -> None:
        client = AsyncClient(settings.config.server.url, settings.secrets["TUPPENCE_TOKEN"])
        async with client, asyncio.TaskGroup() as group:
            jobs = partial(run_background_jobs, settings, remote(LedgerService, LEDGER), client)
            group.create_task(repeat_job("Sweeping", SWEEP_S, self._presume_abandoned_holds, settings))
            group.create_task(repeat_job("Housekeeping", 0, jobs, settings))
            group.create_task(
                repeat_job("Metrics", METRICS_S, partial(self._metrics.round, settings), settings)
            )
