"""One session with one MCP server, through the SDK."""

import asyncio
import json
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

from mcp import Client, types
from mcp.shared.exceptions import MCPError, SessionNotFoundError

from tuppence.config.mcp_servers import McpServer
from tuppence.config.settings import Settings
from tuppence.core.messages import Json
from tuppence.tools.base import ToolOutcome
from tuppence.tools.mcp.content import mended, outcome_of_result
from tuppence.tools.mcp.failures import describe, outcome_of_failure, sign_in_needed
from tuppence.tools.mcp.http_transport import http_streams, statuses
from tuppence.tools.mcp.oauth import SignIn
from tuppence.tools.mcp.stdio_transport import ServerLog, stdio_streams
from tuppence.tools.mcp.tool_list import log_of

PAUSE_S = 0.1


class Connection:
    def __init__(self, server: McpServer, settings: Settings, sign_in: SignIn, mode: str) -> None:
        self.ended: str | None = None
        """Why the session ended, once it has."""
        self._server, self._settings, self._config = server, settings, settings.config.mcp
        self._sign_in = sign_in
        self._stale = asyncio.Event()
        self._calls = 0
        self._pages: dict[str | None, list[object]] = {}
        self._client = Client(
            self._transport(),
            mode=mode,
            client_info=types.Implementation(name="tuppence", version=version("tuppence")),
            message_handler=self._on_message,
            middleware=[self._take_tools, _mend_result],
            validate_tool_results=False,
            cache=None,
        )

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        async with asyncio.timeout(self._config.start_timeout_s) as starting, self._client:
            starting.reschedule(None)
            listening = asyncio.create_task(self._listen())
            try:
                yield
                # Closing under a call would leave its outcome unknown. Each has its timeout.
                while self._calls:  # noqa: ASYNC110
                    await asyncio.sleep(PAUSE_S)
            finally:
                listening.cancel()

    def end(self, reason: str) -> None:
        self.ended = self.ended or reason
        self._stale.set()

    async def until_stale(self) -> None:
        """Waits until the tools may have changed, a call has failed, or the session has ended."""
        with suppress(TimeoutError):
            async with asyncio.timeout(self._config.refresh_s):
                await self._stale.wait()
        await asyncio.sleep(PAUSE_S)  # Changes come in bursts.
        self._stale.clear()

    async def tools(self) -> tuple[list[object], str | None]:
        """The tools as the server listed them, and why the list is incomplete, if it is."""
        # A server that handles one request at a time may be busy with a call rather than hung.
        busy_s = self._server.timeout_s if self._calls else 0
        try:
            async with asyncio.timeout(self._config.connect_timeout_s + busy_s):
                return await self._all_pages()
        except MCPError as error:
            if error.code == types.METHOD_NOT_FOUND and self._client.server_capabilities.tools is None:
                return [], "it offers no tools"
            raise

    async def call(self, name: str, arguments: Json, timeout_s: float) -> ToolOutcome:
        seen: list[int] = []
        statuses.set(seen)
        self._calls += 1
        try:
            async with asyncio.timeout(timeout_s):
                result = await self._client.call_tool(name, arguments)
        except Exception as error:
            if isinstance(error, SessionNotFoundError):
                self.end("its session expired")
            late = isinstance(error, TimeoutError) and f"it did not answer in {timeout_s:g} s"
            if needed := sign_in_needed(self._server.name, error):
                self._sign_in.needed(needed)
            cause = needed or late or self.ended or describe(self._server.name, error, seen)
            outcome = outcome_of_failure(self._server.name, error, seen, cause)
            if outcome.status != "error":
                self._stale.set()  # Listing its tools will show whether it is still there.
            return outcome
        finally:
            self._calls -= 1
        return await asyncio.to_thread(outcome_of_result, result)

    async def _all_pages(self) -> tuple[list[object], str | None]:
        listed: list[object] = []
        cursors: list[str | None] = [None]
        while True:
            page = await self._client.list_tools(cursor=cursors[-1])
            listed += self._pages.pop(cursors[-1], ())
            if len(listed) > (most := self._config.max_tools):
                return listed[:most], f"it has more tools than mcp.max_tools ({most:,})"
            if not page.next_cursor or page.next_cursor in cursors:
                return listed, None
            if len(cursors) >= self._config.max_pages:
                return listed, f"its list has more pages than mcp.max_pages ({len(cursors):,})"
            cursors.append(page.next_cursor)

    async def _take_tools(self, message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
        """Keeps the raw list. The SDK refuses a page over one bad tool, so it sees only those that need headers."""
        result = await call_next(message)
        if message.method != "tools/list" or not isinstance(tools := result.get("tools"), list):
            return result
        self._pages[message.params.get("cursor")] = tools
        shown = [
            {"name": str(tool.get("name")), "inputSchema": schema | {"type": "object"}}
            for tool in tools
            if isinstance(tool, dict)
            and isinstance(schema := tool.get("inputSchema"), dict)
            and '"x-mcp-header"' in json.dumps(schema)
        ]
        return result | {"tools": shown, "nextCursor": result.get("nextCursor") or ""}

    async def _on_message(self, message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._stale.set()

    async def _listen(self) -> None:
        """Subscribes to tool changes, as the newer protocol requires. If that fails, the refresh finds them."""
        with suppress(Exception):
            async with self._client.listen(tools_list_changed=True) as changes:
                async for _ in changes:
                    self._stale.set()

    def _transport(self) -> AbstractAsyncContextManager[Any]:
        server, settings, config = self._server, self._settings, self._config
        if server.transport != "stdio":
            return http_streams(server, config, self._sign_in)
        log = ServerLog(log_of(server, settings.home), settings.secrets.values(), config.max_log_bytes)
        return stdio_streams(server, log, config.max_message_bytes, self.end)


async def _mend_result(message: Any, call_next: Callable[[Any], Awaitable[Json]]) -> Json:
    result = await call_next(message)
    return mended(result) if message.method == "tools/call" else result
