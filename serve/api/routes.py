"""The routes for tasks, budget, overrides and the service. They read the database, and write through actors."""

import asyncio
import secrets
from typing import Annotated

from fastapi import APIRouter, Header, Query
from fastapi.responses import StreamingResponse

from tuppence.core.errors import InvalidRequest, Unavailable, suggest
from tuppence.core.money import to_nanousd
from tuppence.core.origins import ORIGIN_FILTER
from tuppence.core.requests import (
    AnswerRequest,
    ApprovalRequest,
    BatchId,
    BatchRequest,
    OverrideRequest,
    RestartRequest,
    ResumeRequest,
    TaskRequest,
)
from tuppence.core.views import ACTIVE, Activity, Batch, Budget, Conditions, Status, Task, TaskPage
from tuppence.ledger.batches import LimitBatch
from tuppence.serve.api.admission import admitted_and_read
from tuppence.serve.api.backend import Caller, Service
from tuppence.serve.api.events import EventResponse
from tuppence.serve.api.permissions import check_resume
from tuppence.store.reader import Reader

MAX_WAIT_S = 3600
CANCEL_WAIT_S = 5
HEALTH_WAIT_S = 3
Wait = Annotated[float, Query(ge=0, le=MAX_WAIT_S)]


health = APIRouter()
v1 = APIRouter()


@health.get("/healthz")
async def check_health(service: Service) -> dict[str, str]:
    """200 while tasks are accepted and can advance, and otherwise 503 with the cause."""
    if silent := await service.silent_actors(HEALTH_WAIT_S):
        raise Unavailable(f"no answer from {', '.join(silent)}")
    try:
        async with asyncio.timeout(HEALTH_WAIT_S):
            await service.supervisor.check_open()
            await service.ledger.check_writable()
    except TimeoutError:
        raise Unavailable("the service is not ready") from None
    return {"status": "ok"}


@v1.post("/tasks", status_code=202)
async def submit_task(
    service: Service,
    key: Caller,
    request: TaskRequest,
    idempotency_key: Annotated[str | None, Header(min_length=1, max_length=255)] = None,
    wait: Wait = 0,
) -> Task:
    """Store a task and queue it. With an `Idempotency-Key` that is known, return the task that it made."""
    task_id = await service.supervisor.submit(
        _new_id(), await admitted_and_read(request, key, service), idempotency_key, key
    )
    return await get_task(service, task_id, wait)


@v1.get("/tasks")
async def list_tasks(
    service: Service,
    key: Caller,
    limit: Annotated[int, Query(ge=1, le=1000)] = 50,
    cursor: str | None = None,
    status: Status | None = None,
    thread: str | None = None,
    search: Annotated[str | None, Query(max_length=200)] = None,
    origin: Annotated[str | None, Query(pattern=ORIGIN_FILTER)] = None,
) -> TaskPage:
    """A page of tasks, newest first. Pass its `next` as `cursor` for the one after."""
    owner = key.id if key else None
    return await service.read(
        lambda db: Reader(db).tasks(limit, cursor, status, thread, owner, search, origin)
    )


@v1.get("/tasks/{task_id}")
async def get_task(service: Service, task_id: str, wait: Wait = 0) -> Task:
    """One task, after waiting up to `wait` seconds while it is queued or running."""
    if wait and service.reader.place(task_id)[0] in ACTIVE:
        await service.ledger.wait_while_active(task_id, wait)
    return service.reader.task(task_id)


@v1.get(
    "/tasks/{task_id}/events",
    responses={200: {"content": {"text/event-stream": {}}}},
    response_class=StreamingResponse,
)
async def follow_task(
    service: Service,
    task_id: str,
    live: bool = False,
    last_event_id: Annotated[int, Header(ge=0, lt=2**62)] = 0,
) -> StreamingResponse:
    """The journal, until the task rests. `live` adds `delta` and `loading` events, which have no id."""
    service.reader.place(task_id)
    return EventResponse(service.events, task_id, last_event_id, live)


