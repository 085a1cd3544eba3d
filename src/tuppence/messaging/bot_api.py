"""Telegram's Bot API: receiving, sending and downloading. The only importer of the bot library."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, Message, Update
from telegram.error import BadRequest, InvalidToken, NetworkError, RetryAfter, TelegramError
from telegram.request import HTTPXRequest

from tuppence.config.network import client_options
from tuppence.core.errors import Unavailable
from tuppence.core.text import redact, well_formed
from tuppence.messaging.config import TelegramConfig
from tuppence.messaging.delivery import NotDelivered
from tuppence.messaging.incoming import Incoming, SentFile, joined
from tuppence.messaging.outbox import OutboxMessage
from tuppence.messaging.places import chat_channel, chat_of

log = logging.getLogger(__name__)

POLL_S = 25
UPLOAD_S = 120
MAX_PAUSE_S = 15
PART_WAIT_S = 2
"""How long the next part of a long paste, or of an album, is waited for."""
BATCH = 100
ROW_CHARS = 30
"""Buttons whose labels come to more than this stand one below another."""
NAME_CHARS = 60


class BotApi:
    def __init__(self, config: TelegramConfig, token: str) -> None:
        url, self._token = config.base_url.rstrip("/"), token
        options = client_options(url)
        self._requests = (
            HTTPXRequest(read_timeout=20, httpx_kwargs=options),
            HTTPXRequest(httpx_kwargs=options),
        )
        self._bot = Bot(token, f"{url}/bot", f"{url}/file/bot", *self._requests)
        self._offset, self._users = 0, config.users

    async def updates(self) -> AsyncIterator[Incoming]:
        """Never ends. Updates are confirmed to Telegram only once the caller has asked for the one after them."""
        pause_s, logged = 0.0, None
        while True:
            try:
                updates = await self._gather()
            except TelegramError as error:
                if type(error) is not logged:
                    level = logging.INFO if isinstance(error, NetworkError) else logging.WARNING
                    log.log(level, "Waiting for Telegram: %s", self._problem(error))
                pause_s, logged = min(2 * pause_s or 0.5, MAX_PAUSE_S), type(error)
                await asyncio.sleep(max(pause_s, _retry_after_s(error)))
                continue
            pause_s, logged = 0, None
            for incoming in joined(filter(None, updates.values())):
                yield incoming
            self._offset = max(updates, default=self._offset - 1) + 1

    async def _gather(self) -> dict[int, Incoming | None]:
        """By update id. Telegram keeps the parts of a message until the last has come, so a crash loses none."""
        found: dict[int, Incoming | None] = {}
        kinds, wait_s = (Update.MESSAGE, Update.CALLBACK_QUERY), POLL_S
        while True:
            updates = await self._bot.get_updates(self._offset, BATCH, wait_s, kinds)
            new = {
                update.update_id: self._read(update) for update in updates if update.update_id not in found
            }
            found |= new
            latest = {
                (part.user_id, part.channel): part
                for part in new.values()
                if part and part.user_id in self._users
            }
            if len(found) >= BATCH or not any(part.may_go_on for part in latest.values()):
                return found
            wait_s = 0
            await asyncio.sleep(PART_WAIT_S)

    async def send(self, message: OutboxMessage) -> None:
        chat_id, topic = chat_of(message.channel)
        buttons = [InlineKeyboardButton(label, callback_data=data) for label, data in message.buttons]
        fits = sum(len(button.text) for button in buttons) <= ROW_CHARS and len(buttons) <= 4
        rows = [buttons] if fits else [[button] for button in buttons]
        try:
            if message.file is not None:
                await self._bot.send_document(
                    chat_id,
                    message.file,
                    filename=message.text,
                    write_timeout=UPLOAD_S,
                    message_thread_id=topic,
                )
                return
            await self._bot.send_message(
                chat_id,
                message.text,
                message_thread_id=topic,
                reply_markup=InlineKeyboardMarkup(rows) if buttons else None,
                # A preview would have Telegram fetch whatever address a model wrote.
                link_preview_options=LinkPreviewOptions(is_disabled=True),
            )
        except TelegramError as error:
            raise NotDelivered(self._problem(error), _retry_after_s(error)) from None

    async def acknowledge(self, press_id: str) -> None:
        """It only stops the button's spinner."""
        with suppress(TelegramError):
            await self._bot.answer_callback_query(press_id)

    async def download(self, file_id: str) -> bytes:
        """Raises Unavailable where another try may work, and ValueError where it will not."""
        try:
            return bytes(await (await self._bot.get_file(file_id)).download_as_bytearray())
        except TelegramError as error:
            may_pass = isinstance(error, NetworkError | RetryAfter) and not isinstance(error, BadRequest)
            raise (Unavailable if may_pass else ValueError)(self._problem(error)) from None

    async def close(self) -> None:
        for request in self._requests:
            await request.shutdown()

    def _read(self, update: Update) -> Incoming | None:
        bot, user, chat = self._token.partition(":")[0], update.effective_user, update.effective_chat
        if user is None or chat is None:
            return None
        shown = update.effective_message
        channel = chat_channel(chat.id, shown.message_thread_id if shown and shown.is_topic_message else None)
        if press := update.callback_query:
            return Incoming(f"telegram-{bot}-press-{press.id}", user.id, channel, press.data or "", press.id)
        message = update.message
        # What is left is Telegram's own news, as of a new topic or member.
        if message is None or not (message.text or message.effective_attachment):
            return None
        text = well_formed(message.text or message.caption or "")
        incoming = Incoming(f"telegram-{bot}-{chat.id}-{message.message_id}", user.id, channel, text)
        if message.video or message.animation:
            return replace(incoming, text="")
        # In a topic, a message that replies to nothing is given as a reply to the topic's first.
        above = message.reply_to_message
        above = None if above is None or above.forum_topic_created else above
        replies_to = well_formed(above.text or above.caption or "") if above else ""
        if voice := message.voice or message.audio:
            incoming = replace(incoming, voice_id=voice.file_id, voice_s=_seconds(voice.duration))
        return replace(
            incoming,
            files=(*_files(message), *(_files(above) if above and text else ())),
            album=message.media_group_id,
            replies_to=replies_to,
            quote=well_formed(message.quote.text) if message.quote else replies_to,
            at=message.date.timestamp(),
        )

    def _problem(self, error: TelegramError) -> str:
        return (
            "the bot's token was refused"
            if isinstance(error, InvalidToken)
            else redact(str(error), [self._token])
        )


def _files(message: Message) -> tuple[SentFile, ...]:
    if message.photo:
        largest = max(message.photo, key=lambda size: size.width * size.height)
        return (SentFile(largest.file_id, f"photo-{message.message_id}.jpg", largest.file_size or 0),)
    if file := message.document:
        name = re.sub(r"[/\\\x00-\x1f]", "_", well_formed(file.file_name or ""))[-NAME_CHARS:].strip(". ")
        return (SentFile(file.file_id, name or f"file-{message.message_id}", file.file_size or 0),)
    return ()


def _retry_after_s(error: TelegramError) -> float:
    return _seconds(error.retry_after) if isinstance(error, RetryAfter) else 0


def _seconds(span: int | timedelta) -> float:
    return span.total_seconds() if isinstance(span, timedelta) else span
