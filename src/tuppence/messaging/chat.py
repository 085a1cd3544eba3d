"""The Telegram bot's handling of messages. It calls the service as a client, and replies through the outbox."""

import logging
import sqlite3
from contextlib import suppress

from tuppence.client import AsyncClient
from tuppence.config.settings import Settings
from tuppence.core.errors import Conflict, TuppenceError, Unavailable
from tuppence.core.money import show_usd
from tuppence.core.text import shorten
from tuppence.core.views import UNFINISHED, Period, Task
from tuppence.ledger.service import LedgerService
from tuppence.messaging import chats, texts
from tuppence.messaging.bot_api import BotApi, Incoming
from tuppence.messaging.outbox import Enqueue, OutboxMessage
from tuppence.messaging.voice import transcribe
from tuppence.store.journal import Journal
from tuppence.store.reader import Reader
from tuppence.store.threads import MAX_TURNS

log = logging.getLogger(__name__)

LISTED = 10
HELP = (
    "Send me a task, typed or spoken. Each goes on from the last.\n"
    "/budget: what is spent and left\n"
    "/tasks: the latest tasks\n"
    "/cancel: stop this chat's tasks, or /cancel ID for any other\n"
    "/new: begin a fresh conversation"
)


class Chat:
    """Any message may be handled twice."""

    def __init__(
        self,
        settings: Settings,
        db: sqlite3.Connection,
        ledger: LedgerService,
        client: AsyncClient,
        bot: BotApi,
    ) -> None:
        self._settings, self._db, self._ledger, self._client, self._bot = settings, db, ledger, client, bot
        self._reader = Reader(db)

    async def listen(self) -> None:
        async for incoming in self._bot.updates():
            if incoming.user_id not in self._settings.config.telegram.users:
                log.info("Telegram user %d is not in telegram.users, and was ignored.", incoming.user_id)
            elif not chats.is_answered(self._db, texts.chat_channel(incoming.chat_id), incoming.id):
                try:
                    reply = await self._handle(incoming)
                except Unavailable:
                    raise
                except TuppenceError as error:
                    reply = f"That did not work: {error}"
                await self._reply(incoming.chat_id, incoming.id, reply)
                if incoming.press_id:
                    await self._bot.acknowledge(incoming.press_id)

    async def transcribe_voice_notes(self) -> None:
        while note := chats.next_voice_note(self._db):
            try:
                if (words := note.words) is None:
                    audio = await self._bot.download(note.file_id)
                    words = await transcribe(audio, note.id, self._settings, self._ledger)
                    await self._ledger.change(chats.Transcribed(note.id, words))
                await self._reply(
                    note.chat_id, note.id, f"Heard: {words}" if words else "I heard no speech in that."
                )
                if words:
                    await self._submit(note.chat_id, note.id, words)
            except Unavailable:
                raise
            except (ValueError, TuppenceError) as error:
                await self._reply(
                    note.chat_id, f"{note.id}-error", f"That voice note could not be used: {error}"
                )
            await self._ledger.change(chats.RemoveVoiceNote(note.id))

    async def _handle(self, incoming: Incoming) -> str | None:
        if incoming.press_id:
            return await self._press(incoming)
        if incoming.voice_id:
            if incoming.voice_s > (limit := self._settings.config.voice.max_s):
                return f"That voice note is over the limit of {limit:,} seconds."
            await self._ledger.change(chats.VoiceNote(incoming.id, incoming.chat_id, incoming.voice_id))
            return None
        if not incoming.text.strip():
            return "I can read only text and voice notes."
        word, *rest = incoming.text.split()
        match word.lower().partition("@")[0]:
            case "/start" | "/help":
                return HELP
            case "/budget":
                budget = await self._client.budget()
                return f"Today: {_describe_spending(budget)}\nThis month: {_describe_spending(budget.month)}"
            case "/tasks":
                page = await self._client.tasks(LISTED)
                return "\n\n".join(map(_describe_task, page.tasks)) or "There are no tasks yet."
            case "/cancel":
                task_ids = rest or self._open_tasks(incoming.chat_id)
                tasks = [await self._client.cancel(task_id) for task_id in task_ids]
                return "\n\n".join(map(_describe_task, tasks)) or "Nothing is in hand in this chat."
            case "/new":
                await self._ledger.change(chats.NewThread(texts.chat_channel(incoming.chat_id), incoming.id))
                return "The next message begins a fresh conversation."
        await self._submit(incoming.chat_id, incoming.id, incoming.text)
        return None

    async def _submit(self, chat_id: int, key: str, words: str) -> None:
        channel = texts.chat_channel(chat_id)
        if (task_id := Journal(self._db).find("", key)) is None:
            thread, profile = chats.thread_of(self._db, channel), self._settings.config.telegram.profile
            task = await self._client.submit(words, thread=thread, profile=profile, idempotency_key=key)
            task_id = task.id
        await self._ledger.change(chats.Follow(task_id, channel))

    async def _press(self, incoming: Incoming) -> str:
        choice, _, rest = incoming.text.partition(" ")
        digest, _, task_id = rest.partition(" ")
        question = (await self._client.get(task_id)).question
        if question and texts.question_digest(question) == digest and choice in texts.CHOICES[question.type]:
            with suppress(Conflict):
                if question.type == "unknown_outcome":
                    await self._client.resume(task_id, happened=choice == "happened", question_id=question.id)
                else:
                    answer = self._client.approve if choice == "approve" else self._client.deny
                    await answer(task_id, question.id)
                if chats.follower_of(self._db, task_id) is None:
                    await self._ledger.change(chats.Follow(task_id, texts.chat_channel(incoming.chat_id)))
                return f"{question.tool}: {texts.CHOICES[question.type][choice]}. The task goes on."
        return "That has already been settled."

    def _open_tasks(self, chat_id: int) -> list[str]:
        thread = chats.thread_of(self._db, texts.chat_channel(chat_id))
        tasks = self._reader.tasks(MAX_TURNS, thread=thread).tasks
        return [task.id for task in tasks if task.status in UNFINISHED or task.question]

    async def _reply(self, chat_id: int, key: str, text: str | None) -> None:
        if text:
            message = OutboxMessage(texts.chat_channel(chat_id), key, text)
            await self._ledger.change(Enqueue(tuple(texts.split_message(message))))


def _describe_spending(period: Period) -> str:
    held = f", and {show_usd(period.held_usd)} is held" if period.held_usd else ""
    return f"{show_usd(period.spent_usd)} of {show_usd(period.cap_usd)} is spent{held}"


def _describe_task(task: Task) -> str:
    return f"{shorten(task.title, 60)}\n{task.status} · {show_usd(task.cost_usd)} · {task.id}"
