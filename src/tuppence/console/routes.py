"""The console's pages, and the routes that only it needs."""

import asyncio
import time
from importlib.resources import files
from pathlib import PurePath
from typing import Annotated

from fastapi import APIRouter, Header, Query, Response
from fastapi.responses import RedirectResponse

from tuppence.console.attention import CURSOR, attention
from tuppence.console.details import BeginThread, details
from tuppence.console.overview import overview
from tuppence.console.sessions import issue, revoke
from tuppence.console.timeline import timeline
from tuppence.console.views import Attention, Details, Overview, ServiceHealth, SignIn, Timeline
from tuppence.core.errors import NotFound, Unauthorized
from tuppence.serve.api.backend import Service
from tuppence.service.record import Record

MAX_DAYS = 366
MAX_DEFERRED = 50
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
PAGE_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}

pages = APIRouter(include_in_schema=False)
v1 = APIRouter()


@pages.get("/")
@pages.get("/console")
async def go_to_console() -> Response:
    return RedirectResponse("/console/")


@pages.get("/console/{name:path}")
def get_asset(name: str) -> Response:
    assets = {asset.name: asset for asset in (files("tuppence.serve") / "console").iterdir()}
    if (asset := assets.get(name or "index.html")) is None:
        raise NotFound("the console has no such file")
    return Response(asset.read_bytes(), headers=PAGE_HEADERS, media_type=TYPES[PurePath(asset.name).suffix])


@v1.post("/console/tickets")
async def make_ticket(service: Service) -> SignIn:
    """Good for one sign-in within five minutes."""
    return SignIn(secret=issue("ticket", service.settings.secrets["TUPPENCE_TOKEN"]))


@v1.post("/console/sessions")
async def sign_in(service: Service, ticket: SignIn) -> SignIn:
    """Exchange a ticket for a session of 30 days. This needs no token."""
    token = service.settings.secrets["TUPPENCE_TOKEN"]
    # A ticket is part of a URL, where others may see it, so it works only once.
    if not await revoke(ticket.secret, "ticket", token, service.ledger):
        raise Unauthorized("this link has been used, or has expired; run `tuppence console` for another")
    return SignIn(secret=issue("session", token))


@v1.delete("/console/sessions")
async def sign_out(service: Service, authorization: Annotated[str, Header()] = "") -> dict[str, bool]:
    """End the session that is sent as the bearer token."""
    session, token = authorization.partition(" ")[2].strip(), service.settings.secrets["TUPPENCE_TOKEN"]
    if not await revoke(session, "session", token, service.ledger):
        raise Unauthorized("send the session that is to end as `Authorization: Bearer …`")
    return {"signed_out": True}


@v1.get("/overview")
async def get_overview(service: Service, days: Annotated[int, Query(ge=1, le=MAX_DAYS)] = 1) -> Overview:
    """The budget, today's pace, and where the money of the last `days` went."""
    return await service.read(lambda db: overview(db, service.settings, days, time.time()))


@v1.get("/attention")
async def get_attention(
    service: Service,
    limit: Annotated[int, Query(ge=0, le=1000)] = 50,
    cursor: Annotated[str | None, Query(pattern=CURSOR)] = None,
) -> Attention:
    """A page of the tasks that need a person, with all else that does. A `limit` of 0 only counts them."""
    return await service.read(lambda db: attention(db, limit, cursor))


@v1.get("/tasks/{task_id}/details")
async def get_details(service: Service, task_id: str) -> Details:
    """A task's prompt, rating and thread, and its answer's Markdown as a tree."""
    return await service.read(lambda db: details(db, task_id))


@v1.post("/tasks/{task_id}/thread")
async def begin_thread(service: Service, task_id: str) -> dict[str, str]:
    """The name of a task's thread, for its next turn. A task that is in none becomes the first turn of one."""
    return {"thread": (await service.ledger.change(BeginThread(task_id)))[0]}


@v1.get("/tasks/{task_id}/timeline")
async def get_timeline(
    service: Service, task_id: str, after: Annotated[int, Query(ge=0, lt=2**62)] = 0
) -> Timeline:
    """The next entries of a task's journal, in plain words."""
    return await service.read(lambda db: timeline(db, task_id, after))


@v1.get("/health")
async def get_health(service: Service) -> ServiceHealth:
    """Overrides, breakers, deferred tasks and local replicas."""
    settings, record = service.settings, Record.read(service.settings.home)
    return ServiceHealth(
        conditions=service.reader.conditions(),
        activity=await service.supervisor.activity(),
        deferred=service.reader.tasks(MAX_DEFERRED, status="deferred").tasks,
        replicas=await asyncio.to_thread(service.replicas),
        tiers={str(tier): names for tier, names in settings.tiers.items()},
        profiles=sorted(settings.config.profiles),
        dashboard_url=record.dashboard_url if record else None,
        config_problem=record.config_problem if record else None,
    )
