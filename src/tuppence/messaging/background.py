"""The service's background jobs: the outbox, the Telegram bot, traces and retention."""

import asyncio
import logging
import shutil
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, closing
from datetime import timedelta
from functools import partial
from pathlib import Path

from tuppence.client import AsyncClient
from tuppence.config.settings import Settings
from tuppence.core.errors import Unavailable
from tuppence.core.text import redact
from tuppence.ledger.service import LedgerService
from tuppence.messaging.delivery import OutboxSender
from tuppence.messaging.senders import Senders
from tuppence.store.database import open_for_reading
from tuppence.upkeep.retention import Prune

log = logging.getLogger(__name__)

ROUND_S = 0.5
TRACES_S = 2
PRUNE_S = 3600
PRUNE_PAUSE_S = 0.05
LAST_ROUND_S = 2


async def run_background_jobs(settings: Settings, ledger: LedgerService, client: AsyncClient) -> None:
    """Runs until cancelled. Each job keeps its place in the database, and so goes on after a restart."""
    config = settings.config
    jobs: list[tuple[str, float, Callable[[], Awaitable[None]]]] = []
    async with AsyncExitStack() as stack:
        db = stack.enter_context(closing(open_for_reading(settings.home.database)))
        senders = Senders(settings)
        stack.push_async_callback(senders.close)
        if senders.bot:
            from tuppence.messaging.chat import Chat

            chat = Chat(settings, db, ledger, client, senders.bot)
            jobs.append(("The bot", ROUND_S, chat.listen))
            jobs.append(("Transcription", ROUND_S, chat.transcribe_voice_notes))
        if config.traces.endpoint:
            from tuppence.upkeep.traces import Tracer

            jobs.append(("Tracing", TRACES_S, Tracer(settings, db, ledger).round))
        if days := config.retention.transcript_days:
            jobs.append(("Retention", PRUNE_S, partial(_prune, settings, ledger, days)))
        else:
            jobs.append(("Tidying", PRUNE_S, partial(_tidy, settings)))
        sender = OutboxSender(settings, db, ledger, senders.send)
        stack.push_async_callback(sender.close, LAST_ROUND_S)
        jobs.append(("The outbox", ROUND_S, sender.round))
        async with asyncio.TaskGroup() as group:
            for name, pause_s, job in jobs:
                group.create_task(repeat_job(name, pause_s, job, settings))


async def repeat_job(
    name: str, pause_s: float, job: Callable[[], Awaitable[None]], settings: Settings
) -> None:
    """Run `job` again and again, with a pause between runs. A fault is logged once, however long it lasts."""
    last_problem = None
    while True:
        try:
            await job()
            problem = None
        except Exception as error:
            problem = redact(
                str(error) if isinstance(error, Unavailable) else repr(error), settings.secrets.values()
            )
            if problem != last_problem:
                log.warning("%s will try again: %s", name, problem)
        last_problem = problem
        await asyncio.sleep(pause_s if problem is None else settings.config.alerts.retry_s)


async def _prune(settings: Settings, ledger: LedgerService, days: int) -> None:
    while pruned := (await ledger.change(Prune(time.time() - timedelta(days).total_seconds())))[0]:
        for task_id in pruned:
            await asyncio.to_thread(_remove_workspace, settings.home.workspace(task_id))
        await asyncio.sleep(PRUNE_PAUSE_S)
    await _tidy(settings)


async def _tidy(settings: Settings) -> None:
    if settings.home.changes.exists():
        from tuppence.files.upkeep import tidy

        await asyncio.to_thread(tidy, settings.home, [*settings.secrets.values()])


def _remove_workspace(folder: Path) -> None:
    """With the markers of its attachments, which are beside it."""
    if folder.exists():
        shutil.rmtree(folder, ignore_errors=True)
        for marker in folder.parent.glob(f"{folder.name}.*"):
            marker.unlink(missing_ok=True)
