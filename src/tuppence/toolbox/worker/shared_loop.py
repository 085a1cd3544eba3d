"""The event loop that async tools share. It has the main thread, where a signal can interrupt a call that blocks."""

import asyncio
import signal
import threading
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from typing import Any, NoReturn
from weakref import WeakKeyDictionary

from tuppence.tools.base import ToolOutcome
from tuppence.tools.output import outcome_of
from tuppence.tools.python.pulse import TICK_S, Pulse

call_id: ContextVar[int] = ContextVar("call_id", default=0)


class SharedLoop:
    def __init__(self, pulse: Pulse) -> None:
        self._pulse = pulse
        self._loop = asyncio.new_event_loop()
        self._owners: WeakKeyDictionary[asyncio.Future[Any], int] = WeakKeyDictionary()
        self._tasks: dict[int, asyncio.Task[None]] = {}
        self._to_interrupt = 0
        self._loop.set_task_factory(self._new_task)
        asyncio.set_event_loop(self._loop)

    def run_forever(self) -> NoReturn:
        signal.signal(signal.SIGUSR1, self._raise_in_blocker)
        self._beat()
        while True:
            with suppress(SystemExit, KeyboardInterrupt):  # From a task that a tool started.
                self._loop.run_forever()

    def submit(self, work: Callable[[], Awaitable[str]]) -> asyncio.Future[ToolOutcome]:
        """From another loop, whose context variables the work gets."""
        result: asyncio.Future[ToolOutcome] = asyncio.get_running_loop().create_future()
        outcome = ToolOutcome("CancelledError: the tool was cancelled from within.", "broken")

        async def attempt() -> None:
            nonlocal outcome
            try:
                outcome = ToolOutcome(await work())
            except (asyncio.CancelledError, GeneratorExit):
                raise
            except BaseException as error:
                outcome = outcome_of(error)

        def deliver(_: object) -> None:
            self._tasks.pop(call_id.get(), None)
            result.get_loop().call_soon_threadsafe(result.set_result, outcome)

        def start() -> None:
            task = self._tasks[call_id.get()] = self._loop.create_task(attempt())
            task.add_done_callback(deliver)

        self._loop.call_soon_threadsafe(start)
        return result

    def cancel(self, call: int) -> None:
        self._loop.call_soon_threadsafe(lambda: call in self._tasks and self._tasks[call].cancel())

    def interrupt(self, call: int) -> None:
        """Raise CancelledError in a call that never reaches an `await`."""
        self._to_interrupt = call
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGUSR1)

    def running_call(self) -> int:
        """The call whose code has the loop now, or 0."""
        task = asyncio.current_task(self._loop)
        return self._owners.get(task, 0) if task else 0

    def _raise_in_blocker(self, *_: object) -> None:
        call, self._to_interrupt = self._to_interrupt, 0
        if call and call == self.running_call():
            if self._tasks.get(call) is asyncio.current_task(self._loop):
                del self._tasks[call]  # The cancellation that is on its way would cut its `finally` short.
            raise asyncio.CancelledError

    def _new_task(self, loop: asyncio.AbstractEventLoop, coroutine: Any, **options: Any) -> asyncio.Task[Any]:
        task = asyncio.Task(coroutine, loop=loop, **options)
        self._owners[task] = call_id.get()
        return task

    def _beat(self) -> None:
        self._pulse.loop_beat_at = time.monotonic()
        self._loop.call_later(TICK_S, self._beat)
