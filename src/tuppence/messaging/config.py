"""The config of Telegram, voice and alerts."""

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
    """The numeric ids of those who may use the bot; with none, it is off."""
    token_env: Variable = "TELEGRAM_BOT_TOKEN"
    """The variable that holds its token."""
    base_url: Url = "https://api.telegram.org"
    """Of the Bot API."""
    profile: Name | None = None
    """For the tasks that it is given."""
    alerts: bool = True
    """Send alerts to each user."""


class VoiceConfig(Strict):
    model: str = "small"
    """A faster-whisper size, Hugging Face name or folder; or the endpoint's name for its model."""
    language: Name | None = None
    """Such as en; detected when left out."""
    max_s: Positive = 600
    """A longer note is refused."""
    base_url: Url | None = None
    """A server with OpenAI's /audio/transcriptions, in place of faster-whisper."""
    api_key_env: Variable | None = None
    """The variable that holds that server's key."""
    usd_per_minute: Amount | None = None
    """Required with base_url, and held and charged like any other call; 0 is free."""

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        if self.base_url and self.usd_per_minute is None:
            raise ValueError("an endpoint needs `usd_per_minute`; write 0 for a server of your own")
        return self


class AlertsConfig(Strict):
    webhook_url: Url | None = None
    """Each alert is posted here."""
    webhook_url_env: Variable | None = None
    """The variable that holds it, for an address that is itself a secret."""
    retry_s: Seconds = 5
    """Before a delivery that failed is tried again."""
    max_tries: Positive = 30
    """After which a delivery is given up."""
