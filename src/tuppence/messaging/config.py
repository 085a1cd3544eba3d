"""The `notify`, `telegram`, `voice` and `alerts` sections of the config."""

import re
from collections.abc import Mapping
from typing import Annotated, Self, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from tuppence.config.values import Amount, Positive, Seconds, Url, Variable
from tuppence.core.requests import Name, Strict

DEFAULT, BOT, WEBHOOK = "default", "telegram", "webhook"
"""The places that need no entry under `notify`."""
APPRISE_URL = re.compile(r"[A-Za-z][A-Za-z0-9]*://.*")
URL_PASSWORD = re.compile(r"(?:://[^/:@]*:|[?&](?:pass|password|token)=)([^/@&]+)")


def _is_place_name(name: str) -> str:
    if name in (DEFAULT, BOT, WEBHOOK):
        raise ValueError("that name is taken by a built-in place; choose another")
    if not re.fullmatch(r"[\w-]{1,64}", name):
        raise ValueError("a place's name may hold only letters, digits, - and _")
    return name


PlaceName: TypeAlias = Annotated[str, AfterValidator(_is_place_name)]


class PlaceConfig(Strict):
    url: str | None = Field(default=None, repr=False)
    """An Apprise URL, such as `ntfys://ntfy.sh/TOPIC`, for e-mail, Slack, Discord and many more."""
    url_env: Variable | None = None
    """The environment variable that holds the place's Apprise URL, for e-mail, Slack, Discord, ntfy and more."""
    telegram: Annotated[int, Field(gt=-(2**53), lt=2**53)] | None = None
    """The id of a chat of the Telegram bot, in place of a URL."""
    topic: Positive | None = None
    """The id of a topic in that chat."""
    default: bool | None = None
    """Whether it gets alerts, and the results of schedules and hooks that name no place."""

    @model_validator(mode="before")
    @classmethod
    def _from_url(cls, value: object) -> object:
        return {"url": value.strip()} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _has_one_address(self) -> Self:
        if sum(map(bool, (self.url, self.url_env, self.telegram))) != 1:
            raise ValueError("give one of `url`, `url_env` and `telegram`")
        if self.url and not APPRISE_URL.fullmatch(self.url):
            raise ValueError(
                "should be an Apprise URL, such as ntfys://ntfy.sh/TOPIC; name a variable in `url_env`"
            )
        if self.topic and not self.telegram:
            raise ValueError("`topic` belongs with `telegram`")
        return self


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
    """Send each of the bot's users the alerts, and the results that name no place."""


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
    """The first wait before a failed delivery is tried again; each later one is twice as long."""
    max_tries: Positive | None = None
    """The number of tries after which a delivery is given up, if that is sooner than a day."""

    @property
    def has_webhook(self) -> bool:
        return bool(self.webhook_url or self.webhook_url_env)


def default_places(places: Mapping[str, PlaceConfig], bot: TelegramConfig, alerts: AlertsConfig) -> list[str]:
    """The webhook, the bot's users and those marked `default`; failing those, the only place. Raises ValueError."""
    own = [WEBHOOK] * alerts.has_webhook + [BOT] * bool(bot.users and bot.alerts)
    own += [name for name, place in places.items() if place.default]
    unmarked = [name for name, place in places.items() if place.default is None]
    # Alerts hold spending and the arguments of calls, and a place may be a supplier's or a whole team's.
    if not own and len(unmarked) > 1:
        raise ValueError(
            f"notify: say which place gets your alerts, as in `{unmarked[0]}: {{url: …, default: true}}`,"
            " or give each `default: false`"
        )
    return own or unmarked
