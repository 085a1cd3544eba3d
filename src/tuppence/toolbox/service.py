"""The Toolbox actor's body, which all loops share: one connection to each MCP server, and one search index."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import cached_property
from typing import TYPE_CHECKING, TypeVar

from tuppence.config.settings import Settings
from tuppence.core.messages import Json
from tuppence.ledger.alerts import ClearAlerts, RaiseAlert
from tuppence.ledger.service import LedgerService
from tuppence.store.database import open_for_reading
from tuppence.toolbox.catalogue import CatalogueLoader
from tuppence.toolbox.inventory import describe_tools
from tuppence.toolbox.views import ToolInfo, ToolList, ToolMatch, ToolMatches, ToolQuery
from tuppence.tools.base import ToolOutcome
from tuppence.tools.mcp.hub import McpHub
from tuppence.tools.mcp.tool_list import Listing
from tuppence.tools.search.uses import RecordUses, stored_uses

if TYPE_CHECKING:
    from tuppence.tools.search.index import ToolIndex

T = TypeVar("T")
log = logging.getLogger(__name__)

CALLER_WAIT_S = 60
"""How long an API search waits for the embedding model to load, before it goes by words alone."""
POLL_S = 0.1


class ToolboxService:
    def __init__(self, settings: Settings, ledger: LedgerService) -> None:
        self._settings = settings
        self._ledger = ledger
        self._hub = McpHub(settings, self._alert)
        self._alerts: set[asyncio.Task[list[None]]] = set()
        self._catalogues = CatalogueLoader(settings, self)
        self._worker = ThreadPoolExecutor(1, "search")
        self._indexed_version: str | None = None
        self._logged_problem: str | None = None
        self._described: dict[str | None, tuple[str, list[ToolInfo]]] = {}

    async def listing(self, known: tuple[str, dict[str, str]] | None = None) -> Listing | None:
        """None if its version and problems are the `known` ones."""
        listing = await self._hub.listing()
        return None if known == (listing.version, listing.problems) else listing

    async def call(self, name: str, arguments: Json) -> ToolOutcome:
        """The one method that is not safe to repeat."""
        return await self._hub.call(name, arguments)

    async def search(
        self, query: str, among: Collection[str], limit: int, task: str = "", latest: str = ""
    ) -> list[str]:
        ranked, _ = await self._rank(query, among, limit, task, latest)
        return list(ranked)

    async def closeness(self, query: str, texts: Sequence[str]) -> list[float]:
        """Of each text to the query, in meaning. Empty while there is no sentence model."""

        def compare() -> list[float]:
            from tuppence.tools.search.closeness import closeness

            return closeness(preloader, query, texts) if (preloader := self._index.preloader) else []

        return await self._off_loop(compare)

    async def learn(self, uses: Sequence[tuple[str, str]]) -> None:
        """Learn from pairs of a query and the tool that then worked."""
        from tuppence.tools.search.index import uses_to_store

        if (per_tool := self._settings.config.search.uses_per_tool) and (kept := uses_to_store(uses)):
            await self._ledger.change(RecordUses(kept, per_tool))
            await self._off_loop(lambda: self._index.learn(kept))

    async def tools(self, profile: str | None) -> ToolList:
        """Those that a task with this profile may use, by name."""
        listing = await self._hub.listing()
        version, infos = self._described.get(profile, (None, []))
        if version != listing.version:
            infos = describe_tools(
                (await self._catalogues.catalogue()).registry, listing, self._settings, profile
            )
            self._described[profile] = listing.version, infos
        found = (await self._catalogues.catalogue()).server_problems
        problems = [f"MCP server {server}: {problem}" for server, problem in found.items()]
        return ToolList(tools=infos, problems=problems)

    async def find(self, request: ToolQuery) -> ToolMatches:
        """Search all of a profile's tools, the resident ones too."""
        deadline = time.monotonic() + CALLER_WAIT_S
        listed = await self.tools(request.profile)
        infos = {info.name: info for info in listed.tools}
        ranked, problem = await self._rank(request.query, infos, request.limit)
        if problem:
            while self._index.preloading and time.monotonic() < deadline:  # noqa: ASYNC110
                await asyncio.sleep(POLL_S)
            ranked, problem = await self._rank(request.query, infos, request.limit)
        return ToolMatches(
            tools=[ToolMatch(**dict(infos[name]), score=round(score, 3)) for name, score in ranked.items()],
            problems=listed.problems + ([f"The search went by words alone: {problem}"] if problem else []),
        )

    async def close(self) -> None:
        await self._hub.close()
        self._worker.shutdown(wait=False)

    def _alert(self, server: str, message: str | None) -> None:
        cause = ("sign_in", server)
        if message:
            log.warning("%s", message)
        change = RaiseAlert("sign_in", message, cause) if message else ClearAlerts(cause)
        self._alerts.add(raising := asyncio.create_task(self._ledger.change(change)))
        raising.add_done_callback(self._alerts.discard)

    async def _rank(
        self, query: str, among: Collection[str], limit: int, task: str = "", latest: str = ""
    ) -> tuple[dict[str, float], str | None]:
        """The scores by name, best first, and why the model had no part in them."""
        listing = await self._hub.listing()

        def rank() -> tuple[dict[str, float], str | None]:
            if listing.version != self._indexed_version:
                local = [tool.spec for tool in self._catalogues.local.tools.values()]
                self._index.update([*(tool.spec for tool in listing.tools), *local])
                self._indexed_version = listing.version
            return dict(self._index.search(query, among, limit, task, latest)), self._index.problem

        ranked, problem = await self._off_loop(rank)
        if problem and problem != self._logged_problem:
            log.warning("Tools are searched by words alone: %s", problem)
        self._logged_problem = problem
        return ranked, problem

    async def _off_loop(self, work: Callable[[], T]) -> T:
        """On the one thread that may use the index."""
        return await asyncio.get_running_loop().run_in_executor(self._worker, work)

    @cached_property
    def _index(self) -> "ToolIndex":
        """Made on first use, by when the database is up to date. Until then NumPy need not be loaded."""
        from tuppence.tools.search.index import ToolIndex

        index = ToolIndex(self._settings.config.search)
        with closing(open_for_reading(self._settings.home.database)) as db:
            index.learn(stored_uses(db))
        return index
