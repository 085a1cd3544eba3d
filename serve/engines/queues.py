"""The bounded queue in front of each engine that is not the embedded one."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine
from contextlib import aclosing
from typing import Any, Protocol, TypeAlias, TypeVar

from ray import serve
from ray.exceptions import RayError
from ray.serve.exceptions import RayServeException

from tuppence.actors.engines import FRESH_S, VLLM_APP, EngineState
from tuppence.config.gpu.memory_plan import Sizing
from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Loading, OnProgress, Progress
from tuppence.core.messages import Json
from tuppence.local.engine import Engine
from tuppence.serve.engines.server_engine import ServerEngine
from tuppence.serve.engines.vllm_engine import Send, VllmEngine
from tuppence.serve.vllm_app import Events

T = TypeVar("T")
Work: TypeAlias = Callable[[Engine, OnProgress], Coroutine[Any, Any, T | Failure]]

BATCHING_SERVER_TASKS = 8
"""Concurrent tasks on a server that batches, since its real capacity is not known."""


class EngineQueue(Protocol):
    async def run(self, work: Work[T], on_progress: OnProgress) -> T | Failure: ...


def _full(tasks: int) -> Failure:
    return Failure("busy", f"its queue is full, with {tasks} tasks running or waiting")


class ServerQueue:
    def __init__(self, engine: ServerEngine, max_queued: int) -> None:
        at_once = BATCHING_SERVER_TASKS if engine.batches else 1
        self._engine = engine
        self._slots = asyncio.Semaphore(at_once)
        self._capacity = at_once + max_queued
        self._tasks = 0

    async def run(self, work: Work[T], on_progress: OnProgress) -> T | Failure:
        if self._tasks >= self._capacity:
            return _full(self._tasks)
        self._tasks += 1
        try:
            async with self._slots:
                return await work(self._engine, on_progress)
        finally:
            self._tasks -= 1


class VllmQueue:
    """Tasks wait in Serve, where its autoscaler sees them. Serve has no time limit, so this class adds one."""

    def __init__(
        self,
        model: Model,
        sizing: Sizing,
        state: Callable[[], Awaitable[EngineState]],
        send: Send,
        max_queued: int,
        limit_s: float,
    ) -> None:
        self._model = model
        self._sizing = sizing
        self._state = state
        self._send = send
        self._max_queued = max_queued
        self._limit_s = limit_s
        self._tasks = 0
        self._last_output_at = 0.0

    async def run(self, work: Work[T], on_progress: OnProgress) -> T | Failure:
        state = await self._state()
        if state.is_down:
            return Failure("unreachable", state.detail)
        if self._tasks >= max(1, state.replicas) * self._sizing.tasks_per_replica + self._max_queued:
            return _full(self._tasks)
        self._tasks += 1
        call = asyncio.create_task(self._work(work, on_progress))
        try:
            return await self._watch(call, on_progress) or call.result()
        finally:
            self._tasks -= 1
            call.cancel()

    async def _work(self, work: Work[T], on_progress: OnProgress) -> T | Failure:
        shown = False

        def show(progress: Progress) -> None:
            nonlocal shown
            shown = True
            on_progress(progress)

        while (await self._state()).phase == "absent":  # noqa: ASYNC110, as another process deploys it
            await asyncio.sleep(FRESH_S)
        engine = VllmEngine(self._model, self._send_noting_output)
        outcome = await work(engine, show)
        # Retry on another replica, since a fallback model would cost money; but not once text has been shown.
        lost = isinstance(outcome, Failure) and outcome.cause == "unreachable"
        if lost and not shown and await self._has_a_replica():
            return await work(engine, on_progress)
        return outcome

    async def _has_a_replica(self) -> bool:
        await asyncio.sleep(2 * FRESH_S)
        return (await self._state()).phase == "ready"

    async def _send_noting_output(self, bodies: list[Json]) -> AsyncGenerator[Events | Failure, None]:
        async with aclosing(self._send(bodies)) as stream:
            async for events in stream:
                self._last_output_at = time.monotonic()
                yield events

    async def _watch(self, call: asyncio.Task[Any], on_progress: OnProgress) -> Failure | None:
        """Return when the call has ended, or with the reason to give up on it."""
        ready_at = loading_at = time.monotonic()
        while not call.done():
            state, now = await self._state(), time.monotonic()
            if state.is_down:
                return Failure("unreachable", state.detail)
            if state.phase == "ready":
                ready_at = now
                # A long queue is no fault while the engine is getting through it.
                if now - max(loading_at, self._last_output_at) > self._limit_s:
                    return Failure("timeout", f"vLLM has written nothing for {self._limit_s:g} s")
            else:
                loading_at = now
                on_progress(Loading(f"Loading {self._model.id} in vLLM"))
                if now - ready_at > (wait_s := self._sizing.config.load_wait_s):
                    return Failure("timeout", f"vLLM was still loading after {wait_s:g} s (vllm.load_wait_s)")
            await asyncio.wait([call], timeout=FRESH_S)
        return None


class ReplicaSender:
    """Sends a batch of requests to one vLLM replica, through Serve."""

    def __init__(self) -> None:
        self._handle: Any = None
        self._lookup_lock = asyncio.Lock()

    async def send(self, bodies: list[Json]) -> AsyncGenerator[Events | Failure, None]:
        stream: Any = None
        try:
            async with self._lookup_lock:
                if self._handle is None:
                    handle = await asyncio.to_thread(serve.get_app_handle, VLLM_APP)
                    self._handle = handle.options(stream=True)
            stream = self._handle.generate.remote(bodies)
            async for events in stream:
                yield events
            stream = None
        except (RayError, RayServeException) as error:
            yield Failure("unreachable", f"its replica was lost ({type(error).__name__})")
        finally:
            if stream is not None:
                stream.cancel()
