"""One loop's claim on one task: its state, its holds, its cancellation, and its pending commit to the ledger."""

import asyncio
import logging
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Hashable
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cached_property
from typing import Any, TypeVar, cast

from tuppence.agent.feed import Feed
from tuppence.agent.ports import Services
from tuppence.config.settings import Settings
from tuppence.core.calls import Loading
from tuppence.core.commits import Claim, Commit, NewAlert, Receipt
from tuppence.core.controls import DEFAULT_PROFILE, Level, Overrides, owned
from tuppence.core.errors import Unavailable
from tuppence.core.holds import Doubted, Granted, HoldRequest, Refused, Settlement
from tuppence.core.journal.events import JournalEvent, Noticed, Raised
from tuppence.core.journal.state import TaskState
from tuppence.core.parking import ParkedCall
from tuppence.core.text import redact, well_formed
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.spend import Overridden
from tuppence.store.accounts import balance
from tuppence.store.changes import Change
from tuppence.task.limits import first_call_budget, grown_budget
from tuppence.task.overrides import stays_local
from tuppence.task.prompt.notes import Notes, read_notes
from tuppence.task.trust import gets_memory
from tuppence.toolbox.catalogue import Catalogue

log = logging.getLogger(__name__)

DISK_PAUSE_S = 1

T = TypeVar("T")


class Cancelled(Exception):
    """A person cancelled the task."""


class Draining(Exception):
    """The service is stopping. The task stays as it is, and goes on at the next start."""


class Superseded(Exception):
    """Another loop has the task."""


