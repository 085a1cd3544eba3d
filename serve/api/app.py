"""The Serve app for the HTTP API."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from functools import cache
from http import HTTPStatus
from importlib.metadata import version
from pathlib import Path
from typing import Any

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from ray import serve
from starlette.exceptions import HTTPException

from tuppence.actors.ledger import LedgerLink
from tuppence.actors.local import LocalLink
from tuppence.actors.remote import (
    BREAKERS,
    LEDGER,
    RETRY_SEMAPHORE,
    ROUTER,
    SUPERVISOR,
    TOOLBOX,
    on_this_node,
    remote,
)
from tuppence.actors.settings_socket import latest
from tuppence.actors.supervisor import Supervisor
from tuppence.agent.ports import LoopPort
from tuppence.config.settings import Settings
from tuppence.console import routes as console_routes
from tuppence.console.views import Replicas
from tuppence.core.errors import InvalidRequest, TuppenceError, describe_invalid
from tuppence.core.views import ErrorBody
from tuppence.features.lessons import routes as lesson_routes
from tuppence.features.review import routes as review_routes
from tuppence.features.routing import routes as router_routes
from tuppence.features.routing.router import RouterService
from tuppence.features.shadow import routes as shadow_routes
from tuppence.gateway.breakers import BreakersService
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.retry_semaphore import RetrySemaphoreService
from tuppence.ledger import routes as report_routes
from tuppence.ledger.conversations import in_flight
from tuppence.ledger.keys import routes as key_routes
from tuppence.ledger.service import LedgerService
from tuppence.messaging import routes as outbox_routes
from tuppence.proxy import routes as proxy_routes
from tuppence.proxy.errors import Refusal
from tuppence.proxy.host import Proxy
from tuppence.quotes import routes as quote_routes
from tuppence.serve.api import routes
from tuppence.serve.api.access import Guard, error_response
from tuppence.serve.api.backend import Backend
from tuppence.serve.api.events import EventStreams
from tuppence.store.database import open_for_reading
from tuppence.store.reader import Reader
from tuppence.supervisor.pool import loop_name
from tuppence.toolbox import routes as tool_routes
from tuppence.toolbox.service import ToolboxService

API_APP = "tuppence"
MAX_OPEN_REQUESTS = 10_000


def build_app(backend: Backend) -> FastAPI:
    # FastAPI's own documentation pages load their scripts from outside.
    app = FastAPI(
        title="Tuppence",
        version=version("tuppence"),
        docs_url=None,
        redoc_url=None,
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
        lifespan=_lifespan,
    )
    app.state.backend = backend
    app.include_router(routes.health)
    app.include_router(console_routes.pages)
    for module in (
        routes,
        proxy_routes,
        key_routes,
        tool_routes,
        quote_routes,
        router_routes,
        shadow_routes,
        review_routes,
        lesson_routes,
        report_routes,
        outbox_routes,
        console_routes,
    ):
        app.include_router(
            module.v1,
            prefix="/v1",
            # The guard has checked the token by now. This only declares it in the OpenAPI document.
            dependencies=[Depends(HTTPBearer(auto_error=False))],
            responses={"4XX": {"model": ErrorBody}, "5XX": {"model": ErrorBody}},
        )
    app.add_middleware(Guard, backend=lambda: app.state.backend)
    for error in (TuppenceError, Refusal, RequestValidationError, HTTPException, Exception):
        app.add_exception_handler(error, _handle_error)
    return app


@asynccontextmanager
async def _lifespan(app: FastAPI) -> AsyncIterator[None]:
    """Presume spent the calls that the previous replica had in flight, since nobody will settle them."""
    if in_flight(app.state.backend.db):
        await app.state.backend.ledger.presume_abandoned(time.time())
    yield


async def _handle_error(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, Refusal):
        return proxy_routes.refusal_response(error, path)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = describe_invalid(first | {"loc": first["loc"][1:]})
        if first["type"] == "json_invalid" or not first["loc"][1:]:
            message = "the body should be a JSON object, sent as Content-Type: application/json"
        error = InvalidRequest(message)
    if isinstance(error, TuppenceError):
        return error_response(path, error.status, error.type, str(error))
    if isinstance(error, HTTPException):
        types = {
            cls.status: cls.type
            for cls in TuppenceError.__subclasses__()
            if cls.status > HTTPStatus.BAD_REQUEST
        }
        type_ = types.get(error.status_code, InvalidRequest.type)
        return error_response(path, error.status_code, type_, error.detail)
    message = "an internal error, which the service has logged"
    return error_response(path, TuppenceError.status, TuppenceError.type, message)


def _local_replicas() -> list[Replicas]:
    return [
        Replicas(
            name=f"{app_name}: {name}",
            status=deployment.status.value.lower(),
            running=sum(number for state, number in deployment.replica_states.items() if state == "RUNNING"),
            message=deployment.message,
        )
        for app_name, app in sorted(serve.status().applications.items())
        if app_name.startswith(f"{API_APP}-")
        for name, deployment in app.deployments.items()
    ]


class Api:
    def __init__(self, address: Path) -> None:
        self._address, settings = address, latest(address)
        db = open_for_reading(settings.home.database)
        reader, ledger = Reader(db), remote(LedgerService, LEDGER)
        breakers = remote(BreakersService, BREAKERS)
        semaphore = remote(RetrySemaphoreService, RETRY_SEMAPHORE)
        router = remote(RouterService, ROUTER)
        backend = Backend(
            settings,
            db,
            reader,
            ledger,
            remote(Supervisor, SUPERVISOR),
            EventStreams(reader, ledger, cache(lambda name: remote(LoopPort, name))),
            breakers,
            semaphore,
            router,
            remote(ToolboxService, TOOLBOX),
            remote(LoopPort, loop_name(0)),
            Proxy(
                settings, db, LedgerLink(settings.home), router, HealthCache(breakers, semaphore), LocalLink()
            ),
            _local_replicas,
        )
        self._app = build_app(backend)

    async def reload(self) -> None:
        settings = await asyncio.to_thread(latest, self._address)
        self._app.state.backend = replace(self._app.state.backend, settings=settings)
        self._app.state.backend.proxy.reload(settings)

    def __serve_build_asgi_app__(self) -> FastAPI:
        return self._app


def api_app(settings: Settings, address: Path) -> serve.Application:
    deployment: Any = serve.deployment(
        serve.ingress()(Api),
        ray_actor_options=on_this_node(),
        max_ongoing_requests=MAX_OPEN_REQUESTS,
        max_queued_requests=MAX_OPEN_REQUESTS,
        graceful_shutdown_timeout_s=1,
        graceful_shutdown_wait_loop_s=0.1,
        health_check_period_s=2,
        logging_config={"enable_access_log": False},
    )
    application: serve.Application = deployment.bind(address)
    return application
