"""The Python client. It finds the service of `TUPPENCE_HOME`, and starts it if there is none."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import aclosing, closing
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any, Self, Unpack

import httpx2

from tuppence.config.home import Home
from tuppence.config.network import client_options
from tuppence.core.errors import LedgerUnusable, Overloaded, Unavailable
from tuppence.core.paths import typed_path
from tuppence.core.views import ACTIVE, Batch, Budget, Conditions, Event, PlaceList, PlaceTest, Task, TaskPage
from tuppence.features.memory.views import Memories, Memory
from tuppence.files.views import Files, Undone
from tuppence.quotes.views import Quote
from tuppence.service import file_operations
from tuppence.service import memory_operations as memory_ops
from tuppence.service import operations as ops
from tuppence.service.control import ensure_service
from tuppence.service.operations import Operation, OverrideOptions, ResumeOptions, TaskOptions, V, quote_for
from tuppence.service.record import Record
from tuppence.service.schedule_calls import AsyncScheduleCalls, ScheduleCalls
from tuppence.webhooks.views import Hooks

LONG_POLL_S = 30
PATIENCE_S = 30
"""How long a call that is safe to repeat is tried while parts of the service restart."""
PAUSE_S, MAX_PAUSE_S = 0.25, 5
CROWDED_PAUSE_S = 1
"""Between tries for a stream of events, while the service has all that it allows."""

_INTERRUPTIONS = (httpx2.TransportError, Unavailable)


def pause_s(task: Task) -> float:
    """Before asking again about a task. The service does not keep a request open for a deferred one."""
    waited_s = time.time() - task.updated_at.timestamp()
    return min(MAX_PAUSE_S, max(PAUSE_S, waited_s / 10)) if task.status == "deferred" else 0


class _Connection:
    def __init__(
        self,
        url: str | None = None,
        token: str | None = None,
        *,
        home: str | PathLike[str] | None = None,
        config: str | PathLike[str] | None = None,
    ) -> None:
        """With a `url`, that service is used and none is started. `config` applies to a service that is started."""
        self.home = Home(typed_path(home).resolve()) if home else Home.default()
        self._url = url.rstrip("/") if url else None
        self._token = token or self.home.token()
        self._config = Path(config) if config else None

    @property
    def _http_options(self) -> dict[str, Any]:
        # Plain HTTP needs no certificates, which are slow to load, and the local service needs no proxy.
        is_tls = self._url and self._url.startswith("https")
        options = client_options(self._url) if self._url and is_tls else {"trust_env": False, "verify": False}
        return options | {"limits": httpx2.Limits(max_connections=None)}

    def _locate(self, start: bool) -> str:
        if self._url:
            return self._url
        record = ensure_service(self.home, self._config) if start else Record.read(self.home)
        if record is None:
            raise _Stopped("the service has stopped; unfinished tasks go on when it is next started")
        if not record.url:
            raise Unavailable("the service is starting")
        return record.url

    def _give_up_if_due(self, error: Exception, repeatable: bool, failing_since: float) -> None:
        unsent = isinstance(error, httpx2.ConnectError)
        may_retry = (repeatable or unsent) and not isinstance(error, _Stopped | LedgerUnusable)
        if may_retry and time.monotonic() - failing_since <= PATIENCE_S:
            return
        if isinstance(error, Unavailable):
            raise error
        raise Unavailable(f"the service does not answer: {error!r}")


class _Stopped(Unavailable):
    """Whoever stopped the service meant to, so a wait for a task does not start it again."""


class Client(_Connection, ScheduleCalls):
    @cached_property
    def _http(self) -> httpx2.Client:
        return httpx2.Client(**self._http_options)

    def run(self, prompt: str, **options: Unpack[TaskOptions]) -> Task:
        """Submit a task, and return it when it is no longer queued, running or, with a deadline, deferred."""
        task = self.send(ops.waiting(ops.submit(prompt, options), LONG_POLL_S))
        return self.wait(task.id) if task.status in ACTIVE or task.is_biding_time else task

    def submit(self, prompt: str, **options: Unpack[TaskOptions]) -> Task:
        return self.send(ops.submit(prompt, options))

    def quote(self, prompt: str, **options: Unpack[TaskOptions]) -> Quote:
        """The route that this task would take, and its likely cost. Nothing is spent."""
        return self.send(quote_for(ops.submit(prompt, options)))

    def get(self, task_id: str) -> Task:
        return self.send(ops.get(task_id))

    def wait(self, task_id: str) -> Task:
        task = self.get(task_id)
        while task.status in ACTIVE or task.is_biding_time:
            time.sleep(pause_s(task))
            task = self.send(ops.get(task_id, LONG_POLL_S), start=False)
        return task

    def tasks(
        self,
        limit: int = 50,
        cursor: str | None = None,
        status: str | None = None,
        *,
        origin: str | None = None,
        search: str | None = None,
    ) -> TaskPage:
        return self.send(ops.tasks(limit, cursor, status, origin, search))

    def cancel(self, task_id: str) -> Task:
        return self.send(ops.cancel(task_id))

    def cancel_batch(self, batch_id: str) -> Batch:
        """Cancel every unfinished task that names this `batch`."""
        return self.send(ops.cancel_batch(batch_id))

    def feedback(self, task_id: str, good: bool, comment: str | None = None) -> Task:
        """Say whether an ended task was done well, which the router learns from."""
        return self.send(ops.feedback(task_id, good, comment))

    def resume(self, task_id: str, **options: Unpack[ResumeOptions]) -> Task:
        """Queue a stopped task again. `budget_usd` and `max_steps` are new totals."""
        return self.send(ops.resume(task_id, options))

    def approve(self, task_id: str, approval_id: str | None = None, message: str | None = None) -> Task:
        return self.send(ops.answer(task_id, "approve", approval_id, message))

    def deny(self, task_id: str, approval_id: str | None = None, message: str | None = None) -> Task:
        return self.send(ops.answer(task_id, "deny", approval_id, message))

    def memories(self, status: str | None = None) -> Memories:
        return self.send(memory_ops.memories(status))

    def add_memory(self, fact: str, key: str | None = None) -> Memory:
        return self.send(memory_ops.add(fact, key))

    def edit_memory(self, memory_id: int, fact: str) -> Memory:
        return self.send(memory_ops.edit(memory_id, fact))

    def accept_memory(self, memory_id: int) -> Memory:
        return self.send(memory_ops.accept(memory_id))

    def delete_memory(self, memory_id: int) -> Memory:
        return self.send(memory_ops.delete(memory_id))

    def hooks(self) -> Hooks:
        """Each hook, with its latest deliveries and what it has spent."""
        return self.send(Operation("GET", "/v1/hooks", Hooks))

    def files(self, task_id: str) -> Files:
        """What the task made, changed or deleted in its workspace."""
        return self.send(file_operations.files(task_id))

    def download(self, task_id: str, path: str) -> bytes:
        """One of those files, as the task left it."""
        return self.send(file_operations.download(task_id, path)).data

    def diff(self, task_id: str) -> str:
        return self.send(file_operations.diff(task_id)).data.decode(errors="replace")

    def undo(self, task_id: str, *, force: bool = False) -> Undone:
        """Revert the task's changes to files. Unless forced, it refuses to overwrite a later change."""
        return self.send(file_operations.undo(task_id, force))

    def answer(self, task_id: str, text: str, question_id: str | None = None) -> Task:
        """Answer what a task has asked. With a `question_id` that is no longer open, raises `Conflict`."""
        return self.send(ops.respond(task_id, text, question_id))

    def places(self) -> PlaceList:
        """Those that `notify` may name."""
        return self.send(ops.places())

    def test_place(self, name: str) -> PlaceTest:
        return self.send(ops.place_test(name))

    def budget(self) -> Budget:
        return self.send(ops.budget())

    def override(self, **options: Unpack[OverrideOptions]) -> Conditions:
        """Change the operator's overrides. With no arguments, only read them."""
        return self.send(ops.override(options))

    def events(self, task_id: str, after_seq: int = 0, *, live: bool = False) -> Iterator[Event]:
        """The task's journal as it grows, while the task is queued or running. A broken stream is resumed."""
        self.get(task_id)
        failing_since = None
        while True:
            try:
                request = ops.events(task_id, after_seq, live).request(self._locate(start=False), self._token)
                with closing(self._http.send(request, stream=True)) as response:
                    if response.is_error:
                        response.read()
                        raise ops.error_in(response)
                    failing_since = None
                    for sse in httpx2.EventSource(response, None):
                        if sse.data:
                            yield (event := ops.event_of(sse))
                            after_seq = event.seq or after_seq
                if self.send(ops.get(task_id), start=False).status not in ACTIVE:
                    return
            except Overloaded:
                time.sleep(CROWDED_PAUSE_S)
            except _INTERRUPTIONS as error:
                self._give_up_if_due(error, True, failing_since := failing_since or time.monotonic())
                time.sleep(PAUSE_S)

    def send(self, operation: Operation[V], start: bool = True) -> V:
        failing_since = None
        while True:
            url = self._locate(start) if start else None
            try:
                request = operation.request(url or self._locate(False), self._token)
                return operation.parse(self._http.send(request))
            except _INTERRUPTIONS as error:
                failing_since = failing_since or time.monotonic()
                self._give_up_if_due(error, operation.repeatable, failing_since)
                time.sleep(PAUSE_S)

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