class Session:
    def __init__(self, services: Services, task_id: str, claim: Claim, catalogue: Catalogue) -> None:
        self.state = services.threads.state_of(task_id)
        self.use(services)
        self.receipt: Receipt = claim.receipt
        self.key_name = claim.key_name
        self.feed = Feed()
        self.catalogue = catalogue
        self._memos: dict[Hashable, Any] = {}
        self._draining = False
        self.cancelled = claim.receipt.cancelled
        self._epoch = claim.epoch
        self._commits = 0
        self._settlements: list[Settlement] = []
        self._events: list[JournalEvent] = []
        self._alerts: list[NewAlert] = []
        self._parked: ParkedCall | None = None
        self._committing = asyncio.Lock()
        self._interruptible: dict[asyncio.Timeout, bool] = {}
        """The waits in progress, and whether each is idle."""
        self.unsettled_requests: list[asyncio.Task[Any]] = []
        """Paid requests that were in flight when the task was cancelled."""

    def use(self, services: Services) -> None:
        self.services = services
        self._settings = services.settings.limited_to(self.state.allowed_models)
        self.config = services.settings.config
        self.db = services.db

    @property
    def settings(self) -> Settings:
        """With only the models that the task may use, for its steps and for its helpers."""
        return self._settings.local_only if self.stays_local else self._settings

    @property
    def stays_local(self) -> bool:
        return stays_local(self.state.plan, self.state.request.tier, self.overrides)

    @property
    def overrides(self) -> Overrides:
        return self.receipt.overrides

    @property
    def health_cache(self) -> HealthCache:
        return self.services.health_cache

    @property
    def scope(self) -> str:
        """The tasks that share its level of degradation: those of one profile and one key."""
        return owned(self.state.request.profile or DEFAULT_PROFILE, self.key_name)

    @property
    def level(self) -> Level:
        return self.health_cache.health.level(self.scope, time.time())

    @property
    def is_degraded(self) -> bool:
        return self.level.name != "full" and self.config.mode("degradation") == "on"

    @cached_property
    def notes(self) -> Notes:
        return read_notes(self.settings, gets_memory(self.state.origin, self.config))

    @property
    def day_used(self) -> float:
        return self.receipt.day_used

    def state_of(self, task_id: str) -> TaskState:
        return self.services.threads.state_of(task_id)

    def memo(self, key: Hashable, make: Callable[[], T]) -> T:
        if key not in self._memos:
            self._memos[key] = make()
        return cast(T, self._memos[key])

    async def change(self, *changes: Change[T]) -> list[T]:
        return await self.services.ledger_service.change(*changes)

    def record(self, event: JournalEvent) -> None:
        """Apply an event now. It is stored with the next commit."""
        self.state.apply(event)
        self._events.append(event)

    def notice(self, text: str) -> None:
        if text not in self.state.notices:
            self.record(Noticed(text))

    def settle(self, settlement: Settlement) -> None:
        self._settlements.append(settlement)

    def park(self, call: ParkedCall) -> None:
        self._parked = call

    def alert(self, kind: str, message: str, cause: tuple[str, ...] = ()) -> None:
        self._alerts.append((kind, message, cause))

    def scrub(self, text: str) -> str:
        """Remove secrets and invalid Unicode from outside text, so that it can be journalled."""
        return redact(well_formed(text), self.settings.secrets.values())

    def new_attempt_id(self) -> str:
        return f"{self.state.id}-{secrets.token_hex(6)}"

    async def flush(self) -> None:
        if self._settlements or self._events or self._alerts:
            await self._commit(None)

    async def hold(self, request: HoldRequest) -> Granted | Refused | Doubted:
        """Store all that is pending and reserve the next attempt, in one call."""
        self.check()
        self.make_room_for(request)
        verdict = (await self._commit(request)).hold
        if isinstance(verdict, Granted) and (self.cancelled or self._draining):
            self.settle(Settlement(request.attempt_id, "released"))
        self.check()
        if not isinstance(verdict, Granted | Refused | Doubted):
            raise Overridden
        return verdict

    async def wait_for(self, request: Coroutine[Any, Any, T], is_paid: bool) -> T:
        job = asyncio.create_task(request)
        try:
            await asyncio.sleep(0)  # A job that is cancelled before it has begun would settle nothing.
            async with self.interruptible():
                await asyncio.wait([job])
        except BaseException as error:
            if is_paid and isinstance(error, Cancelled):
                self.unsettled_requests.append(job)
            elif job.cancel():
                await asyncio.wait([job])
            raise
        return job.result()

    def make_room_for(self, request: HoldRequest) -> None:
        if worst := request.worst_nanousd(request.max_output_tokens):
            self.make_room(worst + request.keep_back_nanousd)
            if request.role == "main" and (
                least := first_call_budget(self.state, self.config, worst + request.keep_back_nanousd)
            ):
                self.record(Raised(least))

    def make_room(self, more_nanousd: int) -> None:
        """Let a guessed budget grow, so that the task can spend this much more."""
        state = self.state
        if state.budget_nanousd >= state.most_nanousd or self.is_degraded:
            return
        own = balance(self.db, f"task:{state.id}")
        # What is held includes the last attempt, whose settlement goes to the ledger with the next hold.
        if budget := grown_budget(state, own.spent + own.held + more_nanousd, self.config.guards):
            self.record(Raised(budget))

    def check(self) -> None:
        """Raise if nothing new may be started."""
        if self.cancelled:
            raise Cancelled
        if self._draining:
            raise Draining

    def cancel(self) -> None:
        self.cancelled = True
        self._interrupt(only_idle=False)

    def drain(self) -> None:
        self._draining = True
        self._interrupt(only_idle=True)

    @asynccontextmanager
    async def interruptible(self, *, idle: bool = False) -> AsyncIterator[None]:
        """A wait that cancellation may interrupt, and draining too if it is `idle`. Not for a write or a commit."""
        if idle or self.cancelled:
            self.check()
        scope = asyncio.timeout(None)
        try:
            async with scope:
                self._interruptible[scope] = idle
                yield
        except TimeoutError:
            if scope.expired():
                self.check()
            raise
        finally:
            self._interruptible.pop(scope, None)

    @asynccontextmanager
    async def idling(self) -> AsyncIterator[None]:
        """Commit what is pending, then wait with no hold open."""
        await self.flush()
        async with self.interruptible(idle=True):
            yield

    def _interrupt(self, only_idle: bool) -> None:
        for scope, idle in [*self._interruptible.items()]:
            if idle or not only_idle:
                del self._interruptible[scope]
                scope.reschedule(0)

    async def _commit(self, hold: HoldRequest | None) -> Receipt:
        # One at a time, since the ledger would treat a commit that arrives out of order as a repeat.
        async with self._committing:
            self._commits += 1
            settlements, events, alerts = tuple(self._settlements), tuple(self._events), tuple(self._alerts)
            self._settlements, self._events, self._alerts = [], [], []
            commit = Commit(
                self.state.id, self._epoch, self._commits, settlements, events, hold, alerts, self.overrides
            )
            if self._parked:
                commit, self._parked = replace(commit, parked=self._parked), None
            receipt = await self._send(commit)
            if receipt.superseded:
                raise Superseded
            self.receipt = receipt
        if receipt.cancelled:
            self.cancel()
        return receipt

    async def _send(self, commit: Commit) -> Receipt:
        """Waits out a full disk, since the commit may hold a reply that has been paid for."""
        logged = False
        while True:
            try:
                return await self.services.ledger.commit(commit)
            except Unavailable as error:
                if self._draining:
                    raise
                if not logged:
                    log.error("task %s is waiting: %s", self.state.id, error)
                logged = True
                self.feed.put(Loading(f"Waiting, because {error}"))
                await asyncio.sleep(DISK_PAUSE_S)
