"""Delivering the outbox. Each channel's messages go in order, and one that is down holds up no other."""

import asyncio
import sqlite3
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeAlias

from tuppence.config.settings import Settings
from tuppence.core.text import redact, shorten
from tuppence.core.views import ACTIVE
from tuppence.ledger.service import LedgerService
from tuppence.messaging import chats, outbox, texts
from tuppence.messaging.outbox import Enqueue, OutboxMessage, RecordDelivery
from tuppence.store.changes import Change
from tuppence.store.reader import Reader

Send: TypeAlias = Callable[[OutboxMessage], Awaitable[None]]
PROBLEM_CHARS = 300


class NotDelivered(Exception):
    def __init__(self, problem: str, retry_after_s: float = 0) -> None:
        super().__init__(problem)
        self.retry_after_s = retry_after_s


class OutboxSender:
    """A message is sent twice only if the service dies, or the reply is lost, between sending it and noting that."""

    def __init__(
        self, settings: Settings, db: sqlite3.Connection, ledger: LedgerService, senders: Mapping[str, Send]
    ) -> None:
        """`senders` are keyed by `texts.WEBHOOK` and `texts.TELEGRAM`."""
        self._settings, self._db, self._ledger, self._senders = settings, db, ledger, senders
        self._reader = Reader(db)
        self._sending: dict[str, asyncio.Task[None]] = {}

    async def round(self) -> None:
        await self._enqueue_alerts()
        await self._enqueue_task_results()
        for channel in [channel for channel, job in self._sending.items() if job.done()]:
            self._sending.pop(channel).result()
        for message, _, next_at in outbox.next_messages(self._db):
            if message.channel not in self._sending and next_at <= time.time():
                self._sending[message.channel] = asyncio.create_task(self._drain_channel(message.channel))

    async def close(self, wait_s: float) -> None:
        if jobs := [*self._sending.values()]:
            for job in (await asyncio.wait(jobs, timeout=wait_s))[1]:
                job.cancel()
            await asyncio.gather(*jobs, return_exceptions=True)

    async def _enqueue_alerts(self) -> None:
        if not (alerts := outbox.new_alerts(self._db)):
            return
        telegram = self._settings.config.telegram
        channels = [texts.WEBHOOK] * (texts.WEBHOOK in self._senders)
        channels += map(texts.chat_channel, telegram.users if telegram.alerts else ())
        messages: list[OutboxMessage] = []
        for alert in alerts if channels else ():
            task = self._reader.task(alert["task_id"]) if alert["task_id"] else None
            follower = task and chats.follower_of(self._db, task.id)
            for channel in channels:
                if channel != follower:
                    messages += texts.about_alert(channel, alert, task)
        await self._ledger.change(Enqueue(tuple(messages), alerts[-1]["number"]))

    async def _enqueue_task_results(self) -> None:
        for task_id, channel, seq in chats.tasks_to_report(self._db):
            task = self._reader.task(task_id)
            if task.status not in ACTIVE:
                messages = texts.about_task(channel, f"{task_id}-{seq}", task)
                changes: list[Change[None]] = [Enqueue(tuple(messages)), chats.MarkNotified(task_id, seq)]
                changes += [chats.Unfollow(task_id)] * (task.status in ("done", "cancelled"))
                await self._ledger.change(*changes)

    async def _drain_channel(self, channel: str) -> None:
        config = self._settings.config.alerts
        while due := [each for each in outbox.next_messages(self._db) if each[0].channel == channel]:
            message, tries, _ = due[0]
            try:
                await self._sender(channel)(message)
            except NotDelivered as error:
                problem = shorten(redact(str(error), self._settings.secrets.values()), PROBLEM_CHARS)
                wait_s = max(config.retry_s, error.retry_after_s) if tries + 1 < config.max_tries else None
                await self._ledger.change(RecordDelivery(message, tries + 1, problem, wait_s))
                return
            await self._ledger.change(RecordDelivery(message, tries + 1))

    def _sender(self, channel: str) -> Send:
        kind = texts.TELEGRAM if channel.startswith(texts.TELEGRAM) else channel
        if kind not in self._senders:
            raise NotDelivered("that channel is no longer in the config")
        return self._senders[kind]
