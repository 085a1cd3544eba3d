"""The routes of hooks. A delivery carries no token, so nothing is stored or counted until its signature is checked."""

import asyncio
import re
import secrets
import time
from datetime import UTC, datetime

from fastapi import APIRouter, Request
from starlette.requests import ClientDisconnect

from tuppence.core.errors import InvalidRequest, TooLarge, TuppenceError, Unauthorized
from tuppence.core.origins import Origin
from tuppence.core.requests import Attachment, TaskRequest
from tuppence.core.text import redact
from tuppence.serve.api.admission import admitted
from tuppence.serve.api.backend import Backend, Service
from tuppence.webhooks.config import HookConfig
from tuppence.webhooks.signatures import HEADERS, check_signature, content_id
from tuppence.webhooks.store import changed_limits, list_hooks, task_for
from tuppence.webhooks.views import Accepted, Hooks, Refusal

READ_S = 30

v1 = APIRouter()


@v1.get("/hooks")
async def get_hooks(service: Service) -> Hooks:
    """Each hook, with its latest deliveries and what it has spent."""
    config, refusals = service.settings.config, dict(service.hook_refusals)
    return await service.read(lambda db: list_hooks(db, config, time.time(), refusals))


@v1.post("/hooks/{name}", status_code=202, openapi_extra={"security": [{}]})
async def deliver(service: Service, name: str, request: Request) -> Accepted:
    """Start a task with the body as its attachment. It takes a signature, and no token."""
    if (hook := service.settings.config.hooks.get(name)) is None:
        raise Unauthorized("there is no such hook, so no signature is right")
    try:
        return await _start_task(service, name, hook, await _signed_body(service, hook, request))
    except TuppenceError as error:
        service.hook_refusals[name] = Refusal(at=datetime.now(UTC), reason=str(error))
        raise


async def apply_limits(service: Backend) -> None:
    if changes := changed_limits(service.db, service.settings.config):
        await service.ledger.change(*changes)


async def _signed_body(service: Backend, hook: HookConfig, request: Request) -> bytes:
    too_large = TooLarge(f"the payload is over this hook's limit of {hook.max_bytes:,} bytes")
    if int(request.headers.get("content-length", 0)) > hook.max_bytes:
        raise too_large
    if not (signature := request.headers.get(HEADERS[hook.signature])):
        raise Unauthorized(f"this hook needs a signature in {HEADERS[hook.signature]}")
    body = bytearray()
    try:
        async with asyncio.timeout(READ_S):
            async for chunk in request.stream():
                body += chunk
                if len(body) > hook.max_bytes:
                    raise too_large
    except (TimeoutError, ClientDisconnect):
        raise InvalidRequest(f"the whole payload did not arrive within {READ_S} s") from None
    secret = service.settings.secrets[hook.secret_env]
    check_signature(hook.signature, signature, bytes(body), secret, time.time())
    return bytes(body)


async def _start_task(service: Backend, name: str, hook: HookConfig, body: bytes) -> Accepted:
    origin, content = Origin("hook", name), content_id(hook.signature, body)
    # Before the rate is counted, so that replaying one delivery cannot keep others out.
    if earlier := task_for(service.db, origin, content):
        return Accepted(id=earlier, duplicate=True)
    service.rates.count(f"hook:{name}", hook.requests_per_minute, "this hook")
    text = redact(body.decode(errors="replace"), service.settings.secrets.values())
    is_json = text.lstrip("\N{BYTE ORDER MARK} \t\r\n").startswith(("{", "["))
    # It must not close the tag that marks it as data. In JSON the escaped form means the same.
    text = re.sub(r"(?i)</(?=file)", r"<\\/", text)
    payload = Attachment(
        name="payload.json" if is_json else "payload.txt",
        content=text.replace("\0", "\N{REPLACEMENT CHARACTER}"),
    )
    request = TaskRequest(
        prompt=hook.prompt,
        profile=hook.profile,
        files=(payload,),
        workspace=str(hook.workspace.absolute()) if hook.workspace else None,
        notify=hook.notify,
        wait_for_budget=True,
    )
    await apply_limits(service)
    task_id = secrets.token_hex(6)
    stored = await service.supervisor.submit(task_id, admitted(request, None, service), content, None, origin)
    return Accepted(id=stored, duplicate=stored != task_id)
