"""A task's journal as server-sent events, with live progress between its entries on request."""

import asyncio
import json
from collections.abc import AsyncGenerator, Callable, Iterable
from contextlib import aclosing, suppress
from dataclasses import asdict
from itertools import chain

from fastapi.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from tuppence.agent.ports import LoopPort
from tuppence.core.calls import Loading, Progress, TextDelta
from tuppence.core.errors import Overloaded, Unavailable
from tuppence.core.views import ACTIVE, Event
from tuppence.ledger.service import LedgerService
from tuppence.store.reader import Reader

KEEPALIVE_S = 10
WATCH_S = 2
UNCLAIMED_PAUSE_S = 0.1
MAX_STREAMS = 256
PIECE_BYTES = 64 * 1024
"""About what is read for a stream at once, and so what is kept while its reader takes nothing."""
_LINE_BREAKS = "\x85\u2028\u2029"
"""JSON allows these within a string, and some clients would end a line at them."""


class EventStreams:
    def __init__(self, reader: Reader, ledger: LedgerService, loop_named: Callable[[str], LoopPort]) -> None:
        self._reader = reader
        self._ledger = ledger
        self._loop_named = loop_named
        self.open = 0

    async def stream(self, task_id: str, after_seq: int, live: bool) -> AsyncGenerator[str, None]:
        """Ends once the task is neither queued nor running, and its whole journal has been sent."""
        stored: asyncio.Future[None] | None = None
        watched: asyncio.Future[tuple[int, list[Progress]]] | None = None
        cursor = 0
        try:
            while True:
                status, _ = self._reader.place(task_id)
                while read := self._read(task_id, after_seq):
                    after_seq, pieces = read
                    for piece in pieces:
                        yield piece
                        await asyncio.sleep(0)  # Sending waits only for a slow reader.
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

    def _read(self, task_id: str, after_seq: int) -> tuple[int, Iterable[str]] | None:
        """The last number of the next entries, and their frames. A large entry is read again as it is sent."""
        if not (events := self._reader.events(task_id, after_seq, PIECE_BYTES)):
            return None
        frames, last = [*map(_frame, events)], events[-1]
        assert last.seq is not None
        if len(frames[-1]) <= PIECE_BYTES:
            return last.seq, ["".join(frames)]
        frames[-1] = f'id: {last.seq}\nevent: {last.type}\ndata: {{"at": "{last.data["at"]}", '
        text = map(_on_one_line, self._reader.stored_text(task_id, last.seq, PIECE_BYTES))
        return last.seq, chain(["".join(frames) + next(text).removeprefix("{")], text, ["\n\n"])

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


class EventResponse(StreamingResponse):
    """Takes one of the places for streams, for as long as it is being sent."""

    def __init__(self, streams: EventStreams, task_id: str, after_seq: int, live: bool) -> None:
        self._streams, self._frames = streams, streams.stream(task_id, after_seq, live)
        super().__init__(self._frames, media_type="text/event-stream", headers={"Cache-Control": "no-store"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if self._streams.open >= MAX_STREAMS:
            raise Overloaded(f"{MAX_STREAMS} streams of events are open; try again later")
        self._streams.open += 1
        try:
            async with aclosing(self._frames):
                await super().__call__(scope, receive, send)
        finally:
            self._streams.open -= 1


def _on_one_line(text: str) -> str:
    for each in _LINE_BREAKS:
        text = text.replace(each, f"\\u{ord(each):04x}")
    return text


def _merged(progress: list[Progress]) -> list[Event]:
    loading = [item for item in progress if isinstance(item, Loading)]
    text = "".join(item.text for item in progress if isinstance(item, TextDelta))
    events = [Event(seq=None, type="loading", data=asdict(item)) for item in loading[-1:]]
    return events + ([Event(seq=None, type="delta", data={"text": text})] if text else [])


def _frame(event: Event) -> str:
    numbered = "" if event.seq is None else f"id: {event.seq}\n"
    return f"{numbered}event: {event.type}\ndata: {json.dumps(event.data | {'type': event.type})}\n\n"
