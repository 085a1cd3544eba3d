"""Each call of the HTTP API as an `Operation`, shared by the blocking client and the async one."""

import json
import secrets
from base64 import b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from decimal import Decimal
from os import PathLike
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypedDict, TypeVar
from urllib.parse import quote

import httpx2
from pydantic import BaseModel, ValidationError

from tuppence.core.encodings import read_text
from tuppence.core.errors import (
    InvalidRequest,
    TooLarge,
    TuppenceError,
    Unavailable,
    describe_invalid,
    error_of_type,
)
from tuppence.core.paths import typed_path
from tuppence.core.requests import (
    MAX_ATTACHED_BYTES,
    MAX_REQUEST_BYTES,
    MAX_UPLOAD_BYTES,
    AnswerRequest,
    ApprovalRequest,
    BatchRequest,
    OverrideRequest,
    RestartRequest,
    ResumeRequest,
    TaskRequest,
)
from tuppence.core.text import as_typed
from tuppence.core.views import (
    Activity,
    Batch,
    Budget,
    Conditions,
    Event,
    PlaceList,
    PlaceTest,
    Task,
    TaskPage,
)
from tuppence.features.routing.views import FeedbackRequest
from tuppence.quotes.views import Quote
from tuppence.tools.documents.kinds import kind_of

V = TypeVar("V", bound=BaseModel)
Usd: TypeAlias = Decimal | str | float

REPLY_TIMEOUT_S = 90


class TaskOptions(TypedDict, total=False):
    profile: str | None
    kind: str | None
    tier: str | None
    effort: str | None
    budget_usd: Usd | None
    max_steps: int | None
    workspace: str | PathLike[str] | None
    files: Sequence[str | PathLike[str] | Mapping[str, str]]
    """Paths on this machine, or `{"name": …, "content": …}` with `content_base64` for one that is not text."""
    goals: Sequence[Mapping[str, str]]
    """Each `{"text": …}`, with the `tool` that must succeed and a `pattern` that its result must match."""
    parse_goals: bool
    confirm_goals: bool
    checks: Sequence[object]
    """Each a mapping, a short form such as `"max_chars=280"`, or the name of a configured check."""
    verify: str | None
    """A shell command that must succeed in the workspace."""
    output_schema: Mapping[str, Any] | None
    preset: str | None
    thread: str | None
    batch: str | None
    notify: str | Sequence[str] | None
    """Places in the config, to which the result and any question are sent."""
    wait_for_budget: bool
    deadline_s: float | None
    """Seconds within which the answer is needed, which lets the task take a slower, cheaper route."""
    idempotency_key: str | None


class ResumeOptions(TypedDict, total=False):
    budget_usd: Usd | None
    max_steps: int | None
    message: str | None
    happened: bool | None
    question_id: str | None


class OverrideOptions(TypedDict, total=False):
    paused: bool | None
    tier: str | None
    disable_tools: Sequence[str]
    enable_tools: Sequence[str]
    retries_to_human: bool | None
    reset: bool


@dataclass(frozen=True, slots=True)
class Operation(Generic[V]):
    method: str
    path: str
    result: type[V]
    body: bytes | None = None
    params: Mapping[str, Any] = field(default_factory=dict)
    headers: Mapping[str, str] = field(default_factory=dict)
    repeatable: bool = True
    timeout_s: float = REPLY_TIMEOUT_S

    def request(self, url: str, token: str) -> httpx2.Request:
        timeout = httpx2.Timeout(self.timeout_s + self.params.get("wait", 0), connect=5)
        return httpx2.Request(
            self.method,
            url + self.path,
            content=self.body,
            params={name: value for name, value in self.params.items() if value is not None},
            headers={"Authorization": f"Bearer {token}", "Content-Type": "application/json", **self.headers},
            extensions={"timeout": timeout.as_dict()},
        )

    def parse(self, response: httpx2.Response) -> V:
        if response.is_error:
            raise error_in(response)
        return self.result.model_validate_json(response.content)


def error_in(response: httpx2.Response) -> TuppenceError:
    try:
        error = response.json()["error"]
        return error_of_type(error["type"], error["message"])
    except (ValueError, LookupError, TypeError):
        # Serve's proxy answers in plain text while the API's replica restarts.
        return Unavailable(f"the service answered with HTTP {response.status_code}")


def event_of(sse: httpx2.ServerSentEvent) -> Event:
    # A stream's last id carries over to the live events, which have none.
    live = sse.event in ("delta", "loading")
    return Event(seq=None if live else int(sse.id), type=sse.event, data=json.loads(sse.data))


def submit(prompt: str, options: TaskOptions) -> Operation[Task]:
    fields: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
    key = fields.pop("idempotency_key", None) or secrets.token_hex(16)
    if "workspace" in fields:
        fields["workspace"] = str(typed_path(fields["workspace"]).resolve())
    fields["files"] = [
        file if isinstance(file, Mapping) else attachment(as_typed(Path(file).name), read_bytes(Path(file)))
        for file in fields.get("files", ())
    ]
    return Operation(
        "POST", "/v1/tasks", Task, body_of(TaskRequest, prompt=prompt, **fields), {}, {"Idempotency-Key": key}
    )


