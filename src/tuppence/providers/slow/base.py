"""The interface of a slow route, and what its adapters share."""

import json
from collections.abc import AsyncGenerator, Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from tuppence.config.settings import Model
from tuppence.core.calls import Failure
from tuppence.core.messages import Json
from tuppence.core.text import well_formed
from tuppence.providers.client import HttpProvider, ProviderError


@dataclass(frozen=True, slots=True)
class Remote:
    """A wave as its provider has it."""

    id: str
    has_ended: bool
    is_cancelling: bool
    succeeded: int | None = None
    """The fewest replies that its results hold, where the provider says."""
    refusal: str | None = None
    """Why the provider took it and then ran none of it."""
    is_discounted: bool = True
    data: Json = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Row:
    """One call's result. With neither a body nor a failure, it was cancelled or expired before it ran."""

    id: str
    body: Json | None = None
    failure: Failure | None = None


Requests = Sequence[tuple[str, Json]]
"""Each with its id."""


class SlowApi(Protocol):
    """One wave's dealings with its provider. No method retries, and each may raise `ProviderError`."""

    most_calls: int
    is_findable: bool
    """Whether a wave can be sought when the reply to `create` is lost."""
    finds_by_name: bool
    """Whether what `find` gives is surely this wave. If not, only its results can tell."""

    def __init__(self, provider: HttpProvider, model: Model, wave_id: str) -> None: ...

    async def prepare(self, requests: Requests) -> str:
        """Do all that costs nothing, and return a mark for the other methods."""

    async def create(self, mark: str, requests: Requests) -> Remote: ...

    async def find(self, mark: str, size: int) -> list[Remote]: ...

    async def get(self, remote_id: str) -> Remote: ...

    async def cancel(self, remote: Remote) -> None: ...

    def rows(self, remote: Remote, ids: Sequence[str]) -> AsyncGenerator[Row, None]:
        """In any order. `ids` are those that were sent."""

    async def clear(self, mark: str | None, remote_id: str | None) -> None:
        """Delete what was stored at the provider."""


def encoded(value: Any) -> bytes:
    return well_formed(json.dumps(value, ensure_ascii=False, separators=(",", ":"))).encode()


async def delete(provider: HttpProvider, path: str) -> None:
    try:
        await provider.ask("DELETE", path)
    except ProviderError as error:
        if error.failure.status != 404:
            raise


async def listed(
    provider: HttpProvider,
    path: str,
    cursor: str,
    is_old: Callable[[Json], bool] = lambda _: False,
    **query: object,
) -> list[Json]:
    """A list's items, to the end of the first page that has an old one. `cursor` takes the last id seen."""
    items: list[Json] = []
    while True:
        page = await provider.ask("GET", path, query={"limit": 100, **query})
        items += page["data"]
        if not (page.get("has_more") and page["data"]) or any(map(is_old, page["data"])):
            return items
        query[cursor] = page["data"][-1]["id"]
