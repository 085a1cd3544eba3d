"""OpenAI's Batch with its files, and its responses in the background."""

import json
from collections.abc import Mapping

from aiohttp import web

from .jobs import DAY_S, Job, Jobs
from .prompt import Json, RejectedError, optional, required
from .wire import Wire, new_id

PREFIX = "batch_"
WINDOW_FACTORS = {"soonest": "1", "2h": "0.7", "8h": "0.6"}


class OpenAIBatches:
    def __init__(self, jobs: Jobs, wires: Mapping[str, Wire]) -> None:
        """`wires` are by path."""
        self._jobs, self._wires, self._responses = jobs, wires, wires["/v1/responses"]
        self.background = jobs.handler("background", self._responses, self._background)

    def routes(self) -> list[web.RouteDef]:
        table = (
            ("POST", "/files", "upload", self._upload),
            ("GET", "/files", "list", self._list_files),
            ("GET", "/files/{id}/content", "results", self._content),
            ("DELETE", "/files/{id}", "delete", self._delete_file),
            ("POST", "/batches", "create", self._create),
            ("GET", "/batches", "list", self._list),
            ("GET", "/batches/{id}", "get", self._get),
            ("POST", "/batches/{id}/cancel", "cancel", self._cancel),
            ("GET", "/responses/{id}", "get", self._get_response),
            ("POST", "/responses/{id}/cancel", "cancel", self._cancel_response),
            ("DELETE", "/responses/{id}", "delete", self._delete_response),
        )
        return [
            web.route(method, f"/v1{path}", self._jobs.handler(operation, self._responses, handle))
            for method, path, operation, handle in table
        ]

    async def _upload(self, http: web.Request) -> web.Response:
        form = await http.post()
        file = form.get("file")
        if not isinstance(file, web.FileField) or form.get("purpose") != "batch":
            raise RejectedError("a file is required, with the purpose `batch`")
        with file.file:
            return web.json_response(
                _without_text(self._store(file.filename, "batch", file.file.read().decode()))
            )

    async def _list_files(self, http: web.Request) -> web.Response:
        purpose = http.query.get("purpose")
        files = [
            _without_text(file) for file in self._jobs.files.values() if purpose in (None, file["purpose"])
        ]
        return self._page(files, http)

    async def _content(self, http: web.Request) -> web.Response:
        return web.Response(body=self._file(http.match_info["id"])["text"].encode())

    async def _delete_file(self, http: web.Request) -> web.Response:
        del self._jobs.files[file_id := self._file(http.match_info["id"])["id"]]
        return web.json_response({"id": file_id, "object": "file", "deleted": True})

    async def _create(self, http: web.Request) -> web.Response:
        body = await http.json()
        wire = self._wires.get(required(body, "endpoint", str))
        if wire is None or body.get("completion_window") != "24h":
            raise RejectedError("endpoint must be one that generates, and completion_window 24h")
        text = self._file(required(body, "input_file_id", str))["text"]
        lines = [json.loads(line) for line in text.split("\n") if line]
        requests = {required(line, "custom_id", str): required(line, "body", dict) for line in lines}
        job = Job(new_id(PREFIX), "batch", wire, requests, self._jobs.now(), body)
        is_even = {(line.get("method"), line.get("url")) for line in lines} == {("POST", wire.path)}
        if (
            is_even
            and len(requests) == len(lines)
            and len({each.get("model") for each in requests.values()}) == 1
        ):
            return web.json_response(self._view(self._jobs.start(job, "0.5", http.headers)))
        raise RejectedError("each line needs its own custom_id, and the batch's one endpoint and model")

    async def _list(self, http: web.Request) -> web.Response:
        return self._page([self._view(job) for job in self._jobs.jobs if job.id.startswith(PREFIX)], http)

    async def _get(self, http: web.Request) -> web.Response:
        return web.json_response(self._view(self._jobs.find(http.match_info["id"])))

    async def _cancel(self, http: web.Request) -> web.Response:
        return web.json_response(self._view(self._jobs.cancel(http.match_info["id"])))

    async def _background(self, http: web.Request) -> web.Response:
        body = await http.json()
        window = (optional(body, "background_options", dict) or {}).get("completion_window", "soonest")
        if (
            window not in WINDOW_FACTORS
            or body.get("stream")
            or body.get("service_tier", "default") != "default"
        ):
            raise RejectedError("a completion window is 2h or 8h, unstreamed, and at the standard tier")
        job = Job(new_id("resp_"), f"background_{window}", self._responses, {"": body}, self._jobs.now())
        return web.json_response(_response(self._jobs.start(job, WINDOW_FACTORS[window], http.headers)))

    async def _get_response(self, http: web.Request) -> web.Response:
        if (job := self._jobs.find(http.match_info["id"])).data.get("deleted"):
            raise RejectedError(f"{job.id} does not exist", 404)
        return web.json_response(_response(job))

    async def _cancel_response(self, http: web.Request) -> web.Response:
        return web.json_response(_response(self._jobs.cancel(http.match_info["id"])))

    async def _delete_response(self, http: web.Request) -> web.Response:
        (job := self._jobs.find(http.match_info["id"])).data["deleted"] = True
        return web.json_response({"id": job.id, "object": "response", "deleted": True})

    def _page(self, items: list[Json], http: web.Request) -> web.Response:
        page = self._jobs.page(items, http.query.get("after"), http.query.get("limit"))
        return web.json_response({"object": "list", **page})

    def _store(self, name: str, purpose: str, text: str) -> Json:
        file = {
            "id": new_id("file-"),
            "object": "file",
            "filename": name,
            "purpose": purpose,
            "status": "processed",
        }
        self._jobs.files[file["id"]] = stored = {**file, "created_at": int(self._jobs.now()), "text": text}
        return stored

    def _file(self, file_id: str) -> Json:
        if file_id not in self._jobs.files:
            raise RejectedError(f"{file_id} does not exist", 404)
        return self._jobs.files[file_id]

    def _view(self, job: Job) -> Json:
        is_cancelled, total = job.cancelled_at is not None, len(job.requests)
        status, counts = "cancelling" if is_cancelled else "in_progress", {"completed": 0, "failed": 0}
        if job.ended_at is not None:
            status = "cancelled" if is_cancelled else "completed" if len(job.results) == total else "expired"
            counts = {"completed": job.succeeded, "failed": total - job.succeeded}
            self._write_results(job)
        times = {"created_at": int(job.created_at), "expires_at": int(job.created_at + DAY_S)}
        counts["total"] = total
        return {
            "id": job.id,
            "object": "batch",
            "status": status,
            "request_counts": counts,
            **times,
            **job.data,
        }

    def _write_results(self, job: Job) -> None:
        for field, is_good in (("output_file_id", True), ("error_file_id", False)):
            if field not in job.data:
                names = (name for name in job.shuffled if (job.results.get(name, (0,))[0] == 200) == is_good)
                text = "".join(json.dumps(_line(job, name), ensure_ascii=False) + "\n" for name in names)
                job.data[field] = self._store(f"{job.id}.jsonl", "batch_output", text)["id"] if text else None


def _line(job: Job, name: str) -> Json:
    line: Json = {"id": new_id("batch_req_"), "custom_id": name, "response": None, "error": None}
    if name not in job.results:
        code = "batch_expired" if job.cancelled_at is None else "batch_cancelled"
        return line | {"error": {"code": code, "message": "The request was not run."}}
    status, body = job.results[name]
    return line | {"response": {"status_code": status, "request_id": new_id("req_"), "body": body}}


def _response(job: Job) -> Json:
    own = {"id": job.id, "object": "response", "created_at": int(job.created_at), "background": True}
    if job.ended_at is None or not job.results:
        return own | {
            "status": "queued" if job.ended_at is None else "cancelled",
            "output": [],
            "usage": None,
        }
    status, body = job.results[""]
    return (body if status == 200 else {"status": "failed", "output": [], "usage": None, **body}) | own


def _without_text(file: Json) -> Json:
    return {"bytes": len(file["text"].encode())} | {name: file[name] for name in file.keys() - {"text"}}
