"""Anthropic's Message Batches."""

import json
import re
from collections import Counter
from datetime import UTC, datetime

from aiohttp import web

from .jobs import DAY_S, Job, Jobs
from .prompt import Json, RejectedError, objects, required
from .wire import Wire, new_id

PATH = "/v1/messages/batches"
PREFIX = "msgbatch_"


class AnthropicBatches:
    def __init__(self, jobs: Jobs, wire: Wire) -> None:
        self._jobs = jobs
        self._wire = wire

    def routes(self) -> list[web.RouteDef]:
        table = (
            ("POST", "", "create", self._create),
            ("GET", "", "list", self._list),
            ("GET", "/{id}", "get", self._get),
            ("POST", "/{id}/cancel", "cancel", self._cancel),
            ("GET", "/{id}/results", "results", self._results),
        )
        return [
            web.route(method, PATH + path, self._jobs.handler(operation, self._wire, handle))
            for method, path, operation, handle in table
        ]

    async def _create(self, http: web.Request) -> web.Response:
        given = objects(await http.json(), "requests")
        requests = {required(each, "custom_id", str): required(each, "params", dict) for each in given}
        if not 0 < len(requests) == len(given) or not all(re.fullmatch(r"[\w-]{1,64}", n) for n in requests):
            raise RejectedError("requests: each needs its own custom_id, of at most 64 plain characters")
        job = Job(new_id(PREFIX), "batch", self._wire, requests, self._jobs.now())
        return web.json_response(_view(self._jobs.start(job, "0.5", http.headers), http))

    async def _list(self, http: web.Request) -> web.Response:
        views = [_view(job, http) for job in self._jobs.jobs if job.id.startswith(PREFIX)]
        return web.json_response(self._jobs.page(views, http.query.get("after_id"), http.query.get("limit")))

    async def _get(self, http: web.Request) -> web.Response:
        return web.json_response(_view(self._jobs.find(http.match_info["id"]), http))

    async def _cancel(self, http: web.Request) -> web.Response:
        return web.json_response(_view(self._jobs.cancel(http.match_info["id"]), http))

    async def _results(self, http: web.Request) -> web.Response:
        if (job := self._jobs.find(http.match_info["id"])).ended_at is None:
            raise RejectedError("the batch has not ended")
        lines = ({"custom_id": name, "result": _result(job, name)} for name in job.shuffled)
        text = "".join(json.dumps(line, ensure_ascii=False) + "\n" for line in lines)
        return web.Response(body=text.encode(), content_type="application/x-jsonl")


def _result(job: Job, name: str) -> Json:
    if name not in job.results:
        return {"type": "expired" if job.cancelled_at is None else "canceled"}
    status, body = job.results[name]
    if status != 200:
        return {"type": "errored", "error": body}
    return {"type": "succeeded", "message": body | {"usage": body["usage"] | {"service_tier": "batch"}}}


def _view(job: Job, http: web.Request) -> Json:
    has_ended = job.ended_at is not None
    counts = Counter(_result(job, name)["type"] if has_ended else "processing" for name in job.requests)
    states = ("processing", "succeeded", "errored", "canceled", "expired")
    return {
        "id": job.id,
        "type": "message_batch",
        "processing_status": "ended" if has_ended else "canceling" if job.cancelled_at else "in_progress",
        "request_counts": {state: counts[state] for state in states},
        "created_at": _time(job.created_at),
        "expires_at": _time(job.created_at + DAY_S),
        "ended_at": _time(job.ended_at),
        "cancel_initiated_at": _time(job.cancelled_at),
        "archived_at": None,
        "results_url": f"{http.url.origin()}{PATH}/{job.id}/results" if has_ended else None,
    }


def _time(at: float | None) -> str | None:
    return None if at is None else datetime.fromtimestamp(at, UTC).isoformat().replace("+00:00", "Z")
