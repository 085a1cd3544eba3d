"""Telegram's Bot API: receiving, sending and downloading. The only importer of the bot library."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta

from telegram import Bot, InlineKeyboardButton, InlineKeyboardMarkup, LinkPreviewOptions, Update
from telegram.error import BadRequest, InvalidToken, NetworkError, RetryAfter, TelegramError
from telegram.request import HTTPXRequest

from tuppence.config.network import client_options
from tuppence.core.errors import Unavailable
from tuppence.core.text import redact
from tuppence.messaging.config import TelegramConfig
from tuppence.messaging.delivery import NotDelivered
from tuppence.messaging.outbox import OutboxMessage
from tuppence.messaging.places import chat_channel, chat_of

log = logging.getLogger(__name__)

POLL_S = 25
MAX_PAUSE_S = 15


@dataclass(frozen=True, slots=True)
class Incoming:
    id: str
    """The same each time that Telegram delivers this update."""
    user_id: int
    channel: str
    text: str = ""
    press_id: str | None = None
    """Set for a button press, whose data is then in `text`."""
    voice_id: str | None = None
    voice_s: float = 0


class BotApi:
    def __init__(self, config: TelegramConfig, token: str) -> None:
        url, self._token = config.base_url.rstrip("/"), token
        options = client_options(url)
        self._requests = (
            HTTPXRequest(read_timeout=20, httpx_kwargs=options),
            HTTPXRequest(httpx_kwargs=options),
        )
        self._bot = Bot(token, f"{url}/bot", f"{url}/file/bot", *self._requests)
        self._offset = 0

    async def updates(self) -> AsyncIterator[Incoming]:
        """Never ends. An update is confirmed to Telegram only once the caller has asked for the next."""
        pause_s, logged = 0.0, None
        while True:
            try:
                kinds = (Update.MESSAGE, Update.CALLBACK_QUERY)
                updates = await self._bot.get_updates(self._offset, timeout=POLL_S, allowed_updates=kinds)
            except TelegramError as error:
                if type(error) is not logged:
                    level = logging.INFO if isinstance(error, NetworkError) else logging.WARNING
                    log.log(level, "Waiting for Telegram: %s", self._problem(error))
                pause_s, logged = min(2 * pause_s or 0.5, MAX_PAUSE_S), type(error)
                await asyncio.sleep(max(pause_s, _retry_after_s(error)))
                continue
            pause_s, logged = 0, None
            for update in updates:
                if incoming := self._read(update):
                    yield incoming
                self._offset = update.update_id + 1

    async def send(self, message: OutboxMessage) -> None:
        chat_id, topic = chat_of(message.channel)
        buttons = [InlineKeyboardButton(label, callback_data=data) for label, data in message.buttons]
        try:
            if message.file is not None:
                await self._bot.send_document(
                    chat_id, message.file, filename=message.text, message_thread_id=topic
                )
                return
            await self._bot.send_message(
                chat_id,
                message.text,
                message_thread_id=topic,
                reply_markup=InlineKeyboardMarkup([buttons]) if buttons else None,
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
        except BadRequest as error:
            raise ValueError(self._problem(error)) from None
        except TelegramError as error:
            raise Unavailable(self._problem(error)) from None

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
        if (message := update.message) is None:
            return None
        incoming = Incoming(
            f"telegram-{bot}-{chat.id}-{message.message_id}", user.id, channel, message.text or ""
        )
        if voice := message.voice or message.audio:
            return replace(incoming, voice_id=voice.file_id, voice_s=_seconds(voice.duration))
        return incoming

    def _problem(self, error: TelegramError) -> str:
        return (
            "the bot's token was refused"
            if isinstance(error, InvalidToken)
            else redact(str(error), [self._token])
        )


def _retry_after_s(error: TelegramError) -> float:
    return _seconds(error.retry_after) if isinstance(error, RetryAfter) else 0


def _seconds(span: int | timedelta) -> float:
    return span.total_seconds() if isinstance(span, timedelta) else span
