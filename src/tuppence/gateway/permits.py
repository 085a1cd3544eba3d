"""Permission to send one request, from the breakers and the retry semaphore, and reporting its outcome to them."""

import secrets
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from tuppence.config.modes import applies
from tuppence.config.schema import Config
from tuppence.core.calls import Failure
from tuppence.core.controls import Breaker
from tuppence.core.journal.events import JournalEvent
from tuppence.gateway.breaker_state import lets_through
from tuppence.gateway.breakers import BreakerReport
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.retry_semaphore import LeaseRequest


class Requester(Protocol):
    """A running task, or a request at a compatible endpoint."""

    config: Config

    @property
    def health_cache(self) -> HealthCache: ...

    def idling(self) -> AbstractAsyncContextManager[None]: ...

    def record(self, event: JournalEvent) -> None: ...

    def scrub(self, text: str) -> str: ...


@dataclass(slots=True)
class RetryLease:
    """The caller sets `accepted` or `refusal`, which is reported when the lease ends."""

    barred: Failure | None = None
    accepted: bool = False
    refusal: Failure | None = None


@asynccontextmanager
async def retry_lease(
    task: Requester, gate: str | None, is_retry: bool, patience_s: float
) -> AsyncIterator[RetryLease]:
    """A first attempt at a provider that is not backing off needs no lease, and so no actor call."""
    health_cache, lease = task.health_cache, RetryLease()
    request = LeaseRequest(secrets.token_hex(6), health_cache.owner, gate, is_retry, patience_s)
    leased = is_retry or gate in health_cache.gates.closed
    started_at = time.time()
    try:
        if leased:
            async with task.idling():
                verdict = await health_cache.semaphore.acquire(request)
            if not verdict.granted:
                lease.barred = Failure("barred", verdict.reason, retry_after_s=verdict.wait_s)
            started_at = time.time()
        yield lease
    finally:
        if gate and lease.refusal:
            await health_cache.report(
                health_cache.semaphore.refused(request.id, gate, started_at, lease.refusal.retry_after_s)
            )
        elif leased:
            await health_cache.report(health_cache.semaphore.release(request.id, lease.accepted))


class BreakerPermit:
    """Checks the breakers of one call's targets, and reports to them, across its retries."""

    def __init__(self, task: Requester, targets: tuple[str, ...], lease_s: float) -> None:
        self._task = task
        self._health_cache = task.health_cache
        self._targets = () if task.config.mode("breakers") == "off" else targets
        self._lease_s = lease_s
        self._holder = secrets.token_hex(6)
        self._started_at = time.time()

    async def barred(self) -> Failure | None:
        """Why the next attempt may not be made. Where a probe is due, this call tries to be it."""
        for target in self._targets:
            breaker, now = self._breaker(target), time.time()
            if breaker.open_until is not None and now >= max(breaker.open_until, breaker.held_until):
                self._health_cache.update(
                    await self._health_cache.breakers.claim_probe(target, self._holder, self._lease_s)
                )
                breaker = self._breaker(target)
            if not lets_through(breaker, self._holder, now):
                reason = f"its breaker is open after repeated failures ({breaker.cause})"
                if applies(self._task, "breakers", f"{target}: {reason}", has_own_event=True):
                    return Failure("barred", reason, retry_after_s=max(0, (breaker.open_until or 0) - now))
        self._started_at = time.time()
        return None

    @property
    def is_probe(self) -> bool:
        breakers = map(self._breaker, self._targets)
        return any(b.holder == self._holder and time.time() >= (b.open_until or 0) for b in breakers)

    async def succeeded(self) -> None:
        for target in self._targets:
            if self._breaker(target).failures:
                await self._report(BreakerReport(target, self._holder, self._started_at, "success"))

    async def failed(self, target: str, cause: str) -> None:
        if target in self._targets:
            await self._report(BreakerReport(target, self._holder, self._started_at, "failure", cause))

    async def __aenter__(self) -> "BreakerPermit":
        return self

    async def __aexit__(self, *_: object) -> None:
        for target in self._targets:
            if self._breaker(target).holder == self._holder:
                await self._report(BreakerReport(target, self._holder, self._started_at, "nothing"))

    def _breaker(self, target: str) -> Breaker:
        return self._health_cache.health.breakers.get(target, Breaker())

    async def _report(self, report: BreakerReport) -> None:
        await self._health_cache.report(self._health_cache.breakers.report(report))
