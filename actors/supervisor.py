"""The Supervisor actor."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tuppence.actors.remote import LEDGER, ROUTER, remote
from tuppence.agent.ports import LoopPort
from tuppence.config.settings import Settings
from tuppence.core.errors import Conflict
from tuppence.core.requests import RestartRequest
from tuppence.features.routing.request import RouterPort
from tuppence.ledger.service import LedgerService
from tuppence.service.config import loop_name
from tuppence.supervisor.dispatcher import Dispatcher


@dataclass(frozen=True, slots=True)
class Orders:
    """What only the service's own process can do."""

    restart: RestartRequest | None
    spare_loops: list[str]
    apps: set[str]
    """Serve apps to deploy."""
    idle_s: float


class Supervisor(Dispatcher):
    """Queues tasks and hands them to loops. Any call may be repeated.

    After a crash it rebuilds the queue from the database and joins the runs that are still going.
    """

    def __init__(self, settings: Settings) -> None:
        config = settings.config.server
        loops = {name: remote(LoopPort, name) for name in map(loop_name, range(config.loops))}
        super().__init__(
            config, remote(LedgerService, LEDGER), remote(RouterPort, ROUTER), loops, self._spare
        )
        self._home = settings.home.path
        self._restart: RestartRequest | None = None
        self._apps: set[str] = set()
        self._ordered = asyncio.Event()

    async def home(self) -> Path:
        return self._home

    async def request_restart(self, request: RestartRequest) -> None:
        if not await self.close_if_idle():
            raise Conflict("the service is running tasks")
        self._restart = request
        self._ordered.set()

    async def request_app(self, name: str) -> None:
        self._apps.add(name)
        self._ordered.set()

    async def orders(self, wait_s: float) -> Orders:
        """Returns as soon as there is a new order, and otherwise after `wait_s`."""
        await self._recover()
        with suppress(TimeoutError):
            async with asyncio.timeout(wait_s):
                await self._ordered.wait()
        self._ordered.clear()
        apps, self._apps = self._apps, set()
        return Orders(self._restart, await self.spare_loops(), apps, (await self.activity()).idle_s)

    def _spare(self, name: str) -> LoopPort:
        self._ordered.set()
        return remote(LoopPort, name)
