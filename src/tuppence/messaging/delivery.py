"""Delivering the outbox. Each channel's messages go in order, and one that is down holds up no other."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable
from typing import TypeAlias

from tuppence.config.settings import Settings
from tuppence.core.durations import DAY_S
from tuppence.core.text import redact, shorten
from tuppence.ledger.alerts import RaiseAlert
from tuppence.ledger.service import LedgerService
from tuppence.messaging import outbox, reports
from tuppence.messaging.config import AlertsConfig
from tuppence.messaging.outbox import Delivered, Failed, OutboxMessage, Pending
from tuppence.store.changes import Change

Send: TypeAlias = Callable[[OutboxMessage], Awaitable[None]]
PROBLEM_CHARS = 300
TRIED_FOR_S = DAY_S
MAX_WAIT_S = 600


class NotDelivered(Exception):
    def __init__(self, problem: str, retry_after_s: float = 0) -> None:
        super().__init__(problem)
        self.retry_after_s = retry_after_s


def wait_after(tries: int, failing_s: float, config: AlertsConfig) -> float | None:
    """The wait before a message's next try, or None to give it up."""
    if failing_s >= TRIED_FOR_S or tries >= (config.max_tries or tries + 1):
        return None
    return max(config.retry_s, min(config.retry_s * 2.0 ** min(tries - 1, 32), MAX_WAIT_S))


class OutboxSender:
    """A message is sent twice only if the service dies, or the reply is lost, between sending it and noting that."""

    def __init__(self, settings: Settings, db: sqlite3.Connection, ledger: LedgerService, send: Send) -> None:
        self._settings, self._db, self._ledger, self._send = settings, db, ledger, send
        self._sending: dict[str, asyncio.Task[None]] = {}
        self._paused_until: dict[str, float] = {}
        self._version: int | None = None
        self._next_tries: dict[str, float] = {}

    async def round(self) -> None:
        for channel in [channel for channel, job in self._sending.items() if job.done()]:
            self._version = None
            self._sending.pop(channel).result()
        # An idle round costs only this look at whether anything has been written.
        if (version := self._db.execute("PRAGMA data_version").fetchone()[0]) != self._version:
            await reports.enqueue_all(self._settings, self._db, self._ledger)
            self._version, self._next_tries = version, outbox.next_tries(self._db)
        for channel, next_at in self._next_tries.items():
            if (
                channel not in self._sending
                and max(next_at, self._paused_until.get(channel, 0)) <= time.time()
            ):
                self._sending[channel] = asyncio.create_task(self._drain(channel))

    async def close(self, wait_s: float) -> None:
        if jobs := [*self._sending.values()]:
            for job in (await asyncio.wait(jobs, timeout=wait_s))[1]:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)

    async def _drain(self, channel: str) -> None:
        """Others pass a first message that keeps failing. If one of them fails too, the channel may be down."""
        passing = None
        while pending := outbox.next_message(self._db, channel, passing):
            try:
                await self._try(pending.message)
            except NotDelivered as error:
                await self._note_failure(pending, error)
                if passing or error.retry_after_s or pending.tries + 1 < outbox.PATIENCE:
                    pause_s = max(self._settings.config.alerts.retry_s, error.retry_after_s)
                    self._paused_until[channel] = time.time() + pause_s
                    return
                passing = pending.message.id
            else:
                await self._ledger.change(Delivered(channel, pending.message.id))

    async def _try(self, message: OutboxMessage) -> None:
        """Whatever goes wrong counts as a try, or one odd message would block its channel for ever."""
        try:
            await self._send(message)
        except NotDelivered:
            raise
        except Exception as error:
            raise NotDelivered(f"it could not be sent: {type(error).__name__}") from None

    async def _note_failure(self, pending: Pending, error: NotDelivered) -> None:
        message, tries, now = pending.message, pending.tries + 1, time.time()
        problem = shorten(redact(str(error), self._settings.secrets.values()), PROBLEM_CHARS)
        wait_s = wait_after(tries, now - (pending.failing_since or now), self._settings.config.alerts)
        changes: list[Change[None]] = [
            Failed(message.channel, message.id, tries, problem, wait_s and max(wait_s, error.retry_after_s))
        ]
        if wait_s is None and not message.id.startswith(reports.ALERT):
            lost = f"a message to {message.channel} was given up; see `tuppence alerts`"
            changes.append(RaiseAlert("undelivered", lost, ("undelivered",)))
        await self._ledger.change(*changes)
