"""Leases for retries, and a shared back-off, so that a provider in trouble gets one probe and not fifty."""

import asyncio
import random
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from tuppence.gateway.config import RetriesConfig
from tuppence.gateway.retry import back_off_s

RECHECK_S = 1.0


@dataclass(frozen=True, slots=True)
class LeaseRequest:
    id: str
    owner: str
    """The loop. Its leases last only while it keeps calling `watch`."""
    gate: str | None
    is_retry: bool
    patience_s: float


@dataclass(frozen=True, slots=True)
class LeaseVerdict:
    granted: bool
    reason: str = ""
    wait_s: float = 0
    """When refused: how long the provider's back-off still has to run."""


@dataclass(frozen=True, slots=True)
class Gates:
    """The models that are backing off."""

    version: int = 0
    closed: frozenset[str] = frozenset()


@dataclass(slots=True)
class _Gate:
    refusals: int = 0
    refused_at: float = 0
    until: float = 0
    probe: str | None = None


class RetrySemaphoreService:
    def __init__(self, config: RetriesConfig, jitter: Callable[[], float] = random.random) -> None:
        self._config = config
        self._jitter = jitter
        self._gates: dict[str, _Gate] = {}
        self._version = time.monotonic_ns()
        self._leases: dict[str, LeaseRequest] = {}
        self._waiting: dict[str, LeaseRequest] = {}
        self._heard_at: dict[str, float] = {}
        self._changed = asyncio.Event()

    async def acquire(self, request: LeaseRequest) -> LeaseVerdict:
        """Wait, in order of arrival, until the gate is open or it is this call's turn to probe it."""
        self._heard_at[request.owner] = time.time()
        if request.id not in self._waiting and len(self._waiting) >= self._config.max_waiting:
            return LeaseVerdict(False, "too many calls are waiting to be retried")
        deadline = time.time() + request.patience_s
        self._waiting[request.id] = request
        try:
            while request.id not in self._leases:
                now = time.time()
                self._expire(now)
                gate = self._gates.get(request.gate or "")
                wait_s = max(0, gate.until - now) if gate else 0
                if request.id in self._waiting and self._grant(request, gate, wait_s):
                    break
                if request.id not in self._waiting or now + wait_s > deadline:
                    return LeaseVerdict(
                        False, "it is still refusing calls" if gate else "no turn to retry came", wait_s
                    )
                await self._pause(min(RECHECK_S, wait_s or deadline - now))
            return LeaseVerdict(True)
        finally:
            self._waiting.pop(request.id, None)

    async def release(self, lease_id: str, accepted: bool) -> Gates:
        """End a lease, or withdraw the request for one. A probe that was `accepted` opens its gate."""
        self._end(lease_id, accepted)
        return self._snapshot()

    async def refused(
        self, lease_id: str, name: str, started_at: float, retry_after_s: float | None
    ) -> Gates:
        """Close a gate, and end the lease. Calls that were refused together lengthen the back-off once."""
        gate, now = self._gates.setdefault(name, _Gate()), time.time()
        if started_at >= gate.refused_at:
            gate.until = max(
                gate.until, now + back_off_s(gate.refusals, retry_after_s, self._config, self._jitter())
            )
            gate.refusals, gate.refused_at = gate.refusals + 1, now
        gate.until = max(gate.until, now + (retry_after_s or 0))
        self._version = time.monotonic_ns()
        self._end(lease_id, accepted=False)
        return self._snapshot()

    async def watch(self, owner: str, version: int) -> Gates:
        """Renew a loop's leases, and return the gates when they change or the next renewal is due."""
        self._heard_at[owner] = time.time()
        with suppress(TimeoutError):
            async with asyncio.timeout(self._config.lease_s / 5):
                while version == self._version:
                    await self._changed.wait()
        return self._snapshot()

    async def reset(self) -> None:
        self._gates.clear()
        self._version = time.monotonic_ns()
        self._wake()

    def _grant(self, request: LeaseRequest, gate: _Gate | None, wait_s: float) -> bool:
        if gate and (
            wait_s
            or gate.probe
            or next(w for w in self._waiting.values() if w.gate == request.gate) != request
        ):
            return False
        if (
            request.is_retry
            and sum(lease.is_retry for lease in self._leases.values()) >= self._config.max_in_flight
        ):
            return False
        self._leases[request.id] = request
        if gate:
            gate.probe = request.id
        return True

    def _end(self, lease_id: str, accepted: bool) -> None:
        self._waiting.pop(lease_id, None)
        lease = self._leases.pop(lease_id, None)
        if lease and lease.gate and (gate := self._gates.get(lease.gate)) and gate.probe == lease_id:
            gate.probe = None
            if accepted:
                del self._gates[lease.gate]
                self._version = time.monotonic_ns()
        self._wake()

    def _expire(self, now: float) -> None:
        for owner in [owner for owner, at in self._heard_at.items() if now - at > self._config.lease_s]:
            del self._heard_at[owner]
            for request in [*self._leases.values(), *self._waiting.values()]:
                if request.owner == owner:
                    self._end(request.id, accepted=False)

    async def _pause(self, timeout_s: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(timeout_s):
                await self._changed.wait()

    def _wake(self) -> None:
        self._changed.set()
        self._changed = asyncio.Event()

    def _snapshot(self) -> Gates:
        return Gates(self._version, frozenset(self._gates))
