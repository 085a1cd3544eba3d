"""The API's models for keys, which identify callers other than the operator and carry their limits."""

from datetime import datetime
from fnmatch import fnmatchcase
from typing import Annotated

from pydantic import Field

from tuppence.core.requests import Name, Strict, Usd, Words
from tuppence.core.views import Dollars, View

Patterns = Annotated[tuple[Name, ...], Field(max_length=100)]
KeyName = Annotated[str, Field(pattern=r"^\w[\w .-]{0,63}$")]


class ExecKeyRequest(Strict):
    name: KeyName
    daily_usd: Usd | None = Field(
        default=None, description="Left out, it stays; a new key has the day's cap."
    )


class KeyRequest(Strict):
    name: KeyName
    daily_usd: Usd
    monthly_usd: Usd | None = Field(default=None, description="31 times `daily_usd` when left out.")
    requests_per_minute: int = Field(default=600, ge=1, le=1_000_000)
    profiles: Patterns | None = Field(default=None, description="With any, each task must name one of them.")
    models: Patterns | None = Field(default=None, description="Names or glob patterns. Any, when left out.")
    workspace: Words | None = Field(default=None, description="The folder within which its tasks may work.")


class Key(View):
    id: str
    name: str
    daily_usd: Dollars
    monthly_usd: Dollars
    requests_per_minute: int
    profiles: tuple[str, ...] | None
    models: tuple[str, ...] | None
    workspace: str | None
    created_at: datetime
    revoked: bool
    for_exec: bool = False
    """Made by `tuppence exec`. A search tool with no bounded cost is left out of its requests, and not refused."""

    def may_use(self, model: str) -> bool:
        return allows(self.models, model)


class KeyUse(Key):
    spent_today_usd: Dollars
    spent_this_month_usd: Dollars


class Keys(View):
    keys: list[KeyUse]


class NewKey(Key):
    secret: str
    """Shown this once, unless the key is for `tuppence exec`. Only its hash is stored."""


def allows(patterns: tuple[str, ...] | None, name: str) -> bool:
    return patterns is None or any(fnmatchcase(name, pattern) for pattern in patterns)
