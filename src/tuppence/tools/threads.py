"""Runs blocking work on threads, off the event loop.

Each call has a daemon thread to itself. A pool of fixed size would fill up with hung calls, and Python waits for
a pool's threads at exit. A few threads are kept, since starting one takes longer than most calls.
"""

import asyncio
import contextvars
import os
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, TypeVar

from tuppence.tools.base import ToolFailure, ToolOutcome
from tuppence.tools.output import outcome_of

T = TypeVar("T")

MAX_ABANDONED = 32
"""A thread cannot be killed, so this bounds what one tool that always hangs can leak."""
MAX_OUTSTANDING = 10_000
MAX_IDLE = 8

_Inbox = SimpleQueue[tuple[str, Callable[[], Callable[[], None]]]]
"""A thread's next job: its name, and work that gives back how to report its result."""
_idle: list[_Inbox] = []
os.register_at_fork(after_in_child=_idle.clear)


class Threads:
    """Runs one tool's blocking calls."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._abandoned: set[asyncio.Future[Any]] = set()
        self._outstanding: dict[str | None, asyncio.Future[Any]] = {}

    async def run(
        self,
        work: Callable[[], T],
        key: str | None = None,
        when_late: Callable[[asyncio.Future[T]], None] | None = None,
    ) -> T:
        """A call that is given up on keeps running. A later one with its `key` waits for it and gets its result."""
        self._abandoned = {each for each in self._abandoned if not each.done()}
        result: asyncio.Future[T]
        if key in self._outstanding:
            result = self._outstanding[key]
        elif len(self._abandoned) >= MAX_ABANDONED:
            cause = f"{self._name} was not run: {len(self._abandoned)} earlier calls are still hanging."
            raise ToolFailure(ToolOutcome(cause, "not_run"))
        else:
            result = start_thread(self._name, work)
        if key is not None:
            self._outstanding[key] = result
            if len(self._outstanding) > MAX_OUTSTANDING:
                del self._outstanding[next(iter(self._outstanding))]
        try:
            await asyncio.wait([result])
        except asyncio.CancelledError:
            self._abandoned.add(result)
            # Retrieve any exception, or asyncio would log it as never retrieved.
            result.add_done_callback(asyncio.Future.exception)
            if when_late:
                result.add_done_callback(when_late)
            raise
        self._outstanding.pop(key, None)
        return result.result()

    def remembers(self, key: str) -> bool:
        return key in self._outstanding


def start_thread(name: str, work: Callable[[], T]) -> asyncio.Future[T]:
    """Run `work` with the caller's context variables. Whatever it raises arrives as a `ToolFailure`."""
    loop = asyncio.get_running_loop()
    result: asyncio.Future[T] = loop.create_future()

    def deliver(value: T | ToolFailure) -> None:
        if result.cancelled():
            return
        if isinstance(value, ToolFailure):
            result.set_exception(value)
        else:
            result.set_result(value)

    def attempt() -> Callable[[], None]:
        value: T | ToolFailure
        try:
            value = context.run(work)
        except BaseException as error:
            # A future cannot carry StopIteration, and SystemExit would stop the event loop.
            value = ToolFailure(outcome_of(error))

        def report() -> None:
            with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
                loop.call_soon_threadsafe(deliver, value)

        return report

    context = contextvars.copy_context()
    try:
        inbox = _idle.pop()
    except IndexError:
        threading.Thread(target=_serve, args=(inbox := _Inbox(),), daemon=True).start()
    inbox.put((f"tool {name}", attempt))
    return result


def _serve(inbox: _Inbox) -> None:
    is_kept = True
    while is_kept:
        threading.current_thread().name, attempt = inbox.get()
        report = attempt()
        # Before the report, so that the caller's next call finds this thread.
        if is_kept := len(_idle) < MAX_IDLE:
            _idle.append(inbox)
        report()
        del attempt, report  # An idle thread must not keep a large result alive.
