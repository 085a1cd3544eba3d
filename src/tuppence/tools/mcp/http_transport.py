"""The SDK's HTTP transports, with a size limit on replies and a record of their HTTP statuses."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from typing import Any

import httpx2
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tuppence.config.mcp_servers import McpServer
from tuppence.config.network import client_options
from tuppence.tools.mcp.config import McpConfig
from tuppence.tools.mcp.oauth import SignIn

CLOSE_SESSION_TIMEOUT_S = 2

statuses: ContextVar[list[int]] = ContextVar("statuses")
"""The HTTP statuses of one asyncio task's requests. The SDK sends each request in its caller's context."""
UNANSWERED = 0
"""The status of a request until its response begins."""


class _Bounded(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, max_bytes: int) -> None:
        self._stream, self._left_bytes = stream, max_bytes

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async for chunk in self._stream:
            self._left_bytes -= len(chunk)
            if self._left_bytes < 0:
                raise httpx2.ReadError("it sent a message that is over mcp.max_message_bytes")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


@asynccontextmanager
async def http_streams(server: McpServer, config: McpConfig, sign_in: SignIn) -> AsyncIterator[Any]:
    max_bytes = config.max_message_bytes
    if server.transport == "sse":
        async with sse_client(
            server.url,
            httpx_client_factory=lambda *_, **__: _client(server, config, sign_in),
            max_sse_event_size=max_bytes,
        ) as streams:
            yield streams
    else:
        async with (
            _client(server, config, sign_in) as client,
            streamable_http_client(
                server.url, http_client=client, max_sse_event_size=max_bytes, keep_open_on_network_error=True
            ) as streams,
        ):
            yield streams


def _client(server: McpServer, config: McpConfig, sign_in: SignIn) -> httpx2.AsyncClient:
    async def on_request(request: httpx2.Request) -> None:
        sign_in.note(request)
        if request.method == "POST":
            statuses.get([]).append(UNANSWERED)
        if request.method == "DELETE":
            request.extensions["timeout"] = httpx2.Timeout(CLOSE_SESSION_TIMEOUT_S).as_dict()

    async def on_response(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            seen = statuses.get([])
            with suppress(ValueError):
                seen.remove(UNANSWERED)
            seen.append(response.status_code)
        if not response.headers.get("content-type", "").startswith("text/event-stream"):
            assert isinstance(response.stream, httpx2.AsyncByteStream)
            response.stream = _Bounded(response.stream, config.max_message_bytes)

    return httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity"} | server.headers,
        auth=sign_in.auth(),
        # Streams stay open between events, and each request has a timeout of its own.
        timeout=httpx2.Timeout(None, connect=min(config.connect_timeout_s, server.timeout_s / 2)),
        event_hooks={"request": [on_request], "response": [on_response]},
        **client_options(server.url),
    )
