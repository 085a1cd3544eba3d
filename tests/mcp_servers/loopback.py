"""Serving an MCP server on loopback, in the test's own event loop."""

import asyncio
import socket
from contextlib import asynccontextmanager
from functools import cache

import httpx2
import uvicorn
from sse_starlette.sse import AppStatus

one_ssl_context = cache(httpx2.create_ssl_context)
"""Loading the certificates for each client would take most of a test's time."""


@asynccontextmanager
async def serving(app, port):
    AppStatus.should_exit = False
    config = uvicorn.Config(app, log_level="critical", timeout_graceful_shutdown=0)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", port)) as listener:
        running = asyncio.create_task(server._serve([listener]))
        try:
            yield
        finally:
            server.should_exit = True
            await running


def gated(app, gate):
    """`gate` is given each request's headers and body, and may answer in the server's place."""

    async def gated(scope, receive, send):
        if scope["type"] != "http":
            return await app(scope, receive, send)
        read = [await receive()]
        while read[-1].get("more_body"):
            read.append(await receive())

        async def again():
            return read.pop(0) if read else await receive()

        response = gate(dict(scope["headers"]), b"".join(part.get("body", b"") for part in read))
        return await (response or app)(scope, again, send)

    return gated
