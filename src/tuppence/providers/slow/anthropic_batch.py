"""Anthropic's Message Batches. They carry no name of ours, so a lost one is sought by its place and its size."""

import json
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing, suppress
from dataclasses import replace
from datetime import datetime
from urllib.parse import quote, urlsplit

from tuppence.config.network import is_loopback
from tuppence.config.settings import Model
from tuppence.core.messages import Json
from tuppence.providers.client import HttpProvider, ProviderError
from tuppence.providers.failures import stream_failure
from tuppence.providers.slow.base import Remote, Requests, Row, encoded, listed

PATH = "/v1/messages/batches"


class AnthropicBatch:
    most_calls, is_findable, finds_by_name = 100_000, True, False

    def __init__(self, provider: HttpProvider, model: Model, wave_id: str) -> None:
        self._provider, self._model = provider, model

    async def prepare(self, requests: Requests) -> str:
        """The mark is the newest batch so far, with its time by the provider's own clock."""
        with suppress(ProviderError):  # Without it, a search only has more to rule out.
            if batches := (await self._provider.ask("GET", PATH, query={"limit": 1}))["data"]:
                newest = max(batches, key=_created_at)
                return json.dumps([newest["id"], _created_at(newest)])
        return json.dumps(["", 0])

    async def create(self, mark: str, requests: Requests) -> Remote:
        body = {"requests": [{"custom_id": name, "params": params} for name, params in requests]}
        return _remote(await self._provider.ask("POST", PATH, encoded(body)))

    async def find(self, mark: str, size: int) -> list[Remote]:
        newest_id, newest_at = json.loads(mark)

        def is_old(batch: Json) -> bool:
            return bool(batch["id"] == newest_id or _created_at(batch) < newest_at)

        return [
            _remote(batch)
            for batch in await listed(self._provider, PATH, "after_id", is_old)
            if not (is_old(batch) or batch.get("archived_at")) and sum(_counts(batch).values()) in (0, size)
        ]

    async def get(self, remote_id: str) -> Remote:
        return _remote(await self._provider.ask("GET", f"{PATH}/{quote(remote_id, safe='')}"))

    async def cancel(self, remote: Remote) -> None:
        await self._provider.ask("POST", f"{PATH}/{quote(remote.id, safe='')}/cancel")

    async def rows(self, remote: Remote, ids: Sequence[str]) -> AsyncGenerator[Row, None]:
        async with aclosing(self._provider.lines(self._results_url(remote))) as lines:
            async for line in lines:
                yield self._row(line["custom_id"], line["result"])

    async def clear(self, mark: str | None, remote_id: str | None) -> None:
        """Nothing was uploaded."""

    def _results_url(self, remote: Remote) -> str:
        """The key goes to the configured server and no other."""
        assert self._model.endpoint is not None
        base_url, url = self._model.endpoint.base_url, remote.data.get("results_url") or ""
        base, given = urlsplit(base_url), urlsplit(url)
        is_local = is_loopback(base_url) and is_loopback(url)
        if url and (given.netloc in ("", base.netloc) or (is_local and given.port == base.port)):
            return given._replace(scheme=base.scheme, netloc=base.netloc).geturl()
        return f"{PATH}/{quote(remote.id, safe='')}/results"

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
        succeeded=_counts(batch).get("succeeded") if any(_counts(batch).values()) else None,
        data=batch,
    )


def _created_at(batch: Json) -> float:
    return datetime.fromisoformat(batch["created_at"]).timestamp()


def _counts(batch: Json) -> Json:
    return batch.get("request_counts") or {}
