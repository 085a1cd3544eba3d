"""OpenAI's background responses with a completion window. Each is a wave of one, known only by its id."""

from collections.abc import AsyncGenerator, Sequence
from dataclasses import replace
from urllib.parse import quote

from tuppence.config.settings import Model
from tuppence.core.calls import Failure
from tuppence.core.messages import Json
from tuppence.providers.client import HttpProvider
from tuppence.providers.slow.base import Remote, Requests, Row, delete, encoded


class OpenAIBackground:
    most_calls, is_findable, finds_by_name = 1, False, True

    def __init__(self, provider: HttpProvider, model: Model, wave_id: str) -> None:
        self._provider = provider
        self._was_queued = False
        """When it was cancelled."""

    async def prepare(self, requests: Requests) -> str:
        return ""

    async def create(self, mark: str, requests: Requests) -> Remote:
        # Unless it is stored, a response is kept for some ten minutes, which a restart may outlast.
        body = requests[0][1] | {"background": True, "store": True}
        remote = _remote(await self._provider.ask("POST", "/responses", encoded(body)))
        # A server that knows no such fields answers at once, at its ordinary price.
        return replace(remote, is_discounted=not remote.has_ended or bool(remote.data.get("background")))

    async def find(self, mark: str, size: int) -> list[Remote]:
        """Responses cannot be listed."""
        return []

    async def get(self, remote_id: str) -> Remote:
        return _remote(await self._provider.ask("GET", _path(remote_id)))

    async def cancel(self, remote: Remote) -> None:
        self._was_queued = remote.data["status"] == "queued"
        await self._provider.ask("POST", f"{_path(remote.id)}/cancel")

    async def rows(self, remote: Remote, ids: Sequence[str]) -> AsyncGenerator[Row, None]:
        response, usage = remote.data, remote.data.get("usage")
        if response["status"] != "cancelled" or (usage and usage.get("total_tokens") != 0):
            yield Row(ids[0], response)
        elif usage or self._was_queued:
            yield Row(ids[0])
        else:
            yield Row(ids[0], failure=Failure("timeout", "it was cancelled after it may have begun", True))

    async def clear(self, mark: str | None, remote_id: str | None) -> None:
        if remote_id:
            await delete(self._provider, _path(remote_id))


def _path(response_id: str) -> str:
    return f"/responses/{quote(response_id, safe='')}"


def _remote(response: Json) -> Remote:
    has_ended = response["status"] not in ("queued", "in_progress")
    return Remote(response["id"], has_ended, False, data=response)
