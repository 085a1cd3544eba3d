"""A task's journal as server-sent events, with live progress between its entries on request."""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import asdict

from tuppence.agent.ports import LoopPort
from tuppence.core.calls import Loading, Progress, TextDelta
from tuppence.core.errors import Unavailable
from tuppence.core.views import ACTIVE, Event
from tuppence.ledger.service import LedgerService
from tuppence.store.reader import Reader

KEEPALIVE_S = 10
WATCH_S = 2
UNCLAIMED_PAUSE_S = 0.1


class EventStreams:
    def __init__(self, reader: Reader, ledger: LedgerService, loop_named: Callable[[str], LoopPort]) -> None:
        self._reader = reader
        self._ledger = ledger
        self._loop_named = loop_named

    async def stream(self, task_id: str, after_seq: int, live: bool) -> AsyncIterator[str]:
        """Ends once the task is neither queued nor running, and its whole journal has been sent."""
        stored: asyncio.Future[None] | None = None
        watched: asyncio.Future[tuple[int, list[Progress]]] | None = None
        cursor = 0
        try:
            while True:
                status, _ = self._reader.place(task_id)
                while events := self._reader.events(task_id, after_seq):
                    after_seq = events[-1].seq or after_seq
                    yield "".join(map(_frame, events))
                if status not in ACTIVE:
                    return
                stored = stored or asyncio.ensure_future(
                    self._ledger.wait_for_events(task_id, after_seq, KEEPALIVE_S)
                )
                if live:
                    watched = watched or asyncio.ensure_future(self._watch(task_id, cursor))
                await asyncio.wait(
                    [wait for wait in (stored, watched) if wait], return_when=asyncio.FIRST_COMPLETED
                )
                if watched and watched.done():
                    (cursor, progress), watched = watched.result(), None
                    if progress:
                        yield "".join(map(_frame, _merged(progress)))
                if stored.done():
                    with suppress(Unavailable):
                        stored.result()
                    stored = None
                    yield ":\n\n"
        finally:
            for wait in (stored, watched):
                if wait:
                    wait.cancel()

    async def _watch(self, task_id: str, cursor: int) -> tuple[int, list[Progress]]:
        status, loop = self._reader.place(task_id)
        with suppress(Unavailable):
            if (
                status == "running"
                and loop
                and (seen := await self._loop_named(loop).watch(task_id, cursor, WATCH_S))
            ):
                return seen
        await asyncio.sleep(UNCLAIMED_PAUSE_S)
        return 0, []


def _merged(progress: list[Progress]) -> list[Event]:
    loading = [item for item in progress if isinstance(item, Loading)]
    text = "".join(item.text for item in progress if isinstance(item, TextDelta))
    events = [Event(seq=None, type="loading", data=asdict(item)) for item in loading[-1:]]
    return events + ([Event(seq=None, type="delta", data={"text": text})] if text else [])


def _frame(event: Event) -> str:
    numbered = "" if event.seq is None else f"id: {event.seq}\n"
    return f"{numbered}event: {event.type}\ndata: {json.dumps(event.data | {'type': event.type})}\n\n"
