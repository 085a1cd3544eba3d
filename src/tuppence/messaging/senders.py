"""Sends one message by whatever reaches its channel."""

from typing import TYPE_CHECKING

from tuppence.config.settings import Settings
from tuppence.messaging.apprise.place import ApprisePlace
from tuppence.messaging.config import WEBHOOK
from tuppence.messaging.delivery import NotDelivered
from tuppence.messaging.outbox import OutboxMessage
from tuppence.messaging.places import is_chat, may_be_told
from tuppence.messaging.webhook import post_to

if TYPE_CHECKING:
    from tuppence.messaging.bot_api import BotApi


class Senders:
    def __init__(self, settings: Settings) -> None:
        self._settings, telegram = settings, settings.config.telegram
        self._apprise = {
            name: ApprisePlace(url)
            for name, place in settings.config.notify.items()
            if (url := settings.secrets.get(place.url_env or "", place.url))
        }
        self.bot: BotApi | None = None
        if telegram.users:
            from tuppence.messaging import bot_api

            self.bot = bot_api.BotApi(telegram, settings.secrets[telegram.token_env])

    async def send(self, message: OutboxMessage) -> None:
        """Raises NotDelivered."""
        config, secrets = self._settings.config, self._settings.secrets
        webhook = secrets.get(config.alerts.webhook_url_env or "", config.alerts.webhook_url)
        if is_chat(message.channel) and self.bot and may_be_told(config, message.channel):
            await self.bot.send(message)
        elif message.channel == WEBHOOK and webhook:
            await post_to(webhook, message)
        elif place := self._apprise.get(message.channel):
            await place.send(message)
        else:
            raise NotDelivered("that place is no longer in the config")

    async def close(self) -> None:
        for place in self._apprise.values():
            await place.close()
        if self.bot:
            await self.bot.close()
