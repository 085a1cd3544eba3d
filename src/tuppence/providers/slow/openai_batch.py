"""OpenAI's Batch: a file of requests, and files of results. A wave's id is in its batch's metadata."""

from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import replace
from urllib.parse import quote

from tuppence.config.settings import Model
from tuppence.core.messages import Json
from tuppence.providers.client import WIRES, HttpProvider
from tuppence.providers.failures import status_failure, stream_failure
from tuppence.providers.slow.base import Remote, Requests, Row, delete, encoded, listed

ENDED = ("completed", "failed", "expired", "cancelled")
NOT_RUN = ("batch_cancelled", "batch_expired")
NAME = "tuppence_wave"
RESULT_FILES = ("output_file_id", "error_file_id")
CLOCK_SLACK_S = 3600


class OpenAIBatch:
    most_calls, is_findable, finds_by_name = 50_000, True, True

    def __init__(self, provider: HttpProvider, model: Model, wave_id: str) -> None:
        assert model.endpoint is not None
        self._provider, self._model, self._wave_id = provider, model, wave_id
        self._url, self._file_name = f"/v1{WIRES[model.endpoint.api].path}", f"tuppence-{wave_id}.jsonl"

    async def prepare(self, requests: Requests) -> str:
        """The mark is the uploaded file's id, and its time by the provider's own clock."""
        lines = (
            {"custom_id": name, "method": "POST", "url": self._url, "body": _untiered(body)}
            for name, body in requests
        )
        content = b"".join(encoded(line) + b"\n" for line in lines)
        file = await self._provider.upload(self._file_name, content, "batch")
        return f"{file['id']} {file.get('created_at') or 0}"

    async def create(self, mark: str, requests: Requests) -> Remote:
        body = {
            "input_file_id": mark.split()[0],
            "endpoint": self._url,
            "completion_window": "24h",
            "metadata": {NAME: self._wave_id},
        }
        return _remote(await self._provider.ask("POST", "/batches", encoded(body)))

    async def find(self, mark: str, size: int) -> list[Remote]:
        file_id, uploaded_at = mark.split()
        since = float(uploaded_at) - CLOCK_SLACK_S
        return [
            _remote(batch)
            for batch in await listed(
                self._provider, "/batches", "after", lambda it: it["created_at"] < since
            )
            if batch.get("input_file_id") == file_id
            or (batch.get("metadata") or {}).get(NAME) == self._wave_id
        ]

    async def get(self, remote_id: str) -> Remote:
        return _remote(await self._provider.ask("GET", f"/batches/{quote(remote_id, safe='')}"))

    async def cancel(self, remote: Remote) -> None:
        await self._provider.ask("POST", f"/batches/{quote(remote.id, safe='')}/cancel")

    async def rows(self, remote: Remote, ids: Sequence[str]) -> AsyncGenerator[Row, None]:
        for file_id in filter(None, map(remote.data.get, RESULT_FILES)):
            async with aclosing(self._provider.lines(f"/files/{quote(file_id, safe='')}/content")) as lines:
                async for line in lines:
                    yield self._row(line)

    async def clear(self, mark: str | None, remote_id: str | None) -> None:
        if mark is None:  # An upload may have ended unseen.
            files = await listed(self._provider, "/files", "after", purpose="batch")
            file_ids = [file["id"] for file in files if file["filename"] == self._file_name]
        else:
            batch = (await self.get(remote_id)).data if remote_id else {}
            file_ids = [mark.split()[0], *filter(None, map(batch.get, RESULT_FILES))]
        for file_id in file_ids:
            await delete(self._provider, f"/files/{quote(file_id, safe='')}")

    def _row(self, line: Json) -> Row:
        name, response, error = line["custom_id"], line.get("response"), line.get("error") or {}
        if response and response["status_code"] == 200:
            return Row(name, response["body"])
        if error.get("code") in NOT_RUN:
            return Row(name)
        if response:
            failure = status_failure(response["status_code"], response.get("body"), {}, self._model.traits)
        else:
            failure = stream_failure(error, None, self._model.traits)
        return Row(name, failure=replace(failure, maybe_billed=False))


def _untiered(body: Json) -> Json:
    """A batch is a tier of its own."""
    return {name: value for name, value in body.items() if name != "service_tier"}


def _remote(batch: Json) -> Remote:
    status, counts = batch["status"], batch.get("request_counts") or {}
    has_results = any(map(batch.get, RESULT_FILES)) or counts.get("completed")
    errors = (batch.get("errors") or {}).get("data") or [{}]
    refusal = errors[0].get("message") or errors[0].get("code") or "the batch failed"
    return Remote(
        batch["id"],
        has_ended=status in ENDED,
        is_cancelling=status == "cancelling",
        succeeded=counts.get("completed") or (None if status == "completed" else 0),
        refusal=refusal if status == "failed" and not has_results else None,
        data=batch,
    )