@v1.post("/tasks/{task_id}/cancel")
async def cancel_task(service: Service, task_id: str) -> Task:
    """Stop a task. A write that has begun is allowed to end first."""
    await service.supervisor.cancel(task_id)
    return await get_task(service, task_id, CANCEL_WAIT_S)


@v1.post("/tasks/{task_id}/resume")
async def resume_task(
    service: Service, key: Caller, task_id: str, request: ResumeRequest | None = None
) -> Task:
    """Go on with a task from where it stopped."""
    if key:
        check_resume(request or ResumeRequest(), service.reader.task(task_id))
    await service.supervisor.resume(task_id, request or ResumeRequest(), _new_id())
    return service.reader.task(task_id)


@v1.post("/tasks/{task_id}/approve")
async def approve_call(service: Service, task_id: str, request: ApprovalRequest | None = None) -> Task:
    """Let the call in the task's `question` run, once, with exactly those arguments."""
    await service.supervisor.answer(task_id, True, request or ApprovalRequest(), _new_id())
    return service.reader.task(task_id)


@v1.post("/tasks/{task_id}/deny")
async def deny_call(service: Service, task_id: str, request: ApprovalRequest | None = None) -> Task:
    """Refuse the call in the task's `question`. The agent is told, and goes on."""
    await service.supervisor.answer(task_id, False, request or ApprovalRequest(), _new_id())
    return service.reader.task(task_id)


@v1.post("/tasks/{task_id}/answer")
async def answer_question(service: Service, task_id: str, request: AnswerRequest) -> Task:
    """Answer the task's `question`, of type `ask`. For a subagent, returns the task above it that goes on."""
    return service.reader.task(await service.supervisor.respond(task_id, request, _new_id()))


@v1.post("/batches")
async def limit_batch(service: Service, request: BatchRequest) -> Batch:
    """Set the limit that a batch's tasks share, and say what they have spent."""
    budget = None if request.budget_usd is None else to_nanousd(request.budget_usd)
    return (await service.ledger.change(LimitBatch(request.id, budget)))[0]


@v1.post("/batches/{batch_id}/cancel")
async def cancel_batch(service: Service, batch_id: BatchId) -> Batch:
    """Cancel a batch's unfinished tasks, and with them its waves at the providers."""
    await service.supervisor.cancel_batch(batch_id)
    return (await service.ledger.change(LimitBatch(batch_id, None)))[0]


@v1.get("/budget")
async def get_budget(service: Service, key: Caller) -> Budget:
    """Today's money and the month's. `spent_usd` includes `presumed_usd`. A key gets its own."""
    return service.reader.budget(service.settings.config.budget.caps, key)


@v1.get("/overrides")
async def get_conditions(service: Service) -> Conditions:
    """The operator's overrides, the open breakers and the degraded profiles."""
    return service.reader.conditions()


@v1.post("/overrides")
async def change_overrides(service: Service, request: OverrideRequest) -> Conditions:
    """Running tasks obey by their next step, and the change outlasts a restart."""
    if request.disable_tools:
        known = await service.loop.tool_names()
        if wrong := next((name for name in request.disable_tools if name not in known), None):
            raise InvalidRequest(f"disable_tools: there is no tool {wrong!r}; {suggest(wrong, known)}")
    if request.reset:
        await service.breakers.reset()
        await service.semaphore.reset()
    await service.ledger.override(request)
    return service.reader.conditions()


@v1.get("/service")
async def get_activity(service: Service) -> Activity:
    """How many tasks are in hand."""
    return await service.supervisor.activity()


@v1.post("/service/restart", status_code=202)
async def restart_service(service: Service, request: RestartRequest) -> Activity:
    """Start afresh with the config and keys that these variables name. 409 while any task is running."""
    await service.supervisor.request_restart(request)
    return await get_activity(service)


def _new_id() -> str:
    return secrets.token_hex(6)
