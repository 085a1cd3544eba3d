"""The Telegram bot's handling of messages. It calls the service as a client, and replies through the outbox."""

import logging
import sqlite3
from contextlib import suppress
from dataclasses import replace

from tuppence.client import AsyncClient
from tuppence.config.settings import Settings
from tuppence.core.errors import Conflict, TuppenceError, Unavailable
from tuppence.ledger.service import LedgerService
from tuppence.messaging import chats, texts
from tuppence.messaging.bot_api import BotApi, Incoming
from tuppence.messaging.bot_commands import COMMANDS
from tuppence.messaging.command_call import MAX_FILE_BYTES, CommandCall, Document, Reply
from tuppence.messaging.outbox import Enqueue, OutboxMessage
from tuppence.messaging.voice import transcribe
from tuppence.store.journal import Journal

log = logging.getLogger(__name__)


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

    async def listen(self) -> None:
        async for incoming in self._bot.updates():
            if incoming.user_id not in self._settings.config.telegram.users:
                log.info("Telegram user %d is not in telegram.users, and was ignored.", incoming.user_id)
            elif not chats.is_answered(self._db, incoming.channel, incoming.id):
                try:
                    reply = await self._handle(incoming)
                except Unavailable:
                    raise
                except TuppenceError as error:
                    reply = f"That did not work: {error}"
                await self._reply(incoming.channel, incoming.id, reply)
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
                    note.channel, note.id, f"Heard: {words}" if words else "I heard no speech in that."
                )
                if words:
                    await self._submit(note.channel, note.id, words)
            except Unavailable:
                raise
            except (ValueError, TuppenceError) as error:
                await self._reply(
                    note.channel, f"{note.id}-error", f"That voice note could not be used: {error}"
                )
            await self._ledger.change(chats.RemoveVoiceNote(note.id))

    async def _handle(self, incoming: Incoming) -> Reply | None:
        if incoming.press_id:
            return await self._press(incoming)
        if incoming.voice_id:
            if incoming.voice_s > (limit := self._settings.config.voice.max_s):
                return f"That voice note is over the limit of {limit:,} seconds."
            await self._ledger.change(chats.VoiceNote(incoming.id, incoming.channel, incoming.voice_id))
            return None
        if not incoming.text.strip():
            return "I can read only text and voice notes."
        word, *rest = incoming.text.split(maxsplit=1)
        if command := COMMANDS.get(word.lower().partition("@")[0]):
            given = (self._client, self._db, self._ledger, self._settings)
            return await command[1](CommandCall(incoming.id, incoming.channel, "".join(rest).strip(), *given))
        await self._submit(incoming.channel, incoming.id, incoming.text)
        return None

    async def _submit(self, channel: str, key: str, words: str) -> None:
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
                await self._ledger.change(chats.Follow(task_id, incoming.channel))
                return f"{question.tool}: {texts.CHOICES[question.type][choice]}. The task goes on."
        return "That has already been settled."

    async def _reply(self, channel: str, key: str, reply: Reply | None) -> None:
        parts: list[OutboxMessage] = []
        for each in [reply] if isinstance(reply, str) else reply or ():
            if isinstance(each, Document) and 0 < len(each.content) <= MAX_FILE_BYTES:
                parts.append(OutboxMessage(channel, key, each.name, file=each.content))
            else:
                text = each if isinstance(each, str) else _why_unsent(each)
                parts += texts.split_message(OutboxMessage(channel, key, text))
        if parts:
            numbered = (replace(part, id=f"{key}.{number}") for number, part in enumerate(parts, 1))
            await self._ledger.change(Enqueue(tuple(numbered)))


def _why_unsent(file: Document) -> str:
    return f"{file.name} is " + (f"over the limit of {MAX_FILE_BYTES:,} bytes." if file.content else "empty.")
