"""One loop: many tasks on one event loop, sharing provider clients and tools."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, replace

from tuppence.checks.custom import load_checks
from tuppence.config.settings import Endpoint, Settings
from tuppence.core.calls import Progress
from tuppence.core.errors import ConfigError, InvalidRequest, Unavailable
from tuppence.core.events import Ended, Suspended
from tuppence.core.text import count
from tuppence.core.views import UNFINISHED
from tuppence.loop.afterwards import learn_from
from tuppence.loop.attempts import DETAIL_CHARS
from tuppence.loop.breakers import Breakers
from tuppence.loop.compressor import Compressor
from tuppence.loop.driver import drive, ending
from tuppence.loop.equipment import kit_for
from tuppence.loop.evaluator import Evaluator
from tuppence.loop.lookout import Lookout
from tuppence.loop.ports import LedgerPort, LocalPort, RouterPort, Services, SupervisorPort
from tuppence.loop.retry_semaphore import RetrySemaphore
from tuppence.loop.run import Draining, Run, Superseded
from tuppence.loop.stores import McpPort, Stores
from tuppence.loop.toolbox import Toolbox
from tuppence.policies.verdicts import Halt
from tuppence.providers.http import HttpProvider
from tuppence.store.database import open_for_reading
from tuppence.store.desk import Desk
from tuppence.tools.base import ToolContext
from tuppence.tools.calling import run_tool
from tuppence.tools.sandbox import sandbox_problem

log = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class Peers:
    """The other actors, and the local tier."""

    ledger: LedgerPort
    desk: Desk
    router: RouterPort
    supervisor: SupervisorPort
    toolbox: Toolbox
    mcp: McpPort
    """The toolbox again, by a line that never repeats a call."""
    compressor: Compressor
    evaluator: Evaluator
    breakers: Breakers
    semaphore: RetrySemaphore
    local: LocalPort


class Host:
    def __init__(self, name: str, settings: Settings, peers: Peers) -> None:
        self._name = name
        self._providers: dict[Endpoint, HttpProvider] = {}
        self._connect(settings)
        self._services = Services(
            settings,
            peers.ledger,
            peers.desk,
            open_for_reading(settings.home.database),
            peers.router,
            peers.supervisor,
            peers.toolbox,
            peers.compressor,
            peers.evaluator,
            Lookout(peers.breakers, peers.semaphore),
            peers.local,
            self._providers,
            load_checks(settings.config.refine.python),
        )
        self._stores = Stores(settings, peers.mcp)
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._runs: dict[str, Run] = {}
        self._cancelled: set[str] = set()
        """Tasks cancelled while their claim was on its way."""
        self._settling: set[asyncio.Task[None]] = set()
        self._draining = False

    async def run(self, task_id: str) -> None:
        """Run a task until it rests. A second call for the same task only waits with the first."""
        if task_id not in self._jobs:
            self._jobs[task_id] = asyncio.create_task(self._run(task_id))
        await asyncio.shield(self._jobs[task_id])

    async def cancel(self, task_id: str) -> None:
        if run := self._runs.get(task_id):
            run.cancel()
        elif task_id in self._jobs:
            self._cancelled.add(task_id)

    async def watch(self, task_id: str, cursor: int, timeout_s: float) -> tuple[int, list[Progress]] | None:
        run = self._runs.get(task_id)
        return await run.feed.read(cursor, timeout_s) if run else None

    async def reload(self, settings: Settings) -> None:
        """Running tasks take them too, so that a corrected price holds from their next call."""
        self._connect(settings)
        self._services = replace(self._services, settings=settings)
        for run in self._runs.values():
            run.use(self._services)

    async def tool_names(self) -> list[str]:
        return [*(await self._stores.stock()).registry.tools]

    async def check_health(self) -> dict[str, str | None]:
        settings = self._services.settings
        context = ToolContext("", "", settings.home.path, secret_env=frozenset(settings.secrets))
        # Otherwise the servers need not be started for this.
        is_remote = any(each.health for each in settings.config.tools.options.values())
        registry = (await self._stores.stock()).registry if is_remote else self._stores.local
        checks = {name: tool.health for name, tool in registry.tools.items() if tool.health}
        outcomes = await asyncio.gather(
            *(run_tool(check, {}, context, DETAIL_CHARS) for check in checks.values())
        )
        return {
            name: None if o.status == "ok" else o.content for name, o in zip(checks, outcomes, strict=True)
        }

    async def drain(self, timeout_s: float) -> None:
        """Let calls and writes in flight end and be recorded, and start no more."""
        self._draining = True
        for run in self._runs.values():
            run.drain()
        if jobs := [*self._jobs.values(), *self._settling]:
            await asyncio.wait(jobs, timeout=timeout_s)

    async def close(self) -> None:
        await self._services.lookout.close()
        for job in (jobs := [*self._jobs.values(), *self._settling]):
            job.cancel()
        await asyncio.gather(
            *jobs, *(provider.close() for provider in self._providers.values()), return_exceptions=True
        )
        self._services.db.close()

    def _connect(self, settings: Settings) -> None:
        for model in settings.models.values():
            if model.endpoint and model.endpoint not in self._providers:
                self._providers[model.endpoint] = HttpProvider(model.endpoint)

    async def _run(self, task_id: str) -> None:
        try:
            await self._services.lookout.start()
            stock = await self._stores.stock()
            if not self._draining and (claim := await self._services.ledger.claim(task_id, self._name)):
                run = self._runs[task_id] = Run(self._services, task_id, claim, stock)
                if self._draining:
                    run.drain()
                if task_id in self._cancelled:
                    run.cancel()
                log.info("task %s: started, as %s", task_id, run.state.plan.kind)
                run.record(rest := await self._drive(run))
                await run.flush()
                status = rest.status if isinstance(rest, Ended) else "suspended"
                log.info("task %s: %s after %s", task_id, status, count(len(run.state.steps), "step"))
                await self._look_back(run, rest)
        except Superseded:
            log.info("task %s was taken over by another loop", task_id)
        finally:
            del self._jobs[task_id]
            self._cancelled.discard(task_id)
            if (ended := self._runs.pop(task_id, None)) and ended.left_to_end:
                self._settling.add(job := asyncio.create_task(self._settle_later(ended)))
                job.add_done_callback(self._settling.discard)

    async def _settle_later(self, run: Run) -> None:
        await asyncio.gather(*run.left_to_end, return_exceptions=True)
        with suppress(Superseded, Unavailable):  # The ledger takes a settlement from any epoch.
            await run.flush()

    async def _look_back(self, run: Run, rest: Ended | Suspended) -> None:
        if isinstance(rest, Ended) and rest.status not in UNFINISHED:
            try:
                await learn_from(run, rest)
            except Exception:
                log.exception("nothing was learned from task %s", run.state.id)

    async def _drive(self, run: Run) -> Ended | Suspended:
        if (crashes := run.state.fruitless_starts - 1) >= run.config.loop.max_crashes:
            return ending(
                run, Halt("failed", f"its loop died {crashes} times in a row before it got any further")
            )
        try:
            if (bash := kit_for(run, None).tools.get("Bash")) and bash.effect == "dangerous":
                cause = sandbox_problem() or "tools.bash_sandbox is off."
                run.notice(f"Bash has no sandbox here, so each command needs approval. {cause}")
            return await drive(run)
        except Draining:
            return Suspended()
        except (ConfigError, InvalidRequest) as error:
            return ending(run, Halt("failed", str(error)))
        except (Superseded, Unavailable):
            raise
        except Exception as error:
            log.exception("task %s failed", run.state.id)
            return ending(run, Halt("failed", run.scrub(f"internal error: {type(error).__name__}: {error}")))
