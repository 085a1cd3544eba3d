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

import ray
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from ray import serve
from starlette.exceptions import HTTPException

from tuppence.actors.latest import latest
from tuppence.actors.ledger import LedgerLink
from tuppence.actors.local import LocalLink
from tuppence.actors.remote import (
    BREAKERS,
    LEDGER,
    RETRY_SEMAPHORE,
    ROUTER,
    SUPERVISOR,
    TOOLBOX,
    remote,
)
from tuppence.actors.supervisor import Supervisor
from tuppence.config.settings import Settings
from tuppence.core.errors import InvalidRequest, TuppenceError, describe_invalid
from tuppence.core.reports import Replicas
from tuppence.core.views import ErrorBody
from tuppence.loop.breakers import Breakers
from tuppence.loop.lookout import Lookout
from tuppence.loop.pool import loop_name
from tuppence.loop.ports import LoopPort
from tuppence.loop.retry_semaphore import RetrySemaphore
from tuppence.loop.router import Router
from tuppence.loop.toolbox import Toolbox
from tuppence.proxy.errors import Refusal
from tuppence.proxy.host import Proxy
from tuppence.serve import (
    compatible,
    console_routes,
    key_routes,
    lesson_routes,
    quote_routes,
    report_routes,
    review_routes,
    router_routes,
    routes,
    tool_routes,
)
from tuppence.serve.backend import Backend
from tuppence.serve.events import EventStreams
from tuppence.serve.guard import Guard, error_response
from tuppence.store.conversations import in_flight
from tuppence.store.database import open_for_reading
from tuppence.store.desk import Desk
from tuppence.store.reader import Reader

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
        lifespan=_life,
    )
    app.state.backend = backend
    app.include_router(routes.health)
    app.include_router(console_routes.pages)
    for module in (
        routes,
        compatible,
        key_routes,
        tool_routes,
        quote_routes,
        router_routes,
        review_routes,
        lesson_routes,
        report_routes,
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
        app.add_exception_handler(error, _explain)
    return app


@asynccontextmanager
async def _life(app: FastAPI) -> AsyncIterator[None]:
    """Whatever calls the last replica had in flight, nobody will now settle."""
    if in_flight(app.state.backend.db):
        await app.state.backend.ledger.presume_abandoned(time.time())
    yield


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, Refusal):
        return compatible.refusal_response(error, request.scope["path"])
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = describe_invalid(first | {"loc": first["loc"][1:]})
        if first["type"] == "json_invalid" or not first["loc"][1:]:
            message = "the body should be a JSON object, sent as Content-Type: application/json"
        error = InvalidRequest(message)
    if isinstance(error, TuppenceError):
        return error_response(request.scope["path"], error.status, error.type, str(error))
    if isinstance(error, HTTPException):
        types = {
            cls.status: cls.type
            for cls in TuppenceError.__subclasses__()
            if cls.status > HTTPStatus.BAD_REQUEST
        }
        return error_response(
            request.scope["path"],
            error.status_code,
            types.get(error.status_code, InvalidRequest.type),
            error.detail,
        )
    return error_response(
        request.scope["path"],
        TuppenceError.status,
        TuppenceError.type,
        "an internal error, which the service has logged",
    )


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
        reader, ledger = Reader(db), remote(Desk, LEDGER)
        breakers, semaphore = remote(Breakers, BREAKERS), remote(RetrySemaphore, RETRY_SEMAPHORE)
        router = remote(Router, ROUTER)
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
            remote(Toolbox, TOOLBOX),
            remote(LoopPort, loop_name(0)),
            Proxy(settings, db, LedgerLink(settings.home), router, Lookout(breakers, semaphore), LocalLink()),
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
    # On this node, since it reads the database.
    here = {"ray.io/node-id": ray.get_runtime_context().get_node_id()}
    deployment: Any = serve.deployment(
        serve.ingress()(Api),
        ray_actor_options={"num_cpus": 0, "label_selector": here},
        max_ongoing_requests=MAX_OPEN_REQUESTS,
        max_queued_requests=MAX_OPEN_REQUESTS,
        graceful_shutdown_timeout_s=1,
        graceful_shutdown_wait_loop_s=0.1,
        health_check_period_s=2,
        logging_config={"enable_access_log": False},
    )
    application: serve.Application = deployment.bind(address)
    return application
