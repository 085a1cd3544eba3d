"""Gathers parked calls into waves, and sees each wave through. One loop runs it, and only while there is work."""

import asyncio
import logging
import secrets
import sqlite3
import time
from collections import Counter
from contextlib import suppress

from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Failure
from tuppence.core.parking import Wave
from tuppence.features.deadline.wave_run import WaveRun
from tuppence.gateway.retry import TRANSIENT
from tuppence.ledger.service import LedgerService
from tuppence.providers.client import ProviderError
from tuppence.providers.connections import Connections
from tuppence.providers.slow.apis import APIS
from tuppence.providers.slow.base import SlowApi
from tuppence.store import parking
from tuppence.store.parking import Lane

log = logging.getLogger(__name__)

TICK_S = 1.0
FULL_TICKS = 10
"""How long a lane that found no room is left, unless a wave ends first."""
QUIET_S, GATHER_S = 1.5, 30
"""A wave goes when no call has joined its lane for the first, or the oldest has waited for the second."""
MOST_CALLS, MOST_BYTES = 2000, 20_000_000
"""In one wave. Its holds are one transaction, for which other work waits."""
MAX_REQUESTS = 8
MAX_FAILURES, FIRST_PAUSE_S, MAX_DOUBLINGS = 2, 2.0, 6
"""After more waves in a row than so many could not be sent, with a pause that doubles, the route counts as refused."""
FAULT_PAUSE_S = 5.0


class Courier:
    """All that it knows is in the database, so another can take over from it at any point."""

    def __init__(
        self, settings: Settings, db: sqlite3.Connection, ledger: LedgerService, connections: Connections
    ) -> None:
        self.settings, self.db, self.ledger = settings, db, ledger
        self.requests = asyncio.Semaphore(MAX_REQUESTS)
        self.is_draining = False
        self._sending: set[asyncio.Task[None]] = set()
        self._connections = connections
        self._runs: dict[str, tuple[WaveRun, asyncio.Task[None]]] = {}
        self._failures: Counter[str] = Counter()
        self._paused_until: dict[str, float] = {}
        self._full_until: dict[str, float] = {}
        """For the lanes that found no room."""
        self._changed = asyncio.Event()

    async def run(self) -> None:
        try:
            while not self.is_draining and parking.has_work(self.db):
                self._changed.clear()
                await self._tick()
                with suppress(TimeoutError):
                    async with asyncio.timeout(TICK_S):
                        await self._changed.wait()
            await asyncio.gather(*self._sending, return_exceptions=True)
        finally:
            for job in (jobs := [*self._sending, *(job for _, job in self._runs.values())]):
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)

    async def api_for(self, wave: Wave) -> tuple[SlowApi, Model]:
        model = self.settings.models.get(wave.model)
        if not (model and model.endpoint and wave.route in model.traits.slow_routes):
            raise ProviderError(
                Failure("bad_key", f"the config has no such route to {wave.model}, or no key")
            )
        provider = await self._connections.to(model.endpoint)
        return APIS[model.traits.slow_routes[wave.route].api](provider, model, wave.id), model

    def note_sent(self, wave: Wave) -> None:
        self._failures[wave.provider] = 0

    def note_ended(self) -> None:
        self._full_until.clear()
        self._changed.set()

    def may_try_again(self, wave: Wave, failure: Failure) -> bool:
        provider = wave.provider
        failures = self._failures[provider] + 1
        # A limit on what may be queued there is lifted when our other waves end.
        has_others = any(run.wave.is_sure and run.wave.provider == provider for run, _ in self._runs.values())
        if failure.cause not in TRANSIENT or (
            failures > MAX_FAILURES and not (failure.rate_limited and has_others)
        ):
            self._failures[provider] = 0
            return False
        self._failures[provider] = failures
        pause_s = FIRST_PAUSE_S * 2 ** min(failures - 1, MAX_DOUBLINGS)
        self._paused_until[provider] = time.monotonic() + max(pause_s, failure.retry_after_s or 0)
        return True

    async def _tick(self) -> None:
        now = time.time()
        for wave in parking.open_waves(self.db):
            if wave.id not in self._runs:
                self._start(wave, is_new=False)
        for wave_id, is_late in parking.to_cancel(self.db, self.settings.config.budget.caps, now).items():
            self._runs[wave_id][0].cancel(is_late)
        if parking.unsendable(self.db, now):
            await self.ledger.return_unsendable()
        for lane in parking.lanes(self.db):
            is_gathered = now - lane.last_at >= QUIET_S or now - lane.first_at >= GATHER_S
            is_full = time.monotonic() < self._full_until.get(lane.name, 0)
            if is_gathered and not is_full and self._may_send(lane.provider):
                self._full_until[lane.name] = time.monotonic() + FULL_TICKS * TICK_S
                if formed := await self._form(lane):
                    self._full_until.pop(lane.name, None)
                    self._start(formed, is_new=True)

    def _may_send(self, provider: str) -> bool:
        """One at a time is on its way to a provider, so that a lost one cannot be taken for another."""
        return time.monotonic() >= self._paused_until.get(provider, 0) and not any(
            run.wave.provider == provider and not (run.wave.remote_ids or run.wave.outcome)
            for run, _ in self._runs.values()
        )

    async def _form(self, lane: Lane) -> Wave | None:
        model = self.settings.models.get(lane.model)
        route = model and model.traits.slow_routes.get(lane.route)
        most_calls = min(MOST_CALLS, APIS[route.api].most_calls) if route else MOST_CALLS
        basis = model.basis if model else ""
        return await self.ledger.form_wave(secrets.token_hex(8), lane.name, basis, most_calls, MOST_BYTES)

    def _start(self, wave: Wave, is_new: bool) -> None:
        run = WaveRun(self, wave)
        if sending := asyncio.create_task(run.send()) if is_new else None:
            self._sending.add(sending)
            sending.add_done_callback(self._sending.discard)
        self._runs[wave.id] = run, asyncio.create_task(self._see_through(run, sending))

    async def _see_through(self, run: WaveRun, sending: asyncio.Task[None] | None) -> None:
        try:
            if sending:
                await sending
                self._changed.set()
            await run.follow()
            self._changed.set()
        except Exception:
            log.exception("wave %s will be taken up again", run.wave.id)
            await asyncio.sleep(FAULT_PAUSE_S)
        finally:
            del self._runs[run.wave.id]
