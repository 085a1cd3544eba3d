"""The Telegram bot's handling of messages. It calls the service as a client, and replies through the outbox."""

import base64
import logging
import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from tuppence.client import AsyncClient
from tuppence.config.settings import Settings
from tuppence.core.errors import Conflict, InvalidRequest, TooLarge, TuppenceError, Unavailable
from tuppence.core.text import redact, shorten
from tuppence.core.views import Question
from tuppence.ledger.service import LedgerService
from tuppence.messaging import chats, texts
from tuppence.messaging.bot_api import BotApi
from tuppence.messaging.bot_commands import COMMANDS
from tuppence.messaging.command_call import MAX_FILE_BYTES, CommandCall, Document, Reply
from tuppence.messaging.incoming import Incoming, SentFile
from tuppence.messaging.outbox import Enqueue, OutboxMessage
from tuppence.messaging.speech.voice import transcribe
from tuppence.service.descriptions import chosen
from tuppence.store.journal import Journal

log = logging.getLogger(__name__)

NO_CAPTION = "What does the attachment hold? Answer in a line or two."
NO_CAPTION_TO_ANSWER = "Here it is."
SETTLED = "That has already been settled."
ECHO_CHARS = 60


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
        secrets = self._settings.secrets.values()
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
                except Exception as error:
                    # Telegram would deliver it again for ever, ahead of every later message.
                    log.error("The bot could not handle a message: %s", redact(repr(error), secrets))
                    reply = "That did not work, through a fault in Tuppence. See service.log."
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
                if words and not chats.is_answered(self._db, note.channel, taken := f"{note.id}-taken"):
                    above = note.replies_to
                    said = Incoming(note.id, 0, note.channel, words, replies_to=above, quote=above)
                    await self._reply(note.channel, taken, await self._take(said))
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
            note = chats.VoiceNote(incoming.id, incoming.channel, incoming.voice_id, incoming.replies_to)
            await self._ledger.change(note)
            return None
        if not incoming.text.strip() and not incoming.files:
            return "I can read only text, documents, photos and voice notes."
        word, *rest = incoming.text.split(maxsplit=1) or [""]
        if command := COMMANDS.get(word.lower().partition("@")[0]):
            given = (self._client, self._db, self._ledger, self._settings)
            return await command[1](CommandCall(incoming.id, incoming.channel, "".join(rest).strip(), *given))
        if re.fullmatch(r"/\w+(@\w+)?", incoming.text, re.ASCII):
            return f"There is no command {word}. /help lists them."
        return await self._take(incoming)

    async def _take(self, incoming: Incoming) -> str | None:
        """As the answer to a question that is open in this chat, or else as a task. A file is always a task."""
        channel = incoming.channel
        if (task_id := Journal(self._db).find("", incoming.id)) is None:
            if not incoming.files and (asked := chats.question_for(self._db, incoming)):
                await self._ledger.change(chats.TakeAsAnswer(channel, incoming.id, asked))
                return await self._answer(incoming, asked)
            files = await self._attachments(incoming.files)
            caption = NO_CAPTION_TO_ANSWER if files and await self._end_asking_turn(channel) else NO_CAPTION
            task = await self._client.submit(
                (incoming if incoming.text.strip() else replace(incoming, text=caption)).words,
                files=files,
                thread=chats.thread_of(self._db, channel),
                profile=self._settings.config.telegram.profile,
                idempotency_key=incoming.id,
            )
            task_id = task.id
        await self._ledger.change(chats.Follow(task_id, channel))
        return None

    async def _end_asking_turn(self, channel: str) -> bool:
        """An answer cannot carry a file. The next turn can, and sees the question, so it takes the asker's place."""
        for task_id in chats.open_tasks(self._db, channel):
            if (question := (await self._client.get(task_id)).question) and question.type == "ask":
                await self._ledger.change(chats.Unfollow(task_id, channel))
                await self._client.cancel(task_id)
                return True
        return False

    async def _answer(self, incoming: Incoming, asked: chats.SentQuestion) -> str:
        question = (await self._client.get(asked.task_id)).question
        if question and question.id == asked.id:
            text = chosen(question, incoming.text.strip())
            words = text if asked.is_replied_to else replace(incoming, text=text).words
            with suppress(Conflict):
                await self._client.answer(asked.task_id, words, question.id)
                return await self._goes_on(asked.task_id, incoming.channel, question, text)
        return SETTLED

    async def _press(self, incoming: Incoming) -> str:
        choice, _, rest = incoming.text.partition(" ")
        digest, _, task_id = rest.partition(" ")
        question = (await self._client.get(task_id)).question
        if (
            question
            and texts.question_digest(question) == digest
            and (label := texts.choices(question).get(choice))
        ):
            with suppress(Conflict):
                if question.type == "ask":
                    await self._client.answer(task_id, label, question.id)
                elif question.type == "unknown_outcome":
                    await self._client.resume(task_id, happened=choice == "happened", question_id=question.id)
                else:
                    answer = self._client.approve if choice == "approve" else self._client.deny
                    await answer(task_id, question.id)
                return await self._goes_on(task_id, incoming.channel, question, label)
        return SETTLED

    async def _goes_on(self, task_id: str, channel: str, question: Question, answer: str) -> str:
        """Whoever answers gets the result too."""
        await self._ledger.change(chats.Follow(task_id, channel))
        about = f"“{shorten(question.text, ECHO_CHARS)}”" if question.text else question.tool
        reply = f"{about}: {shorten(answer, ECHO_CHARS)}. The task goes on."
        if question.type == "ask" and (other := chats.open_question(self._db, channel, but=task_id)):
            reply += f"\n\nAnother question is still open, and your next message answers it:\n{other.text}"
        return reply

    async def _attachments(self, files: Sequence[SentFile]) -> list[dict[str, str]]:
        if sum(file.size for file in files) > MAX_FILE_BYTES:
            raise TooLarge(f"files sent to the bot may come to at most {MAX_FILE_BYTES:,} bytes")
        attachments: dict[str, dict[str, str]] = {}
        for number, file in enumerate(files, 1):
            name = f"{number}-{file.name}" if file.name.casefold() in attachments else file.name
            try:
                content = base64.b64encode(await self._bot.download(file.id)).decode()
            except ValueError as error:
                raise InvalidRequest(f"Telegram would not hand over {name}: {error}") from None
            attachments[name.casefold()] = {"name": name, "content_base64": content}
        return [*attachments.values()]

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
