"""The `telegram`, `voice` and `alerts` sections of the config."""

from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from tuppence.config.values import Amount, Positive, Seconds, Url, Variable
from tuppence.core.requests import Name, Strict


def _as_ids(value: object) -> object:
    ids = value if isinstance(value, list | tuple) else [] if value is None else [value]
    if not all(str(each).isdecimal() for each in ids):
        raise ValueError("should be numeric user ids, not names, which can change hands")
    return ids


class TelegramConfig(Strict):
    users: Annotated[tuple[Annotated[int, Field(gt=0, lt=2**53)], ...], BeforeValidator(_as_ids)] = ()
    """The numeric ids of the users who may use the bot; with none, the bot is off."""
    token_env: Variable = "TELEGRAM_BOT_TOKEN"
    """The environment variable that holds the bot's token."""
    base_url: Url = "https://api.telegram.org"
    """The address of Telegram's Bot API."""
    profile: Name | None = None
    """The profile for tasks that are sent to the bot."""
    alerts: bool = True
    """Send alerts to each of the bot's users."""


class VoiceConfig(Strict):
    model: str = "small"
    """A faster-whisper size, Hugging Face name or folder; or the endpoint's name for its model."""
    language: Name | None = None
    """The language of voice notes, such as en; detected when left out."""
    max_s: Positive = 600
    """The longest voice note that is accepted."""
    base_url: Url | None = None
    """A server with OpenAI's /audio/transcriptions, in place of faster-whisper."""
    api_key_env: Variable | None = None
    """The environment variable that holds the key for `voice.base_url`."""
    usd_per_minute: Amount | None = None
    """The price of `voice.base_url`, required with it; held and charged like any other call, and 0 is free."""

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        if self.base_url and self.usd_per_minute is None:
            raise ValueError("an endpoint needs `usd_per_minute`; write 0 for a server of your own")
        return self


class AlertsConfig(Strict):
    webhook_url: Url | None = None
    """The address to which each alert is posted."""
    webhook_url_env: Variable | None = None
    """The environment variable that holds the webhook's address, if that is itself a secret."""
    retry_s: Seconds = 5
    """The wait before a failed delivery is tried again."""
    max_tries: Positive = 30
    """The number of tries after which a delivery is given up."""
