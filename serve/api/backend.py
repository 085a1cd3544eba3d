"""The routes' FastAPI dependencies: the backend (settings, database and actors) and the caller's key."""

import asyncio
import sqlite3
from collections.abc import Awaitable, Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Annotated, TypeVar

from fastapi import Depends, Request

from tuppence.actors.supervisor import Supervisor
from tuppence.agent.ports import LoopPort
from tuppence.config.settings import Settings
from tuppence.console.views import Replicas
from tuppence.core.keys import Key
from tuppence.features.routing.router import RouterService
from tuppence.gateway.breakers import BreakersService
from tuppence.gateway.retry_semaphore import RetrySemaphoreService
from tuppence.ledger.service import LedgerService
from tuppence.proxy.host import Proxy
from tuppence.serve.api.events import EventStreams
from tuppence.serve.api.permissions import RateLimiter
from tuppence.store.database import open_for_reading
from tuppence.store.reader import Reader
from tuppence.toolbox.service import ToolboxService
from tuppence.webhooks.views import Refusal

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Backend:
    settings: Settings
    db: sqlite3.Connection
    """For reading. Only the ledger writes."""
    reader: Reader
    ledger: LedgerService
    supervisor: Supervisor
    events: EventStreams
    breakers: BreakersService
    semaphore: RetrySemaphoreService
    router: RouterService
    toolbox: ToolboxService
    loop: LoopPort
    proxy: Proxy
    replicas: Callable[[], list[Replicas]] = list
    silent_actors: Callable[[float], Awaitable[list[str]]] = lambda _: asyncio.sleep(0, [])
    """The names of the actors that do not answer within so many seconds."""
    rates: RateLimiter = field(default_factory=RateLimiter)
    hook_refusals: dict[str, Refusal] = field(default_factory=dict)
    """The last of each hook. Anyone can cause one, so they are not stored."""

    async def read(self, query: Callable[[sqlite3.Connection], T]) -> T:
        """Run a large query in a thread, on a connection of its own, so that it delays no other request."""

        def run() -> T:
            with closing(open_for_reading(self.settings.home.database)) as db:
                return query(db)

        return await asyncio.to_thread(run)


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _caller(request: Request) -> Key | None:
    key: Key | None = request.state.key
    return key


Service = Annotated[Backend, Depends(_backend)]
Caller = Annotated[Key | None, Depends(_caller)]
"""None for the operator."""
