"""The Supervisor's body: which tasks run now, and on which loop. Its state is a cache of the database."""

import asyncio
import logging
import time
from collections import OrderedDict
from collections.abc import Callable, Mapping
from contextlib import suppress

from tuppence.agent.ports import LoopPort
from tuppence.core.errors import Overloaded, Unavailable
from tuppence.core.journal.events import Planned
from tuppence.core.keys import Key
from tuppence.core.origins import PERSON, Origin
from tuppence.core.requests import AnswerRequest, ApprovalRequest, ResumeRequest, TaskRequest
from tuppence.core.text import shorten
from tuppence.core.views import ACTIVE, Activity
from tuppence.features.routing.request import RouterPort
from tuppence.ledger.service import LedgerService
from tuppence.ledger.transactions import TaskPlacement
from tuppence.service.config import ServerConfig
from tuppence.store.changes import Change
from tuppence.supervisor.pool import Pool

log = logging.getLogger(__name__)

RETRY_S = 0.5
"""Between tries to reach a loop or the ledger while it restarts."""
WAKE_EVERY_S = 0.25
MAX_FAULTS = 3
"""A task fails once this many of its runs have ended in an error that is no outage."""
REASON_CHARS = 1000


class Dispatcher:
    def __init__(
        self,
        config: ServerConfig,
        ledger: LedgerService,
        router: RouterPort,
        loops: Mapping[str, LoopPort],
        spare: Callable[[str], LoopPort] | None = None,
    ) -> None:
        self._config = config
        self._ledger = ledger
        self._router = router
        self._pool = Pool(config, loops, spare)
        self._queue: OrderedDict[str, TaskPlacement] = OrderedDict()
        """A task goes back to the loop that last had it, where a write that timed out may still be running."""
        self._running: dict[str, asyncio.Task[None]] = {}
        self._woken: set[str] = set()
        """Tasks that were resumed while their last run was still ending."""
        self._waiting: set[str] = set()
        self._asking: set[str] = set()
        """Those that wait for an answer, perhaps for days. They need no waking, and do not keep the service up."""
        self._loop_of: dict[str, str] = {}
        """The loop of each running task."""
        self._subagents: dict[str, set[str]] = {}
        """Queued or running subagents, by parent. A parent only waits for them, and so takes no slot."""
        self._waker: asyncio.Task[None] | None = None
        self._courier: asyncio.Task[None] | None = None
        self._may_have_waves = False
        self._recovering = asyncio.Lock()
        self._closed = False
        self._last_busy = time.monotonic()

    async def submit(
        self,
        task_id: str,
        request: TaskRequest,
        idempotency_key: str | None,
        key: Key | None = None,
        origin: Origin = PERSON,
        along: Change[None] | None = None,
    ) -> str:
        await self._open()
        if len(self._queue) + len(self._running) >= self._config.max_queued + self._config.max_running:
            raise Overloaded(f"the queue is full, at {self._config.max_queued:,} tasks; try again later")
        plan = await self._router.plan(request)
        placement = await self._ledger.submit(task_id, request, plan, idempotency_key, key, origin, along)
        if placement.status == "queued":
            self._enqueue(placement)
        return placement.id

    async def delegate(self, task_id: str, request: TaskRequest, plan: Planned, share: float) -> None:
        """Taken even while the service drains, in which case the subagent starts when the service next does."""
        await self._recover()
        placement = await self._ledger.delegate(task_id, request, plan, share)
        if placement.status == "queued":
            self._enqueue(placement)

    async def resume(self, task_id: str, request: ResumeRequest, request_id: str) -> None:
        await self._open()
        self._enqueue(await self._ledger.resume(task_id, request, request_id))

    async def answer(self, task_id: str, approved: bool, request: ApprovalRequest, request_id: str) -> None:
        await self._open()
        self._enqueue(await self._ledger.answer(task_id, approved, request, request_id))

    async def respond(self, task_id: str, request: AnswerRequest, request_id: str, down: bool = False) -> str:
        """Returns the id of the task that goes on, which may be a subagent's parent."""
        await self._open()
        self._enqueue(placement := await self._ledger.respond(task_id, request, request_id, down))
        return placement.id

    async def cancel(self, task_id: str) -> None:
        await self._open()
        await self._let_go(await self._ledger.cancel(task_id))

    async def cancel_batch(self, batch_id: str) -> None:
        await self._open()
        for placement in await self._ledger.cancel_batch(batch_id):
            await self._let_go(placement)

    async def _let_go(self, placement: TaskPlacement) -> None:
        task_id = placement.id
        self._waiting.discard(task_id)
        self._asking.discard(task_id)
        if placement.status != "running":
            if self._queue.pop(task_id, None):
                self._untrack_subagent(placement)
        elif placement.loop and placement.loop in self._pool.loops:
            # The ledger has it on record, so a loop that cannot be told now learns of it with its next claim.
            with suppress(Unavailable):
                await self._pool.loops[placement.loop].cancel(task_id)
        await self._cancel_subagents(task_id)

    async def spare_loops(self) -> list[str]:
        await self._recover()
        return self._pool.spare_loops()

    async def activity(self) -> Activity:
        await self._recover()
        if self._queue or self._running or self._waiting or self._courier:
            self._last_busy = time.monotonic()
        return Activity(
            queued=len(self._queue),
            running=len(self._running),
            waiting=len(self._waiting) + len(self._asking),
            idle_s=time.monotonic() - self._last_busy,
        )

    async def close_if_idle(self) -> bool:
        """Stop taking tasks, unless some are queued or running."""
        await self._recover()
        self._closed |= not self._queue and not self._running
        return self._closed

    async def drain(self) -> None:
        self._closed = True
        await asyncio.gather(
            *(loop.drain(self._config.drain_s) for loop in self._pool.loops.values()), return_exceptions=True
        )

    async def close(self) -> None:
        """Stop supervising. The tasks stay as the ledger has them."""
        self._closed = True
        for job in (jobs := [*self._running.values(), *filter(None, [self._waker, self._courier])]):
            job.cancel()
        await asyncio.gather(*jobs, return_exceptions=True)

    async def check_open(self) -> None:
        await self._recover()
        if self._closed:
            raise Unavailable("the service is stopping")

    async def _open(self) -> None:
        await self.check_open()
        self._last_busy = time.monotonic()

    async def _recover(self) -> None:
        async with self._recovering:
            if self._waker:
                return
            for task in await self._ledger.unfinished():
                if task.status in ACTIVE:
                    self._track_subagent(task)
                if task.status == "running":
                    # Back to the loop that may still be running it, and past the queue: it may have holds open.
                    self._start(task)
                elif task.status == "queued":
                    self._add_to_queue(task)
                else:
                    (self._asking if task.asks else self._waiting).add(task.id)
            self._waker = asyncio.create_task(self._wake_for_ever())
            self._look_for_waves()
            self._fill()

    def _enqueue(self, task: TaskPlacement) -> None:
        self._waiting.discard(task.id)
        self._asking.discard(task.id)
        if task.id in self._running:
            self._woken.add(task.id)
        else:
            self._track_subagent(task)
            self._add_to_queue(task)
            self._fill()

    def _add_to_queue(self, task: TaskPlacement) -> None:
        self._queue[task.id] = task
        # A subagent goes first, since its parent has already waited its turn.
        self._queue.move_to_end(task.id, last=task.parent_id is None)

    def _track_subagent(self, task: TaskPlacement) -> None:
        if task.parent_id:
            self._subagents.setdefault(task.parent_id, set()).add(task.id)

    def _untrack_subagent(self, task: TaskPlacement) -> None:
        if task.parent_id and task.parent_id in self._subagents:
            self._subagents[task.parent_id].discard(task.id)
            if not self._subagents[task.parent_id]:
                del self._subagents[task.parent_id]

    async def _cancel_subagents(self, task_id: str) -> None:
        for subagent in await self._ledger.subagents(task_id):
            await self.cancel(subagent)

    async def _wake_for_ever(self) -> None:
        while not self._closed:
            await asyncio.sleep(WAKE_EVERY_S)
            try:
                if self._waiting or self._courier:
                    for task in await self._ledger.wake_due():
                        self._enqueue(task)
            except Exception as error:
                log.warning("deferred tasks could not be woken: %s", error)

    def _look_for_waves(self) -> None:
        self._may_have_waves = True
        self._courier = self._courier or asyncio.create_task(self._carry_waves())

    async def _carry_waves(self) -> None:
        """Keep the first loop carrying parked calls, through its restarts, until the ledger has none."""
        while self._may_have_waves and not self._closed:
            self._may_have_waves = False
            try:
                if await self._ledger.has_waves():
                    self._may_have_waves = True
                    await next(iter(self._pool.loops.values())).carry_waves()
                    await asyncio.sleep(WAKE_EVERY_S)  # A loop that is draining returns at once.
            except Exception as error:
                log.warning("parked calls will be taken up again: %s", error)
                self._may_have_waves = True
                await asyncio.sleep(RETRY_S)
        self._courier = None

    def _fill(self) -> None:
        while self._queue and not self._closed:
            parents = sum(parent in self._running for parent in self._subagents)
            if len(self._running) - parents >= self._config.max_running:
                return
            self._start(self._queue.popitem(last=False)[1])

    def _start(self, task: TaskPlacement) -> None:
        parent_loop = self._loop_of.get(task.parent_id or "")
        loop = self._pool.take(task.loop, task.status == "running", task.parent_id is not None, parent_loop)
        self._loop_of[task.id] = loop
        self._running[task.id] = asyncio.create_task(self._supervise(task, loop))

    async def _run(self, task_id: str, loop: str, is_last_try: bool) -> None:
        try:
            await self._pool.loops[loop].run(task_id)
        except Exception as error:
            if isinstance(error, Unavailable) or not is_last_try:
                raise
            await self._ledger.fail(task_id, shorten(str(error) or type(error).__name__, REASON_CHARS))

    async def _supervise(self, task: TaskPlacement, loop: str) -> None:
        """Keep a task on its loop, through that loop's restarts, until the ledger says that it is no longer active."""
        faults = 0
        try:
            while not self._closed:
                self._woken.discard(task.id)
                try:
                    await self._run(task.id, loop, is_last_try=faults + 1 >= MAX_FAULTS)
                    placement = await self._ledger.placement(task.id)
                    status = placement.status
                    if status in ("failed", "cancelled"):
                        await self._cancel_subagents(task.id)
                except Exception as error:
                    faults += not isinstance(error, Unavailable)
                    if faults > MAX_FAULTS:
                        log.error("task %s can be neither run nor ended until a restart: %s", task.id, error)
                        return
                    log.warning("task %s will be taken up again: %s", task.id, error)
                    await asyncio.sleep(RETRY_S)
                    continue
                if status != "done":
                    self._look_for_waves()
                if status not in ACTIVE and task.id not in self._woken:
                    if status in ("waiting", "deferred"):
                        (self._asking if placement.asks else self._waiting).add(task.id)
                    return
        finally:
            self._pool.release(loop)
            self._untrack_subagent(task)
            del self._running[task.id], self._loop_of[task.id]
            self._last_busy = time.monotonic()
            self._fill()
