"""A loop's copy of the breakers and the shared back-off, kept fresh so that a healthy step calls no actor."""

import asyncio
import logging
import secrets
from collections.abc import Awaitable, Callable

from tuppence.core.controls import Health, ToolCallRecord
from tuppence.core.errors import Unavailable
from tuppence.gateway.breakers import BreakersService
from tuppence.gateway.retry_semaphore import Gates, RetrySemaphoreService

log = logging.getLogger(__name__)

GATHER_S = 0.5
"""Tool calls that went well are reported this late, so that one actor call carries many."""
PAUSE_S = 0.5


class HealthCache:
    def __init__(self, breakers: BreakersService, semaphore: RetrySemaphoreService) -> None:
        self.breakers = breakers
        self.semaphore = semaphore
        self.owner = secrets.token_hex(4)
        self.health = Health()
        self.gates = Gates()
        self._calls: list[tuple[str, ToolCallRecord]] = []
        self._watchers: list[asyncio.Task[None]] = []

    async def start(self) -> None:
        """Fetch the state first, so that a restart forgets neither an open breaker nor a back-off."""
        if not self._watchers:
            self.update(await self.breakers.watch(-1))
            await self.report(self.semaphore.watch(self.owner, -1))
        if not self._watchers:
            jobs = (self._watch_health, self._watch_gates, self._report_calls_later)
            self._watchers = [asyncio.create_task(_for_ever(job)) for job in jobs]

    async def close(self) -> None:
        for watcher in self._watchers:
            watcher.cancel()
        await asyncio.gather(*self._watchers, return_exceptions=True)

    def update(self, state: Health | Gates) -> None:
        """Keep the newer state, since replies can arrive out of order."""
        if isinstance(state, Health):
            self.health = max(state, self.health, key=lambda health: health.version)
        else:
            self.gates = max(state, self.gates, key=lambda gates: gates.version)

    async def report(self, call: Awaitable[Health | Gates]) -> None:
        """A report that cannot be delivered is dropped, since its caller holds a result that has been paid for."""
        try:
            self.update(await call)
        except Unavailable as error:
            log.warning("a report was dropped: %s", error)

    async def note_call(self, scope: str, call: ToolCallRecord) -> None:
        self._calls.append((scope, call))
        if call.failed:
            await self._report_calls()

    async def _report_calls(self) -> None:
        calls, self._calls = self._calls, []
        if calls:
            await self.report(self.breakers.record_calls(calls))

    async def _report_calls_later(self) -> None:
        await asyncio.sleep(GATHER_S)
        await self._report_calls()

    async def _watch_health(self) -> None:
        self.update(await self.breakers.watch(self.health.version))

    async def _watch_gates(self) -> None:
        self.update(await self.semaphore.watch(self.owner, self.gates.version))


async def _for_ever(job: Callable[[], Awaitable[None]]) -> None:
    while True:
        try:
            await job()
        except Exception as error:
            log.warning("%s will be tried again: %s", job.__name__, error)
            await asyncio.sleep(PAUSE_S)
