"""Calls the operator's functions in the worker, and carries them through its crashes and stalls."""

import asyncio
import json
import os
import pickle
import time
import weakref
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.tools.base import Tool, ToolContext, ToolFailure, ToolLimits, ToolOutcome
from tuppence.tools.child import packed
from tuppence.tools.config import ToolOptionsConfig, options_for
from tuppence.tools.process import content_of
from tuppence.tools.python import late_results
from tuppence.tools.python.apart import run_apart
from tuppence.tools.python.connection import GO, READY, Connection, encoded
from tuppence.tools.python.description import Contents, Description, Run, Target
from tuppence.tools.python.pulse import CONTENTS, SOCKET, TICK_S, open_pulse, spared
from tuppence.tools.python.stopwatch import Stopwatch

MAX_IDLE_CONNECTIONS = 32
MAX_APART = 8
"""How many calls one caller runs in processes of their own, each of which imports the operator's file."""
MAX_SUSPECTS = 1000
CLEANUP_S = 1.8
"""How long a cancelled async call is given for its `finally` blocks."""

_DIED = "The process that runs the tools died during this call, which may or may not have had its effect."


@dataclass(frozen=True, slots=True)
class Terms:
    """How one function's calls are run."""

    target: Target
    timeout_s: float
    is_write: bool = False
    runs_once: bool = False
    """Once begun it is not run again from here, since it writes or costs money."""
    is_retried: bool = True
    """The loop may try it again without asking a person."""


class WorkerClient:
    def __init__(self, folder: Path, limits: ToolLimits) -> None:
        self.contents: Contents = pickle.loads((folder / CONTENTS).read_bytes())
        self._folder = folder
        self._limits = limits
        self._pulse = open_pulse(folder)
        self._idle: list[Connection] = []
        self._suspects: dict[int, None] = {}
        """Calls that may have crashed or blocked the worker. Each runs apart until it has ended well."""
        self._apart_slots = asyncio.Semaphore(MAX_APART)
        weakref.finalize(self, _close_all, self._idle)

    def as_tool(self, described: Description, options: Mapping[str, ToolOptionsConfig]) -> Tool:
        own, given = described.options, options_for(described.options.name, options)
        timeout_s = own.timeout_s or self._limits.timeout_s
        is_write = (given.effect or own.effect) != "read"
        is_priced = bool(own.cost_nanousd if given.cost_usd is None else given.cost_usd)
        is_retried = not is_write or (own.idempotent if given.idempotent is None else given.idempotent)
        terms = Terms(
            described.target, given.timeout_s or timeout_s, is_write, is_write or is_priced, is_retried
        )

        def calling(terms: Terms) -> Run:
            return lambda arguments, context: self.call(terms, arguments, context)

        async def run_isolated(arguments: Json, context: ToolContext) -> str:
            return await run_apart(terms.target, arguments, context, self._limits, self.contents.sources)

        run = run_isolated if own.isolated else calling(terms)
        check = calling(Terms(described.health, timeout_s)) if described.health else None
        return described.as_tool(run, check, self._limits, keeps_time=True)

    async def call(self, terms: Terms, arguments: Json, context: ToolContext) -> str:
        """Raises ToolFailure, or TimeoutError once the call itself has had `timeout_s`."""
        is_suspect = self._suspects and _mark(terms, arguments) in self._suspects
        if not is_suspect and (outcome := await self._in_worker(terms, arguments, context)):
            return content_of(outcome)
        if terms.is_write and (outcome := late_results.take(self._folder, context.idempotency_key)):
            return content_of(outcome)
        async with self._apart_slots:
            try:
                result = await run_apart(
                    terms.target, arguments, context, self._limits, self.contents.sources, terms.timeout_s
                )
            except (TimeoutError, ToolFailure) as error:
                if isinstance(error, TimeoutError) or error.outcome.status == "unknown":
                    self._suspect(terms, arguments)
                else:
                    self._suspects.pop(_mark(terms, arguments), None)
                raise
        self._suspects.pop(_mark(terms, arguments), None)
        return result

    async def _in_worker(self, terms: Terms, arguments: Json, context: ToolContext) -> ToolOutcome | None:
        """None if the worker is dead or held up, and the call may run elsewhere."""
        target, call_id, now = terms.target, int.from_bytes(os.urandom(7)) + 1, time.monotonic()
        request = {
            "id": call_id,
            "sent_at": now,
            "kind": target.kind,
            "name": target.name,
            "arguments": arguments,
            "timeout_s": terms.timeout_s,
            "is_write": terms.is_write,
            "runs_once": terms.runs_once,
            "context": packed(context),
            "max_chars": self._limits.max_stored_chars,
        }
        stopwatch = Stopwatch(call_id, target.is_async, terms.timeout_s, now)
        connection, is_pinned, is_sparing = None, False, False
        with ExitStack() as stack:
            try:
                connection = self._send(encoded(request))
                while not isinstance(message := await connection.receive(TICK_S), list):
                    if message == READY:
                        connection.send(encoded(GO))
                        is_pinned = terms.runs_once
                        stopwatch = Stopwatch(call_id, target.is_async, terms.timeout_s, time.monotonic())
                        continue
                    if not is_sparing and (is_pinned or self._pulse.alone == call_id):
                        stack.enter_context(spared(self._folder))
                        is_sparing = True
                    verdict = stopwatch.read(self._pulse, time.monotonic(), is_pinned)
                    # A write that the worker has not asked about has not begun, so it cannot have timed out.
                    if verdict == "leave" or (verdict != "wait" and terms.runs_once and not is_pinned):
                        return None
                    if verdict != "wait":
                        break
                else:
                    if len(self._idle) < MAX_IDLE_CONNECTIONS:
                        self._idle.append(connection)
                        connection = None
                    return ToolOutcome(*message)
                if verdict == "blocked":
                    self._suspect(terms, arguments)
                if target.is_async:
                    await connection.hang_up(CLEANUP_S)
            except OSError:
                if not is_pinned:
                    return None
                self._suspect(terms, arguments)
                return ToolOutcome(_DIED, "unknown")
            except asyncio.CancelledError:
                if connection and target.is_async:
                    await connection.hang_up(CLEANUP_S)
                raise
            finally:
                if connection:
                    connection.close()
        raise TimeoutError

    def _send(self, request: bytes) -> Connection:
        while self._idle:
            connection = self._idle.pop()
            with suppress(OSError):  # It led to an earlier worker.
                connection.send(request)
                return connection
            connection.close()
        connection = Connection(self._folder / SOCKET)
        connection.send(request)
        return connection

    def _suspect(self, terms: Terms, arguments: Json) -> None:
        if terms.is_retried:
            self._suspects[_mark(terms, arguments)] = None
            if len(self._suspects) > MAX_SUSPECTS:
                del self._suspects[next(iter(self._suspects))]


def _mark(terms: Terms, arguments: Json) -> int:
    return hash((terms.target, json.dumps(arguments, sort_keys=True)))


def _close_all(connections: list[Connection]) -> None:
    for connection in connections:
        connection.close()
