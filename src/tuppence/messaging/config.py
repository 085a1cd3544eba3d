"""Defaults and their meanings are in configs/operating.yaml."""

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
    users: Annotated[tuple[Annotated[int, Field(gt=0, lt=2**53)], ...], BeforeValidator(_as_ids)]
    token_env: Variable
    base_url: Url
    profile: Name | None
    alerts: bool


class VoiceConfig(Strict):
    model: str
    language: Name | None
    max_s: Positive
    base_url: Url | None
    api_key_env: Variable | None
    usd_per_minute: Amount | None

    @model_validator(mode="after")
    def _has_a_price(self) -> Self:
        if self.base_url and self.usd_per_minute is None:
            raise ValueError("an endpoint needs `usd_per_minute`; write 0 for a server of your own")
        return self


class AlertsConfig(Strict):
    webhook_url: Url | None
    webhook_url_env: Variable | None
    retry_s: Seconds
    max_tries: Positive
