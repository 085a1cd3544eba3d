"""Runs the worker's calls, keeps its pulse, and ends it when only that can stop a call that hangs."""

import asyncio
import math
import os
import sys
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.toolbox.worker.loading import Entries, Entry
from tuppence.toolbox.worker.shared_loop import SharedLoop, call_id
from tuppence.tools.base import ToolFailure, ToolOutcome
from tuppence.tools.child import unpacked
from tuppence.tools.output import masked_and_clipped
from tuppence.tools.python import late_results
from tuppence.tools.python.decorator import running_call
from tuppence.tools.python.functions import finished
from tuppence.tools.python.pulse import TICK_S, Pulse

INTERRUPT_S = 1.0
"""How long the shared loop must have stood still before a cancelled call on it is interrupted."""
READ_GRACE_S, WRITE_GRACE_S = 2.0, 600.0
"""How long a call may run on past its timeout."""
STUCK_S = 10.0
"""How long the shared loop may be held up by code that nobody waits for."""
BUSY_S = 60.0
"""How long a hung call is put up with for the sake of other reads. Writes are always let end."""


@dataclass(eq=False, slots=True)
class Call:
    request: Json
    task: asyncio.Task[None] | None = None
    is_on_loop: bool = False
    """It waits for the shared loop, or runs on it."""
    hung_at: float = math.inf
    """When it will count as hung. Set once its caller has gone."""
    was_interrupted: bool = False

    @property
    def is_wanted(self) -> bool:
        return self.hung_at == math.inf

    def shown(self, outcome: ToolOutcome) -> ToolOutcome:
        return masked_and_clipped(outcome, self.request["context"]["secret_env"], self.request["max_chars"])


class Calls:
    """Used from the control thread, which runs none of the operator's code."""

    def __init__(self, entries: Entries, shared: SharedLoop, pulse: Pulse, folder: Path) -> None:
        self._folder = folder
        self._entries = entries
        self._shared = shared
        self._pulse = pulse
        self._open: set[Call] = set()
        self._running: dict[int, Call] = {}
        """Those in the operator's code. A thread outlasts its call's cancellation."""
        self._lock = threading.Lock()

    async def run(self, call: Call, may_begin: Callable[[], Awaitable[object]]) -> ToolOutcome:
        request = call.request
        entry = self._entries[request["kind"], request["name"]]
        call_id.set(request["id"])
        running_call.set(unpacked(request["context"]))
        self._open.add(call)
        try:
            # The sender of an old request may have given up, and run it elsewhere.
            if request["runs_once"] or time.monotonic() - request["sent_at"] > TICK_S:
                if entry.is_async and self._loop_may_be_held():
                    await self._on_loop(call, lambda: "")  # Waits while it can still be run elsewhere.
                await may_begin()
            if entry.is_async:
                return await self._on_loop(call, lambda: entry.start(request["arguments"]))
            result = await self._on_thread(call, entry)
            return (
                ToolOutcome(result) if isinstance(result, str) else await self._on_loop(call, lambda: result)
            )
        except ToolFailure as failure:
            return failure.outcome
        finally:
            self._open.discard(call)

    def abandon(self, call: Call) -> None:
        request = call.request
        grace_s = WRITE_GRACE_S if request["is_write"] else READ_GRACE_S
        call.hung_at = max(time.monotonic(), request["sent_at"] + request["timeout_s"]) + grace_s
        if call.is_on_loop:
            self._shared.cancel(request["id"])
        elif call.task:
            call.task.cancel()

    def tick(self) -> None:
        asyncio.get_running_loop().call_later(TICK_S, self.tick)
        now, pulse = time.monotonic(), self._pulse
        pulse.blocker = self._shared.running_call()
        # After a freeze, the shared loop has not yet had its turn.
        still_s = pulse.beat_at - pulse.loop_beat_at if now - pulse.beat_at < 3 * TICK_S else 0
        pulse.beat_at = now
        with self._lock:
            blocker, calls = self._running.get(pulse.blocker), {*self._open, *self._running.values()}
        if blocker and not (blocker.is_wanted or blocker.was_interrupted) and still_s > INTERRUPT_S:
            blocker.was_interrupted = True
            self._shared.interrupt(pulse.blocker)
            return
        is_stuck = still_s > STUCK_S and (blocker is None or blocker.hung_at < now)
        hung = [
            call for call in calls if call.hung_at < now and not (call.is_on_loop and still_s > INTERRUPT_S)
        ]
        if not (hung or is_stuck):
            return
        others = [call for call in calls if call.hung_at >= now and not (is_stuck and call.is_on_loop)]
        is_urgent = is_stuck or any(now - call.hung_at > BUSY_S for call in hung)
        if not any(call.request["runs_once"] or not is_urgent for call in others):
            cause = f"a call of {hung[0].request['name']} hangs" if hung else "its event loop is blocked"
            print(f"The tools' worker is ending, because {cause}.", file=sys.stderr, flush=True)
            os._exit(0)

    def _loop_may_be_held(self) -> bool:
        is_late = time.monotonic() - self._pulse.loop_beat_at > 2 * TICK_S
        return is_late or any(call.is_on_loop for call in self._open)

    async def _on_thread(self, call: Call, entry: Entry) -> str | Awaitable[str]:
        def work() -> str | Awaitable[str]:
            with self._noted(call):
                return entry.start(call.request["arguments"])

        def keep(result: asyncio.Future[str | Awaitable[str]]) -> None:
            error = result.exception()
            if isinstance(error, ToolFailure) or isinstance(result.result(), str):
                outcome = (
                    error.outcome if isinstance(error, ToolFailure) else ToolOutcome(str(result.result()))
                )
                late_results.keep(self._folder, key, call.shown(outcome))

        if not call.request["is_write"]:
            return await entry.threads.run(work)
        key = running_call.get().idempotency_key
        if not entry.threads.remembers(key) and (outcome := late_results.take(self._folder, key)):
            raise ToolFailure(outcome)
        try:
            return await entry.threads.run(work, key, keep)
        finally:
            if not entry.threads.remembers(key):  # It has been delivered.
                late_results.take(self._folder, key)

    async def _on_loop(self, call: Call, start: Callable[[], str | Awaitable[str]]) -> ToolOutcome:
        async def work() -> str:
            if not call.is_wanted:
                raise asyncio.CancelledError
            with self._noted(call):
                return await finished(start())

        call.is_on_loop = True
        outcome = await self._shared.submit(work)
        call.is_on_loop = False
        if not call.is_wanted:
            raise asyncio.CancelledError
        return outcome

    @contextmanager
    def _noted(self, call: Call) -> Iterator[None]:
        with self._lock:
            self._running[call.request["id"]] = call
            self._note_alone()
        try:
            yield
        finally:
            with self._lock:
                del self._running[call.request["id"]]
                self._note_alone()

    def _note_alone(self) -> None:
        self._pulse.alone = next(iter(self._running)) if len(self._running) == 1 else 0
