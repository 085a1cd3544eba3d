"""The Supervisor actor."""

from functools import partial
from pathlib import Path

from tuppence.actors.remote import LEDGER, ROUTER, remote
from tuppence.actors.router import Router
from tuppence.agent.ports import LoopPort
from tuppence.config.settings import Settings
from tuppence.core.errors import Conflict
from tuppence.core.requests import RestartRequest
from tuppence.ledger.service import LedgerService
from tuppence.supervisor.dispatcher import Dispatcher
from tuppence.supervisor.pool import loop_name


class Supervisor(Dispatcher):
    """Queues tasks and hands them to loops. Any call may be repeated.

    After a crash it rebuilds the queue from the database and joins the runs that are still going.
    """

    def __init__(self, settings: Settings) -> None:
        config = settings.config.server
        names = map(loop_name, range(config.loops))
        loops = {name: remote(LoopPort, name) for name in names}
        super().__init__(
            config, remote(LedgerService, LEDGER), remote(Router, ROUTER), loops, partial(remote, LoopPort)
        )
        self._home = settings.home.path
        self._restart: RestartRequest | None = None

    async def home(self) -> Path:
        return self._home

    async def request_restart(self, request: RestartRequest) -> None:
        if not await self.close_if_idle():
            raise Conflict("the service is running tasks")
        self._restart = request

    async def restart_requested(self) -> RestartRequest | None:
        return self._restart
