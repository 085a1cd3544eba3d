"""Anthropic's Message Batches. They carry no name of ours, so a lost one is sought by its place and its size."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote

from tuppence.config.settings import Model
from tuppence.core.messages import Json
from tuppence.providers.client import HttpProvider, ProviderError
from tuppence.providers.failures import stream_failure
from tuppence.providers.slow.base import Remote, Requests, Row, encoded, pages

PATH = "/v1/messages/batches"


class AnthropicBatch:
    most_calls, is_findable, finds_by_name = 100_000, True, False

    def __init__(self, provider: HttpProvider, model: Model, wave_id: str) -> None:
        self._provider, self._model = provider, model

    async def prepare(self, requests: Requests) -> str:
        """The mark is the newest batch so far, with its time by the provider's own clock."""
        with suppress(ProviderError):  # Without it, a search only has more to rule out.
            for batch in (await self._provider.ask("GET", PATH, query={"limit": 1}))["data"][:1]:
                return json.dumps([batch["id"], _remote(batch).created_at])
        return json.dumps(["", 0])

    async def create(self, mark: str, requests: Requests) -> Remote:
        body = {"requests": [{"custom_id": name, "params": params} for name, params in requests]}
        return _remote(await self._provider.ask("POST", PATH, encoded(body)))

    async def find(self, mark: str, size: int) -> list[Remote]:
        (newest_id, newest_at), found = json.loads(mark), []
        async with aclosing(pages(self._provider, PATH, "after_id")) as batches:
            async for batch in batches:
                if (remote := _remote(batch)).id == newest_id or remote.created_at < newest_at:
                    break
                if sum(batch["request_counts"].values()) == size and not batch.get("archived_at"):
                    found.append(remote)
        return found

    async def get(self, remote_id: str) -> Remote:
        return _remote(await self._provider.ask("GET", f"{PATH}/{quote(remote_id, safe='')}"))

    async def cancel(self, remote: Remote) -> None:
        await self._provider.ask("POST", f"{PATH}/{quote(remote.id, safe='')}/cancel")

    async def rows(self, remote: Remote, ids: Sequence[str]) -> AsyncGenerator[Row, None]:
        assert self._model.endpoint is not None
        url = remote.data.get("results_url") or ""
        # The key goes to the configured address and no other.
        is_own = url.startswith(f"{self._model.endpoint.base_url.rstrip('/')}/")
        path = url if is_own else f"{PATH}/{quote(remote.id, safe='')}/results"
        async with aclosing(self._provider.lines(path)) as lines:
            async for line in lines:
                yield self._row(line["custom_id"], line["result"])

    async def clear(self, mark: str | None, remote_id: str | None) -> None:
        """Nothing was uploaded."""

    def _row(self, name: str, result: Json) -> Row:
        if result["type"] in ("canceled", "expired"):
            return Row(name)
        if result["type"] == "errored":
            failure = stream_failure(result.get("error"), None, self._model.traits)
            return Row(name, failure=replace(failure, maybe_billed=False))
        return Row(name, result["message"])


def _remote(batch: Json) -> Remote:
    return Remote(
        batch["id"],
        has_ended=batch["processing_status"] == "ended",
        is_cancelling=batch["processing_status"] == "canceling",
        created_at=datetime.fromisoformat(batch["created_at"]).timestamp(),
        succeeded=batch["request_counts"]["succeeded"],
        data=batch,
    )