def within(submission: Operation[Task], deadline_s: float) -> Operation[Task]:
    """Add a deadline to a submission that has none, without reading its attachments again."""
    assert submission.body is not None
    return replace(submission, body=b'{"deadline_s":%r,%b' % (deadline_s, submission.body[1:]))


def waiting(submission: Operation[Task], wait_s: float) -> Operation[Task]:
    return replace(submission, params={"wait": wait_s})


def get(task_id: str, wait_s: float = 0) -> Operation[Task]:
    return Operation("GET", _task_path(task_id), Task, params={"wait": wait_s})


def events(task_id: str, after_seq: int, live: bool) -> Operation[Event]:
    return Operation(
        "GET", f"{_task_path(task_id)}/events", Event, None, {"live": live}, {"Last-Event-ID": str(after_seq)}
    )


def tasks(
    limit: int, cursor: str | None, status: str | None, origin: str | None = None, search: str | None = None
) -> Operation[TaskPage]:
    return Operation(
        "GET",
        "/v1/tasks",
        TaskPage,
        params={"limit": limit, "cursor": cursor, "status": status, "origin": origin, "search": search},
    )


def cancel(task_id: str) -> Operation[Task]:
    return Operation("POST", f"{_task_path(task_id)}/cancel", Task)


def cancel_batch(batch_id: str) -> Operation[Batch]:
    body_of(BatchRequest, id=batch_id)
    return Operation("POST", f"/v1/batches/{batch_id}/cancel", Batch)


def resume(task_id: str, options: ResumeOptions) -> Operation[Task]:
    return Operation(
        "POST", f"{_task_path(task_id)}/resume", Task, body_of(ResumeRequest, **options), repeatable=False
    )


def answer(task_id: str, verb: str, approval_id: str | None, message: str | None) -> Operation[Task]:
    body = body_of(ApprovalRequest, approval_id=approval_id, message=message)
    return Operation("POST", f"{_task_path(task_id)}/{verb}", Task, body, repeatable=False)


def respond(task_id: str, text: str, question_id: str | None) -> Operation[Task]:
    body = body_of(AnswerRequest, text=text, question_id=question_id)
    return Operation("POST", f"{_task_path(task_id)}/answer", Task, body, repeatable=False)


def feedback(task_id: str, good: bool, comment: str | None) -> Operation[Task]:
    body = body_of(FeedbackRequest, good=good, comment=comment)
    return Operation("POST", f"{_task_path(task_id)}/feedback", Task, body)


def places() -> Operation[PlaceList]:
    return Operation("GET", "/v1/places", PlaceList)


def place_test(name: str) -> Operation[PlaceTest]:
    path = f"/v1/places/{quote(name, safe='', errors='replace') or '-'}/test"
    return Operation("POST", path, PlaceTest, repeatable=False, timeout_s=2 * REPLY_TIMEOUT_S)


def budget() -> Operation[Budget]:
    return Operation("GET", "/v1/budget", Budget)


def override(options: OverrideOptions) -> Operation[Conditions]:
    if not options:
        return Operation("GET", "/v1/overrides", Conditions)
    return Operation("POST", "/v1/overrides", Conditions, body_of(OverrideRequest, **options))


def activity() -> Operation[Activity]:
    return Operation("GET", "/v1/service", Activity)


def restart(env: Mapping[str, str | None]) -> Operation[Activity]:
    return Operation(
        "POST", "/v1/service/restart", Activity, body_of(RestartRequest, env=env), repeatable=False
    )


def attachment(name: str, data: bytes) -> dict[str, str]:
    """A file as a task carries it. One of a kind that cannot be read is refused here, before it is sent."""
    if kind_of(name, data) == "text":
        return {"name": name, "content": read_text(data, name)}
    return {"name": name, "content_base64": b64encode(data).decode()}


def read_file(path: Path) -> str:
    return read_text(read_bytes(path), path)


def read_bytes(path: Path) -> bytes:
    try:
        with typed_path(path).open("rb") as file:
            data = file.read(MAX_ATTACHED_BYTES + 1)
    except OSError as error:
        raise InvalidRequest(f"cannot read {path}: {error.strerror}") from None
    if len(data) > MAX_ATTACHED_BYTES:
        raise TooLarge(f"{path} is over the limit of {MAX_ATTACHED_BYTES:,} bytes")
    return data


def _task_path(task_id: str) -> str:
    return f"/v1/tasks/{quote(task_id, safe='', errors='replace') or '-'}"


def body_of(model: type[BaseModel], **fields: Any) -> bytes:
    """A request's JSON, validated here too so that a mistake is reported before the service is started."""
    try:
        body = model(**fields).model_dump_json(exclude_unset=True).encode()
    except ValidationError as error:
        raise InvalidRequest(describe_invalid(error.errors()[0])) from None
    attached = sum(len(file.get("content_base64") or "") for file in fields.get("files", ()))
    if len(body) - attached > MAX_REQUEST_BYTES:
        raise TooLarge(f"the request is over the limit of {MAX_REQUEST_BYTES:,} bytes")
    if len(body) > MAX_UPLOAD_BYTES:
        raise TooLarge(f"the files are over the limit of {MAX_ATTACHED_BYTES:,} bytes in all")
    return body


def quote_for(submission: Operation[Task]) -> Operation[Quote]:
    return Operation("POST", "/v1/quotes", Quote, submission.body)
