"""Turning a call that reports its progress into a stream that Serve can carry."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

from tuppence.core.calls import OnProgress, Progress

T = TypeVar("T")


async def relay(work: Callable[[OnProgress], Coroutine[Any, Any, T]]) -> AsyncIterator[Progress | T]:
    """Progress, and then the outcome. Closing the stream cancels the work."""
    progress: asyncio.Queue[Progress | None] = asyncio.Queue()
    call = asyncio.create_task(work(progress.put_nowait))
    call.add_done_callback(lambda _: progress.put_nowait(None))
    try:
        while item := await progress.get():
            yield item
        yield call.result()
    finally:
        call.cancel()
