"""Live progress of a running task. It is never stored, and a slow watcher only misses some."""

import asyncio
from collections import deque
from contextlib import suppress
from itertools import islice

from tuppence.core.calls import Progress

KEPT_ITEMS = 2000
GATHER_S = 0.05
"""A watcher waits this long after the first item, so that it costs one actor call for many."""


class Feed:
    def __init__(self) -> None:
        self._items: deque[Progress] = deque(maxlen=KEPT_ITEMS)
        self._count = 0
        self._more = asyncio.Event()

    def put(self, item: Progress) -> None:
        self._items.append(item)
        self._count += 1
        self._more.set()

    def clear(self) -> None:
        """Drop the last attempt's progress, when a new attempt begins."""
        self._items.clear()

    async def read(self, cursor: int, timeout_s: float) -> tuple[int, list[Progress]]:
        """The items after a cursor, and the next cursor."""
        if cursor >= self._count:
            self._more.clear()
            with suppress(TimeoutError):
                async with asyncio.timeout(timeout_s):
                    await self._more.wait()
                await asyncio.sleep(GATHER_S)
        return self._count, [*islice(self._items, max(0, len(self._items) - (self._count - cursor)), None)]
