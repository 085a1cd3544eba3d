"""The Loop actor's body: many tasks on one event loop, sharing provider clients and tools."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from tuppence.agent import hooks
from tuppence.agent.driver import drive, ending
from tuppence.agent.evaluator import EvaluatorService
from tuppence.agent.ports import LedgerPort, LocalPort, Services
from tuppence.agent.running_task import RunningTask
from tuppence.agent.session import Draining, Superseded
from tuppence.agent.thread_cache import ThreadCache
from tuppence.agent.workspace import context_in, remove_if_empty
from tuppence.checks.custom import load_checks
from tuppence.config.settings import Settings
from tuppence.core.calls import Progress
from tuppence.core.errors import ConfigError, InvalidRequest, TuppenceError, Unavailable
from tuppence.core.journal.events import Ended, Suspended
from tuppence.core.text import count, redact, well_formed
from tuppence.core.views import UNFINISHED
from tuppence.features.compaction.compressor import CompressorService
from tuppence.features.deadline.courier import Courier
from tuppence.features.routing.request import RouterPort
from tuppence.gateway.attempts import DETAIL_CHARS
from tuppence.gateway.breakers import BreakersService
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.retry_semaphore import RetrySemaphoreService
from tuppence.ledger.service import LedgerService
from tuppence.providers.connections import Connections
from tuppence.schedules.firings import Seen
from tuppence.schedules.store import Stored
from tuppence.schedules.watch import Check, NotSeen, Watcher, checked_call
from tuppence.store.database import open_for_reading
from tuppence.task.ports import SupervisorPort
from tuppence.task.verdicts import Halt
from tuppence.toolbox.catalogue import CatalogueLoader, McpPort
from tuppence.toolbox.service import ToolboxService
from tuppence.tools.base import ToolContext
from tuppence.tools.builtin.shell.sandbox import sandbox_problem
from tuppence.tools.call import run_tool

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Peers:
    """The other actors, and the local tier."""

    ledger: LedgerPort
    ledger_service: LedgerService
    router: RouterPort
    supervisor: SupervisorPort
    toolbox: ToolboxService
    mcp: McpPort
    """The toolbox, through a handle that never retries a call."""
    compressor: CompressorService
    evaluator: EvaluatorService
    breakers: BreakersService
    semaphore: RetrySemaphoreService
    local: LocalPort


class Host:
    def __init__(self, name: str, settings: Settings, peers: Peers) -> None:
        self._name = name
        db = open_for_reading(settings.home.database)
        self._services = Services(
            settings,
            peers.ledger,
            peers.ledger_service,
            db,
            ThreadCache(db),
            peers.router,
            peers.supervisor,
            peers.toolbox,
            peers.compressor,
            peers.evaluator,
            HealthCache(peers.breakers, peers.semaphore),
            peers.local,
            Connections(),
            load_checks(settings.config.refine.python, settings.worker),
        )
        self._catalogues = CatalogueLoader(settings, peers.mcp)
        self._courier = Courier(settings, db, peers.ledger_service, self._services.connections)
        self._carrying: list[asyncio.Task[None]] = []
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._tasks: dict[str, RunningTask] = {}
        self._cancelled: set[str] = set()
        """Tasks cancelled while their claim was on its way."""
        self._settling: set[asyncio.Task[None]] = set()
        self._draining = False

    async def run(self, task_id: str) -> None:
        """Run a task until it ends or has to wait. A second call for the same task waits for the first."""
        if task_id not in self._jobs:
            self._jobs[task_id] = asyncio.create_task(self._run(task_id))
        await asyncio.shield(self._jobs[task_id])

    async def carry_waves(self) -> None:
        """Send and collect parked calls until none is left. A second call waits for the first."""
        if not self._carrying or self._carrying[0].done():
            self._carrying = [asyncio.create_task(self._courier.run())]
        await asyncio.shield(self._carrying[0])

    async def cancel(self, task_id: str) -> None:
        if task := self._tasks.get(task_id):
            task.cancel()
        elif task_id in self._jobs:
            self._cancelled.add(task_id)

    async def watch(self, task_id: str, cursor: int, timeout_s: float) -> tuple[int, list[Progress]] | None:
        task = self._tasks.get(task_id)
        return await task.feed.read(cursor, timeout_s) if task else None

    async def reload(self, settings: Settings) -> None:
        """Running tasks get the new settings too, so that a corrected price applies from their next call."""
        self._services = replace(self._services, settings=settings)
        self._courier.settings = settings
        for task in self._tasks.values():
            task.use(self._services)

    async def check_watch(self, schedule: Stored, check: Check) -> Seen | NotSeen:
        services, catalogue = self._services, await self._catalogues.catalogue()
        context = partial(context_in, services.settings, catalogue)
        return await Watcher(services.settings, services.db, services.ledger, catalogue, context).look(
            schedule, check
        )

    async def price_watch(self, check: Check) -> int:
        """Raises InvalidRequest for a call that may not be watched."""
        return checked_call(check, await self._catalogues.catalogue(), self._services.settings)[
            0
        ].cost_nanousd

    async def tool_names(self) -> list[str]:
        return [*(await self._catalogues.catalogue()).registry.tools]

    async def check_health(self) -> dict[str, str | None]:
        settings = self._services.settings
        context = ToolContext("", "", settings.home.path, secret_env=frozenset(settings.secrets))
        # MCP servers are started only if a tool's options name a health check.
        is_remote = any(each.health for each in settings.config.tools.options.values())
        registry = (await self._catalogues.catalogue()).registry if is_remote else self._catalogues.local
        checks = {name: tool.health for name, tool in registry.tools.items() if tool.health}
        outcomes = await asyncio.gather(
            *(run_tool(check, {}, context, DETAIL_CHARS) for check in checks.values())
        )
        return {
            name: None if o.status == "ok" else o.content for name, o in zip(checks, outcomes, strict=True)
        }

    async def drain(self, timeout_s: float) -> None:
        """Let calls and writes in flight end and be recorded, and start no more."""
        self._draining = self._courier.is_draining = True
        for task in self._tasks.values():
            task.drain()
        if jobs := [*self._jobs.values(), *self._settling, *self._carrying]:
            await asyncio.wait(jobs, timeout=timeout_s)

    async def close(self) -> None:
        await self._services.health_cache.close()
        for job in (jobs := [*self._jobs.values(), *self._settling, *self._carrying]):
            job.cancel()
        await asyncio.gather(*jobs, self._services.connections.close(), return_exceptions=True)
        self._services.db.close()

    async def _run(self, task_id: str) -> None:
        try:
            await self._services.health_cache.start()
            catalogue = await self._catalogues.catalogue()
            if not self._draining and (claim := await self._services.ledger.claim(task_id, self._name)):
                if claim.crashes > self._services.settings.config.loop.max_crashes:
                    # Even its ending got nowhere, so it is ended without being read.
                    await self._services.ledger_service.fail(task_id, _crashed(claim.crashes))
                    return
                task = self._tasks[task_id] = RunningTask(self._services, task_id, claim, catalogue)
                if self._draining:
                    task.drain()
                if task_id in self._cancelled:
                    task.cancel()
                log.info("task %s: started, as %s", task_id, task.state.plan.kind)
                task.record(outcome := await self._drive(task, claim.crashes))
                remove_if_empty(task.state, task.settings)
                await task.flush()
                status = outcome.status if isinstance(outcome, Ended) else "suspended"
                log.info("task %s: %s after %s", task_id, status, count(task.state.steps_taken, "step"))
                await self._learn(task, outcome)
        except Superseded:
            log.info("task %s was taken over by another loop", task_id)
        except TuppenceError:
            raise
        except Exception as error:
            log.exception("task %s could not be run", task_id)
            raise TuppenceError(self._internal(error)) from None
        finally:
            del self._jobs[task_id]
            self._cancelled.discard(task_id)
            if (ended := self._tasks.pop(task_id, None)) and ended.unsettled_requests:
                self._settling.add(job := asyncio.create_task(self._settle_later(ended)))
                job.add_done_callback(self._settling.discard)

    async def _settle_later(self, task: RunningTask) -> None:
        await asyncio.gather(*task.unsettled_requests, return_exceptions=True)
        with suppress(Superseded, Unavailable):  # The ledger takes a settlement from any epoch.
            await task.flush()

    async def _learn(self, task: RunningTask, outcome: Ended | Suspended) -> None:
        if isinstance(outcome, Ended) and outcome.status not in UNFINISHED:
            try:
                if changes := [change for hook in hooks.LEARN for change in hook(task, outcome)]:
                    await task.change(*changes)
                for hook in hooks.AFTER_TASK:
                    await hook(task, outcome)
            except Exception:
                log.exception("nothing was learned from task %s", task.state.id)

    async def _drive(self, task: RunningTask, crashes: int) -> Ended | Suspended:
        if crashes >= task.config.loop.max_crashes:
            return ending(task, Halt("failed", _crashed(crashes)))
        try:
            if (bash := task.toolset(None).tools.get("Bash")) and bash.effect == "dangerous":
                cause = sandbox_problem() or "tools.bash_sandbox is off."
                task.notice(f"Bash has no sandbox here, so each command needs approval. {cause}")
            return await drive(task)
        except Draining:
            return Suspended()
        except (ConfigError, InvalidRequest) as error:
            return ending(task, Halt("failed", str(error)))
        except (Superseded, Unavailable):
            raise
        except Exception as error:
            log.exception("task %s failed", task.state.id)
            return ending(task, Halt("failed", self._internal(error)))

    def _internal(self, error: Exception) -> str:
        text = well_formed(f"internal error: {type(error).__name__}: {error}")
        return redact(text, self._services.settings.secrets.values())


def _crashed(times: int) -> str:
    return f"its loop died {times} times in a row before it got any further"
