"""Runs blocking work on threads, off the event loop.

Each call gets its own daemon thread. A pool would fill up with hung calls, and Python waits for a pool's
threads at exit.
"""

import asyncio
import contextvars
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from tuppence.tools.base import ToolFailure, ToolOutcome
from tuppence.tools.output import outcome_of

T = TypeVar("T")

MAX_ABANDONED = 32
"""A thread cannot be killed, so this bounds what one tool that always hangs can leak."""
MAX_OUTSTANDING = 10_000


class Threads:
    """Runs one tool's blocking calls."""

    def __init__(self, name: str) -> None:
        self._name = name
        self._abandoned: list[threading.Thread] = []
        self._outstanding: dict[str | None, tuple[threading.Thread, asyncio.Future[Any]]] = {}

    async def run(self, work: Callable[[], T], key: str | None = None) -> T:
        """A call that is given up on keeps running. A later one with its `key` waits for it and gets its result."""
        self._abandoned = [thread for thread in self._abandoned if thread.is_alive()]
        result: asyncio.Future[T]
        if key in self._outstanding:
            thread, result = self._outstanding[key]
        elif len(self._abandoned) >= MAX_ABANDONED:
            cause = f"{self._name} was not run: {len(self._abandoned)} earlier calls are still hanging."
            raise ToolFailure(ToolOutcome(cause, "not_run"))
        else:
            thread, result = start_thread(self._name, work)
        if key is not None:
            self._outstanding[key] = (thread, result)
            if len(self._outstanding) > MAX_OUTSTANDING:
                del self._outstanding[next(iter(self._outstanding))]
        try:
            await asyncio.wait([result])
        except asyncio.CancelledError:
            if thread not in self._abandoned:
                self._abandoned.append(thread)
            # Retrieve any exception, or asyncio would log it as never retrieved.
            result.add_done_callback(asyncio.Future.exception)
            raise
        self._outstanding.pop(key, None)
        return result.result()


def start_thread(name: str, work: Callable[[], T]) -> tuple[threading.Thread, asyncio.Future[T]]:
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

    def main() -> None:
        value: T | ToolFailure
        try:
            value = work()
        except BaseException as error:
            # A future cannot carry StopIteration, and SystemExit would stop the event loop.
            value = ToolFailure(outcome_of(error))
        with suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            loop.call_soon_threadsafe(deliver, value)

    context = contextvars.copy_context()
    thread = threading.Thread(target=context.run, args=(main,), name=f"tool {name}", daemon=True)
    thread.start()
    return thread, result