class AsyncClient(_Connection, AsyncScheduleCalls):
    """`Client`, with coroutines."""

    @cached_property
    def _http(self) -> httpx2.AsyncClient:
        return httpx2.AsyncClient(**self._http_options)

    @cached_property
    def _starting(self) -> asyncio.Lock:
        return asyncio.Lock()

    async def run(self, prompt: str, **options: Unpack[TaskOptions]) -> Task:
        task = await self.send(ops.waiting(ops.submit(prompt, options), LONG_POLL_S))
        return await self.wait(task.id) if task.status in ACTIVE or task.is_biding_time else task

    async def submit(self, prompt: str, **options: Unpack[TaskOptions]) -> Task:
        return await self.send(ops.submit(prompt, options))

    async def quote(self, prompt: str, **options: Unpack[TaskOptions]) -> Quote:
        return await self.send(quote_for(ops.submit(prompt, options)))

    async def get(self, task_id: str) -> Task:
        return await self.send(ops.get(task_id))

    async def wait(self, task_id: str) -> Task:
        task = await self.get(task_id)
        while task.status in ACTIVE or task.is_biding_time:
            await asyncio.sleep(pause_s(task))
            task = await self.send(ops.get(task_id, LONG_POLL_S), start=False)
        return task

    async def tasks(
        self,
        limit: int = 50,
        cursor: str | None = None,
        status: str | None = None,
        *,
        origin: str | None = None,
        search: str | None = None,
    ) -> TaskPage:
        return await self.send(ops.tasks(limit, cursor, status, origin, search))

    async def cancel(self, task_id: str) -> Task:
        return await self.send(ops.cancel(task_id))

    async def cancel_batch(self, batch_id: str) -> Batch:
        return await self.send(ops.cancel_batch(batch_id))

    async def feedback(self, task_id: str, good: bool, comment: str | None = None) -> Task:
        return await self.send(ops.feedback(task_id, good, comment))

    async def resume(self, task_id: str, **options: Unpack[ResumeOptions]) -> Task:
        return await self.send(ops.resume(task_id, options))

    async def approve(self, task_id: str, approval_id: str | None = None, message: str | None = None) -> Task:
        return await self.send(ops.answer(task_id, "approve", approval_id, message))

    async def deny(self, task_id: str, approval_id: str | None = None, message: str | None = None) -> Task:
        return await self.send(ops.answer(task_id, "deny", approval_id, message))

    async def memories(self, status: str | None = None) -> Memories:
        return await self.send(memory_ops.memories(status))

    async def add_memory(self, fact: str, key: str | None = None) -> Memory:
        return await self.send(memory_ops.add(fact, key))

    async def edit_memory(self, memory_id: int, fact: str) -> Memory:
        return await self.send(memory_ops.edit(memory_id, fact))

    async def accept_memory(self, memory_id: int) -> Memory:
        return await self.send(memory_ops.accept(memory_id))

    async def delete_memory(self, memory_id: int) -> Memory:
        return await self.send(memory_ops.delete(memory_id))

    async def hooks(self) -> Hooks:
        return await self.send(Operation("GET", "/v1/hooks", Hooks))

    async def files(self, task_id: str) -> Files:
        return await self.send(file_operations.files(task_id))

    async def download(self, task_id: str, path: str) -> bytes:
        return (await self.send(file_operations.download(task_id, path))).data

    async def diff(self, task_id: str) -> str:
        return (await self.send(file_operations.diff(task_id))).data.decode(errors="replace")

    async def undo(self, task_id: str, *, force: bool = False) -> Undone:
        return await self.send(file_operations.undo(task_id, force))

    async def answer(self, task_id: str, text: str, question_id: str | None = None) -> Task:
        return await self.send(ops.respond(task_id, text, question_id))

    async def places(self) -> PlaceList:
        return await self.send(ops.places())

    async def test_place(self, name: str) -> PlaceTest:
        return await self.send(ops.place_test(name))

    async def budget(self) -> Budget:
        return await self.send(ops.budget())

    async def override(self, **options: Unpack[OverrideOptions]) -> Conditions:
        return await self.send(ops.override(options))

    async def events(self, task_id: str, after_seq: int = 0, *, live: bool = False) -> AsyncIterator[Event]:
        await self.get(task_id)
        failing_since = None
        while True:
            try:
                request = ops.events(task_id, after_seq, live).request(self._locate(start=False), self._token)
                async with aclosing(await self._http.send(request, stream=True)) as response:
                    if response.is_error:
                        await response.aread()
                        raise ops.error_in(response)
                    failing_since = None
                    async for sse in httpx2.EventSource(response, None):
                        if sse.data:
                            yield (event := ops.event_of(sse))
                            after_seq = event.seq or after_seq
                if (await self.send(ops.get(task_id), start=False)).status not in ACTIVE:
                    return
            except Overloaded:
                await asyncio.sleep(CROWDED_PAUSE_S)
            except _INTERRUPTIONS as error:
                self._give_up_if_due(error, True, failing_since := failing_since or time.monotonic())
                await asyncio.sleep(PAUSE_S)

    async def send(self, operation: Operation[V], start: bool = True) -> V:
        failing_since = None
        while True:
            url = None
            if start and not self._url:
                async with self._starting:
                    url = await asyncio.to_thread(self._locate, start)
            try:
                request = operation.request(url or self._locate(False), self._token)
                return operation.parse(await self._http.send(request))
            except _INTERRUPTIONS as error:
                failing_since = failing_since or time.monotonic()
                self._give_up_if_due(error, operation.repeatable, failing_since)
                await asyncio.sleep(PAUSE_S)

    async def aclose(self) -> None:
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()
