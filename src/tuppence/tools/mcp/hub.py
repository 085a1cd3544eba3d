"""Connects to all of a service's MCP servers and dispatches calls. Imports the SDK only if there is a server."""

import asyncio
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from tuppence.config.settings import Settings
from tuppence.core.messages import Json
from tuppence.tools.base import ToolOutcome
from tuppence.tools.mcp.offers import prefix_of
from tuppence.tools.mcp.tool_list import Listing, listing_of

if TYPE_CHECKING:
    from tuppence.tools.mcp.link import ServerLink
    from tuppence.tools.mcp.oauth import SignInAlert


class McpHub:
    """Holds nothing that a restart would lose. Servers start on first use."""

    def __init__(self, settings: Settings, alert: "SignInAlert" = lambda *_: None) -> None:
        self._settings, self._alert = settings, alert
        self._links: list[ServerLink] = []
        self._starting: asyncio.Task[None] | None = None
        self._closed = False
        self._listing: Listing | None = None

    async def listing(self) -> Listing:
        """All the servers' tools. Waits only for their first attempts to connect, and after a sign-in."""
        if starting := self._start():
            await asyncio.wait([starting])
        for link in self._links:
            await link.follow_sign_in()
        if self._listing is None:
            self._listing = listing_of(o.tool for link in self._links for o in link.offers.values())
        problems = {link.server.name: problem for link in self._links if (problem := link.problem)}
        return replace(self._listing, problems=dict(sorted((self._settings.mcp.skipped | problems).items())))

    async def call(self, name: str, arguments: Json) -> ToolOutcome:
        self._start()
        for link in self._links:
            if name.startswith(prefix_of(link.server)):
                return await link.call(name, arguments)
        return ToolOutcome(f"No MCP server offers {name}.", "not_run")

    async def close(self) -> None:
        self._closed = True
        await asyncio.gather(*(link.close() for link in self._links))

    def _start(self) -> asyncio.Task[None] | None:
        """Starts the servers once. Returns the task that waits for their first attempts, until it is done."""
        if self._starting is None and self._settings.mcp.servers and not self._closed:
            from tuppence.tools.mcp.link import ServerLink

            servers = self._settings.mcp.servers.values()
            self._links = [
                ServerLink(server, self._settings, self._invalidate_listing, self._alert)
                for server in servers
            ]
            self._starting = asyncio.create_task(self._wait_for([link.attempted for link in self._links]))
        return self._starting if self._starting and not self._starting.done() else None

    async def _wait_for(self, attempts: list[asyncio.Event]) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(self._settings.config.mcp.connect_timeout_s):
                for attempt in attempts:
                    await attempt.wait()

    def _invalidate_listing(self) -> None:
        self._listing = None


async def listed_once(settings: Settings) -> Listing:
    hub = McpHub(settings)
    try:
        return await hub.listing()
    finally:
        await hub.close()
