"""The Breakers actor's body: the health of tools, providers and profiles, stored and pushed to the loops."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Literal, Protocol

from tuppence.config.schema import Config
from tuppence.core.commits import NewAlert
from tuppence.core.controls import HEALTH, Breaker, Health, ToolCallRecord
from tuppence.core.errors import Unavailable
from tuppence.gateway import breaker_state as rules
from tuppence.gateway.tool_health import level_of, with_call
from tuppence.ledger.service import LedgerService

log = logging.getLogger(__name__)

WATCH_S = 30


@dataclass(frozen=True, slots=True)
class BreakerReport:
    target: str
    holder: str
    started_at: float
    outcome: Literal["success", "failure", "nothing"]
    cause: str = ""


class HealthChecker(Protocol):
    async def check_health(self) -> dict[str, str | None]:
        """Run the tools' health checks: for each tool, what is wrong."""


class BreakersService:
    def __init__(
        self,
        config: Config,
        ledger: LedgerService,
        checker: HealthChecker,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self._config = config
        self._ledger = ledger
        self._checker = checker
        self._clock = clock
        self._health: Health | None = None
        self._lock = asyncio.Lock()
        self._changed = asyncio.Event()
        self._examining: asyncio.Task[None] | None = None

    async def watch(self, version: int) -> Health:
        """The state, as soon as it differs from this version."""
        if (await self._change(lambda health: health)).version == version:
            with suppress(TimeoutError):
                # Not `wait_for`, which in Python 3.11 swallows a cancellation that comes with the change.
                async with asyncio.timeout(WATCH_S):
                    await self._changed.wait()
        return await self._change(lambda health: health)

    async def report(self, report: BreakerReport) -> Health:
        def after(breaker: Breaker) -> Breaker:
            if report.outcome == "failure":
                facts = (report.holder, report.started_at, report.cause, self._clock())
                return rules.after_failure(breaker, *facts, self._config.breakers)
            if report.outcome == "success":
                return rules.after_success(breaker, report.started_at)
            return rules.after_nothing(breaker, report.holder)

        return await self._change_breaker(report.target, after)

    async def claim_probe(self, target: str, holder: str, lease_s: float) -> Health:
        return await self._change_breaker(
            target, lambda breaker: rules.with_probe(breaker, holder, lease_s, self._clock())
        )

    async def record_calls(self, calls: Sequence[tuple[str, ToolCallRecord]]) -> Health:
        """Update degradation levels from these tool calls, each given with its task's profile and key."""

        def after(health: Health) -> Health:
            windows, config = dict(health.windows), self._config.degradation
            for profile, call in calls:
                windows[profile] = with_call(windows.get(profile, ()), call, config)
            levels = {profile: level_of(window, config) for profile, window in windows.items()}
            return replace(
                health,
                windows=windows,
                levels={p: level for p, level in levels.items() if level.name != "full"},
            )

        return await self._change(after)

    async def reset(self) -> None:
        await self._change(lambda health: Health(health.version))

    async def examine(self) -> None:
        """A failed health check opens a tool's breaker at once, and one that passes closes it."""
        for tool, problem in (await self._checker.check_health()).items():
            now = self._clock()
            cause, until = f"its health check failed: {problem}", now + self._config.breakers.open_s
            down = Breaker(1, now, cause, until, for_all=True)
            await self._change_breaker(f"tool:{tool}", _becomes(down if problem else Breaker()))

    async def close(self) -> None:
        if self._examining:
            self._examining.cancel()
            await asyncio.wait([self._examining])

    async def _examine_for_ever(self) -> None:
        while True:
            try:
                await self.examine()
            except Exception as error:
                log.warning("the health checks could not be run: %s", error)
            await asyncio.sleep(self._config.breakers.health_every_s)

    async def _change_breaker(self, target: str, change: Callable[[Breaker], Breaker]) -> Health:
        def after(health: Health) -> Health:
            breakers = health.breakers | {target: change(health.breakers.get(target, Breaker()))}
            return replace(
                health, breakers={name: breaker for name, breaker in breakers.items() if breaker.failures}
            )

        return await self._change(after)

    async def _change(self, change: Callable[[Health], Health]) -> Health:
        async with self._lock:
            if self._health is None:
                stored = HEALTH.validate_json(await self._ledger.recall("health") or "{}")
                self._health = replace(stored, version=time.monotonic_ns())
                self._examining = asyncio.create_task(self._examine_for_ever())
            old, new = self._health, change(self._health)
            if new != old:
                if (new.breakers, new.levels) != (old.breakers, old.levels):
                    new = replace(new, version=time.monotonic_ns())
                    self._changed.set()
                    self._changed = asyncio.Event()
                self._health = new
                # With a full disk the breakers must still work. The next change stores all of this again.
                with suppress(Unavailable):
                    await self._ledger.remember(
                        "health", HEALTH.dump_json(new).decode(), _alerts(old, new, self._clock())
                    )
            return replace(new, windows={})


def _becomes(breaker: Breaker) -> Callable[[Breaker], Breaker]:
    return lambda _: breaker


def _alerts(old: Health, new: Health, now: float) -> list[NewAlert]:
    opened: list[NewAlert] = [
        ("breaker", f"{target} is not being called for now: {breaker.cause}", ("breaker", target))
        for target, breaker in new.breakers.items()
        if breaker.open_until is not None and old.breakers.get(target, Breaker()).open_until is None
    ]
    return opened + [
        (
            "degradation",
            f"the profile {profile} is {level.name}: {level.reason or 'it has recovered'}",
            ("level", profile, level.name),
        )
        for profile in sorted({*old.levels, *new.levels})
        if (level := new.level(profile, now)).name != old.level(profile, now).name
    ]
