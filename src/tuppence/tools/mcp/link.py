"""Keeps one MCP server connected, and its list of tools current."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from mcp.shared.exceptions import MCPError

from tuppence.config.mcp_servers import McpServer
from tuppence.config.settings import Settings
from tuppence.core.messages import Json
from tuppence.core.text import redact, shorten
from tuppence.tools.base import ToolOutcome
from tuppence.tools.config import options_for
from tuppence.tools.mcp.connection import Connection
from tuppence.tools.mcp.failures import REFUSED, describe, first_leaf_error, sign_in_needed
from tuppence.tools.mcp.http_transport import statuses
from tuppence.tools.mcp.oauth import SignIn, SignInAlert
from tuppence.tools.mcp.offers import OfferedTool, offers_of
from tuppence.tools.mcp.tool_list import NOT_CONNECTED

MAX_CAUSE_CHARS = 400
MAX_FAULTS_NAMED = 5
CLOSE_S = 5


class ServerLink:
    def __init__(
        self, server: McpServer, settings: Settings, changed: Callable[[], None], alert: SignInAlert
    ) -> None:
        self.server = server
        self.offers: dict[str, OfferedTool] = {}
        """Kept while the server is down, so that prompts do not change."""
        self.attempted = asyncio.Event()
        """Set, and replaced, each time that an attempt to connect succeeds or fails."""
        self._settings, self._config, self._changed = settings, settings.config.mcp, changed
        self._connection: Connection | None = None
        self._down_reason = f"it has not answered in {self._config.connect_timeout_s:g} s"
        self._faults: list[str] = []
        self._sign_in = SignIn(server, settings.home, alert)
        self._refused_stamp: int | None = None
        """Of the stored tokens, if the last attempt failed for want of a sign-in."""
        self._reconnect_now = asyncio.Event()
        # The SDK logs what it cannot parse, and a server may have put its secrets there.
        logging.getLogger("mcp").setLevel(logging.CRITICAL)
        self._task = asyncio.create_task(self._keep_connected())

    @property
    def problem(self) -> str | None:
        if self._connection is None:
            return f"{NOT_CONNECTED}{self._down_reason}"
        more = len(self._faults) - MAX_FAULTS_NAMED
        named = [*self._faults[:MAX_FAULTS_NAMED], *([f"and {more} more"] if more > 0 else [])]
        return self._redacted("; ".join(named)) or None

    async def call(self, name: str, arguments: Json) -> ToolOutcome:
        deadline = asyncio.get_running_loop().time() + self._config.connect_timeout_s
        for _ in range(2):  # Once more after an expired session, which proves that the call was not taken.
            if (connection := await self._connected(deadline)) is None:
                return ToolOutcome(
                    f"The MCP server {self.server.name} is {NOT_CONNECTED}{self._down_reason}.", "not_run"
                )
            if (offer := self.offers.get(name)) is None:
                return ToolOutcome(f"The MCP server {self.server.name} does not offer {name} now.", "not_run")
            own_arguments = {offer.renamed.get(key, key): value for key, value in arguments.items()}
            timeout_s = (
                options_for(name, self._settings.config.tools.options).timeout_s or self.server.timeout_s
            )
            outcome = await connection.call(offer.tool.own_name, own_arguments, timeout_s)
            if not (outcome.status == "not_run" and connection.ended):
                break
        return replace(outcome, content=self._redacted(outcome.content))

    async def follow_sign_in(self) -> None:
        """Connects at once if someone has signed in meanwhile, so that their next task has the tools."""
        if self._refused_stamp not in (None, self._sign_in.stamp()):
            await self._connected(asyncio.get_running_loop().time() + self._config.connect_timeout_s)

    async def close(self) -> None:
        for _ in range(2):  # The second cancellation interrupts a shutdown that hangs.
            if self._task.cancel():
                await asyncio.wait([self._task], timeout=CLOSE_S)
        self._connection, self._down_reason = None, "the service is stopping"
        self.attempted.set()

    async def _connected(self, deadline: float) -> Connection | None:
        """The open connection, if any. If it is down, reconnects at once without waiting out the back-off."""
        if self._connection is None or self._connection.ended:
            self._reconnect_now.set()
            with suppress(TimeoutError):
                async with asyncio.timeout_at(deadline):
                    await self.attempted.wait()
        return self._connection if self._connection and not self._connection.ended else None

    async def _keep_connected(self) -> None:
        now, pause_s = asyncio.get_running_loop().time, self._config.reconnect_s
        while True:
            started = now()
            # The older handshake comes first: some older servers hang or crash on the probe for the newer one.
            if await self._attempt("legacy"):
                await self._attempt("auto")
            if self._task.cancelling():  # A task group drops a cancellation that meets another error.
                return
            if now() - started > self._config.max_reconnect_s:
                pause_s = self._config.reconnect_s
            with suppress(TimeoutError):
                async with asyncio.timeout(pause_s):
                    await self._reconnect_now.wait()
            pause_s = min(pause_s * 2, self._config.max_reconnect_s)

    async def _attempt(self, mode: str) -> bool:
        """Lasts as long as the connection. True if the server declined the older handshake."""
        seen: list[int] = []
        statuses.set(seen)
        connection, greeted, served, stamp = None, False, False, self._sign_in.stamp()
        try:
            connection = Connection(self.server, self._settings, self._sign_in, mode)
            async with connection.opened():
                greeted = True
                await self._list(connection)
                self._connection, self._refused_stamp, served = connection, None, True
                self._sign_in.worked()
                self._announce_attempt()
                await self._keep_tools_current(connection, seen)
        except Exception as error:
            is_refused = bool(seen) and seen[-1] in REFUSED
            declined = type(first_leaf_error(error)) is MCPError and not greeted and not is_refused
            if declined and mode == "legacy":
                return True
            if not served:
                if needed := sign_in_needed(self.server.name, error):
                    self._sign_in.needed(needed)
                self._refused_stamp = stamp if needed else None
                self._drop((connection and connection.ended) or describe(self.server.name, error, seen))
                self._announce_attempt()
        if self._connection:
            self._drop(self._connection.ended or "its connection broke")
        return False

    async def _keep_tools_current(self, connection: Connection, seen: list[int]) -> None:
        while not connection.ended:
            await connection.until_stale()
            seen.clear()
            try:
                if not connection.ended:
                    await self._list(connection)
            except Exception as error:
                connection.end(describe(self.server.name, error, seen))
        self._drop(connection.ended)

    async def _list(self, connection: Connection) -> None:
        listed, cut = await connection.tools()
        self.offers, faults = await asyncio.to_thread(offers_of, self.server, listed, self._config)
        self._faults = [cut, *faults] if cut else faults
        self._changed()

    def _drop(self, cause: str) -> None:
        self._connection, self._down_reason = None, shorten(self._redacted(cause), MAX_CAUSE_CHARS)

    def _announce_attempt(self) -> None:
        self._reconnect_now.clear()
        attempted, self.attempted = self.attempted, asyncio.Event()
        attempted.set()

    def _redacted(self, text: str) -> str:
        return redact(text, (*self._settings.secrets.values(), *self._sign_in.tokens_sent))
