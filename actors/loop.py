"""The Loop actor, and its links to the other actors."""

import ray

from tuppence.actors.environment import restore_user_home
from tuppence.actors.ledger import LedgerLink
from tuppence.actors.local import LocalLink
from tuppence.actors.remote import (
    BREAKERS,
    COMPRESSOR,
    EVALUATOR,
    LEDGER,
    RETRY_SEMAPHORE,
    ROUTER,
    SUPERVISOR,
    TOOLBOX,
    remote,
)
from tuppence.actors.router import Router
from tuppence.agent.evaluator import EvaluatorService
from tuppence.agent.host import Host, Peers
from tuppence.config.settings import Settings
from tuppence.core.messages import Json
from tuppence.features.compaction.compressor import CompressorService
from tuppence.gateway.breakers import BreakersService
from tuppence.gateway.retry_semaphore import RetrySemaphoreService
from tuppence.ledger.service import LedgerService
from tuppence.supervisor.dispatcher import Dispatcher
from tuppence.toolbox.service import ToolboxService
from tuppence.tools.base import ToolOutcome
from tuppence.tools.mcp.tool_list import Listing


class McpLink:
    """A call to a server's tool is never sent twice, since the first may have had its effect."""

    def __init__(self) -> None:
        self._retrying = remote(ToolboxService, TOOLBOX)
        self._once = remote(ToolboxService, TOOLBOX, patience_s=0)

    async def listing(self, known: tuple[str, dict[str, str]] | None = None) -> Listing | None:
        return await self._retrying.listing(known)

    async def call(self, name: str, arguments: Json) -> ToolOutcome:
        return await self._once.call(name, arguments)


class Loop(Host):
    """Runs many tasks at once. Any call may be repeated.

    After a crash the Supervisor hands its tasks back, and each goes on from its journal: a call in flight is
    presumed spent, a read runs again, and a write that is not idempotent goes to a person.
    """

    def __init__(self, settings: Settings) -> None:
        restore_user_home()
        peers = Peers(
            LedgerLink(),
            remote(LedgerService, LEDGER),
            remote(Router, ROUTER),
            remote(Dispatcher, SUPERVISOR),
            remote(ToolboxService, TOOLBOX),
            McpLink(),
            remote(CompressorService, COMPRESSOR),
            remote(EvaluatorService, EVALUATOR),
            remote(BreakersService, BREAKERS),
            remote(RetrySemaphoreService, RETRY_SEMAPHORE),
            LocalLink(),
        )
        super().__init__(ray.get_runtime_context().get_actor_name() or "", settings, peers)
