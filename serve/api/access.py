"""Middleware that checks each request's origin, token or key, rate and size before a route sees it."""

import hmac
import re
from collections.abc import Callable
from itertools import accumulate

from starlette.datastructures import Headers
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from tuppence.console.revoked import is_revoked
from tuppence.console.sessions import is_valid
from tuppence.core.errors import Forbidden, InvalidRequest, TooLarge, TuppenceError, Unauthorized
from tuppence.core.keys import Key
from tuppence.core.requests import MAX_ATTACHED_BYTES, MAX_REQUEST_BYTES, MAX_UPLOAD_BYTES
from tuppence.core.text import well_formed
from tuppence.proxy.errors import error_body, is_compatible
from tuppence.serve.api.backend import Backend
from tuppence.serve.api.origins import check_origin
from tuppence.serve.api.permissions import check_route
from tuppence.store.keys import key_with_secret

OPEN_PATHS = ("/healthz", "/openapi.json", "/v1/console/sessions")
NOT_BY_SESSION = ("/v1/service/restart", "/v1/console/tickets", "/v1/keys")
"""A session can make no secret that would outlast it."""
BY_SESSION_TOO = re.compile(r"GET /v1/keys|POST /v1/keys/[^/]+/revoke")
WITH_ATTACHMENTS = ("/v1/tasks", "/v1/quotes")
MAX_DEPTH = 100
MAX_VALUES = 500_000
"""Parsed, an empty object takes twenty times its bytes."""

_DELIVERY = re.compile(r"POST /v1/hooks/[^/]+")
"""Its route checks its signature, size and rate. It may come under any Host, since no page can forge a signature."""
_STRING = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)
_BASE64 = re.compile(rb'"content_base64"\s*+:\s*+"[^"]*+(?<!\\)"')
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[]{}"))


def error_response(path: str, status: int, type_: str, message: str) -> JSONResponse:
    headers = {401: {"WWW-Authenticate": "Bearer"}, 429: {"Retry-After": "5"}}.get(status)
    own = {"error": {"type": type_, "message": well_formed(message)}}
    return JSONResponse(
        error_body(path, status, type_, message) if is_compatible(path) else own, status, headers
    )


class Guard:
    def __init__(self, app: ASGIApp, backend: Callable[[], Backend]) -> None:
        self._app = app
        self._backend = backend

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan" or _DELIVERY.fullmatch(f"{scope.get('method')} {scope['path']}"):
            return await self._app(scope, receive, send)
        path, headers = scope["path"], Headers(scope=scope)
        config = self._backend().settings.config
        max_bytes = config.proxy.max_request_bytes if is_compatible(path) else MAX_REQUEST_BYTES
        too_large = f"the request is over the limit of {max_bytes:,} bytes"
        if path in WITH_ATTACHMENTS:
            max_bytes = MAX_UPLOAD_BYTES
            too_large += f", and {MAX_ATTACHED_BYTES:,} more for the files in content_base64"
        try:
            is_page = path in ("/", "/console") or path.startswith("/console/")
            check_origin(headers, is_page, config.server)
            key = None if is_page or path in OPEN_PATHS else self._caller(scope, headers)
            if int(headers.get("content-length", 0)) > max_bytes:
                raise TooLarge(too_large)
        except TuppenceError as error:
            return await error_response(path, error.status, error.type, str(error))(scope, receive, send)
        scope["state"] = {**scope.get("state", {}), "key": key}
        body = bytearray()

        async def checked() -> Message:
            message = await receive()
            body.extend(message.get("body", b""))
            if len(body) > max_bytes:
                raise HTTPException(TooLarge.status, too_large)
            if not message.get("more_body"):
                if path in WITH_ATTACHMENTS:
                    body[:] = _BASE64.sub(b"", body)
                    if len(body) > MAX_REQUEST_BYTES:
                        raise HTTPException(TooLarge.status, too_large)
                _check_json_limits(body)
                body.clear()
            return message

        return await self._app(scope, checked, send)

    def _caller(self, scope: Scope, headers: Headers) -> Key | None:
        """Authenticate the request. Returns its key, or None for the operator."""
        backend = self._backend()
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        given = [headers.get("x-api-key", "").strip(), bearer.strip() if scheme.lower() == "bearer" else ""]
        token = backend.settings.secrets["TUPPENCE_TOKEN"]
        for secret in filter(None, given):
            if hmac.compare_digest(secret.encode(), token.encode()):
                return None
            if is_valid(secret, "session", token) and not is_revoked(backend.db, secret):
                route = f"{scope.get('method')} {scope['path']}"
                if scope["path"].startswith(NOT_BY_SESSION) and not BY_SESSION_TOO.fullmatch(route):
                    raise Forbidden("this needs the operator's token, and cannot be done from the console")
                return None
            if key := key_with_secret(backend.db, secret):
                backend.rates.count(key.id, key.requests_per_minute, "this key")
                check_route(key, scope.get("method", ""), scope["path"], backend.reader)
                return key
        raise Unauthorized(
            "send a key, or the service's token, as `Authorization: Bearer …`: "
            "the TUPPENCE_TOKEN that it started with, or else the file `token` in its home"
        )


def _check_json_limits(body: bytearray) -> None:
    """Refuse too many values or too deep a nesting before parsing, which would take the time and the memory."""
    if len(body) <= MAX_VALUES and body.count(b"[") + body.count(b"{") <= MAX_DEPTH:
        return
    structure = _STRING.sub(b"", body) if body.count(b'"') - body.count(b'\\"') <= 4 * MAX_VALUES else None
    if structure is None or sum(map(structure.count, (b",", b"[", b"{"))) > MAX_VALUES:
        raise HTTPException(TooLarge.status, f"the request is over the limit of {MAX_VALUES:,} values")
    depths = accumulate(
        1 if bracket in b"[{" else -1
        for bracket in structure.translate(None, _NOT_BRACKETS)[: 2 * MAX_VALUES]
    )
    if any(depth > MAX_DEPTH for depth in depths):
        raise HTTPException(InvalidRequest.status, f"the request is nested more than {MAX_DEPTH} deep")
