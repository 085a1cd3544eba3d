"""The HTTP API as an ASGI app."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from importlib.metadata import version

from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.security import HTTPBearer
from starlette.exceptions import HTTPException

from tuppence.console import routes as console_routes
from tuppence.core.errors import InvalidRequest, TuppenceError, describe_invalid
from tuppence.core.views import ErrorBody
from tuppence.doctor.live import routes as doctor_routes
from tuppence.features.lessons import routes as lesson_routes
from tuppence.features.memory import routes as memory_routes
from tuppence.features.review import routes as review_routes
from tuppence.features.routing import routes as router_routes
from tuppence.features.shadow import routes as shadow_routes
from tuppence.files import routes as file_routes
from tuppence.ledger import routes as report_routes
from tuppence.ledger.conversations import in_flight
from tuppence.ledger.keys import routes as key_routes
from tuppence.messaging import routes as outbox_routes
from tuppence.proxy import routes as proxy_routes
from tuppence.proxy.errors import Refusal
from tuppence.quotes import routes as quote_routes
from tuppence.schedules import routes as schedule_routes
from tuppence.schedules.scheduler import Scheduler
from tuppence.serve.api import routes
from tuppence.serve.api.access import Guard, error_response
from tuppence.serve.api.admission import admitted_and_read
from tuppence.serve.api.backend import Backend
from tuppence.toolbox import routes as tool_routes
from tuppence.webhooks import routes as hook_routes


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
    app.state.scheduler = Scheduler(lambda: app.state.backend, admitted_and_read)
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
        file_routes,
        memory_routes,
        hook_routes,
        schedule_routes,
        report_routes,
        outbox_routes,
        console_routes,
        doctor_routes,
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
    """Presume spent the calls that the previous Api actor had in flight, since nobody will settle them."""
    if in_flight(app.state.backend.db):
        await app.state.backend.ledger.presume_abandoned(time.time())
    await hook_routes.apply_limits(app.state.backend)
    clock = asyncio.create_task(app.state.scheduler.run())
    yield
    clock.cancel()


async def _handle_error(request: Request, error: Exception) -> Response:
    path = request.scope["path"]
    if isinstance(error, Refusal):
        return proxy_routes.refusal_response(error, path)
    if isinstance(error, RequestValidationError):
        first = error.errors()[0]
        message = describe_invalid(first | {"loc": first["loc"][1:]})
        if first["type"] == "json_invalid" or (not first["loc"][1:] and first["type"] != "value_error"):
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
