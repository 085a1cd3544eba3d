"""The interfaces of the actors that a loop calls. Tests run the same objects in one process, without Ray."""

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from tuppence.agent.thread_cache import ThreadCache
from tuppence.checks.custom import CustomCheck
from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Failure, OnProgress, Progress
from tuppence.core.commits import Claim, Commit, Receipt
from tuppence.features.routing.request import RouterPort
from tuppence.gateway.health_cache import HealthCache
from tuppence.ledger.service import LedgerService
from tuppence.local.job import Job, Refined
from tuppence.providers.base import Provider
from tuppence.providers.connections import Connections
from tuppence.schedules.firings import Seen
from tuppence.schedules.store import Stored
from tuppence.schedules.watch import Check, NotSeen
from tuppence.task.ports import SupervisorPort

if TYPE_CHECKING:
    from tuppence.agent.evaluator import EvaluatorService
    from tuppence.features.compaction.compressor import CompressorService
    from tuppence.toolbox.service import ToolboxService


class LedgerPort(Protocol):
    async def claim(self, task_id: str, loop: str) -> Claim | None: ...

    async def commit(self, commit: Commit) -> Receipt: ...


class LoopPort(Protocol):
    async def run(self, task_id: str) -> None: ...

    async def cancel(self, task_id: str) -> None: ...

    async def watch(
        self, task_id: str, cursor: int, timeout_s: float
    ) -> tuple[int, list[Progress]] | None: ...

    async def carry_waves(self) -> None: ...

    async def check_health(self) -> dict[str, str | None]: ...

    async def check_watch(self, schedule: Stored, check: Check) -> Seen | NotSeen: ...

    async def price_watch(self, check: Check) -> int: ...

    async def tool_names(self) -> list[str]: ...

    async def drain(self, timeout_s: float) -> None: ...


class LocalPort(Provider, Protocol):
    async def refine(self, model_name: str, job: Job, on_progress: OnProgress) -> Refined | Failure: ...


@dataclass(frozen=True)
class Services:
    """Shared by all the tasks of one loop."""

    settings: Settings
    ledger: LedgerPort
    ledger_service: LedgerService
    """The rest of the ledger, for what is not a step."""
    db: sqlite3.Connection
    """For reading."""
    threads: ThreadCache
    router: RouterPort
    supervisor: SupervisorPort
    toolbox: "ToolboxService"
    compressor: "CompressorService"
    evaluator: "EvaluatorService"
    health_cache: HealthCache
    local: LocalPort
    connections: Connections
    checks: Mapping[str, CustomCheck]

    async def provider_for(self, model: Model) -> Provider:
        return await self.connections.to(model.endpoint) if model.endpoint else self.local
