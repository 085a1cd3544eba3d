"""Sending to a place through Apprise, in a process of its own: it can be ended if it hangs, and its memory is freed."""

import asyncio
import json
import re
import sys
from contextlib import suppress
from urllib.parse import unquote

from tuppence.messaging.delivery import NotDelivered
from tuppence.messaging.outbox import OutboxMessage

LIMIT_S = 120
KEPT_S = 10
"""How long the process waits for another message, since it takes a second to start."""
SECRET_PART_CHARS = 4
_COMMAND = (sys.executable, "-P", "-m", "tuppence.messaging.apprise.process")


class ApprisePlace:
    """For one message at a time."""

    def __init__(self, url: str) -> None:
        self._url = url
        self._child: asyncio.subprocess.Process | None = None
        self._ending: asyncio.TimerHandle | None = None

    async def send(self, message: OutboxMessage) -> None:
        if self._ending:
            self._ending.cancel()
        try:
            async with asyncio.timeout(LIMIT_S):
                problem = await self._exchange(
                    {"url": self._url, "title": message.title, "text": message.text}
                )
        except (TimeoutError, OSError, ValueError) as error:
            await self.close()
            cause = (
                "it did not answer in time" if isinstance(error, TimeoutError) else "Apprise's process failed"
            )
            raise NotDelivered(cause) from None
        self._ending = asyncio.get_running_loop().call_later(KEPT_S, self._end)
        if problem:
            raise NotDelivered(without_url(problem, self._url))

    async def close(self) -> None:
        if child := self._end():
            await child.wait()

    async def _exchange(self, request: dict[str, str]) -> str:
        pipe, nowhere = asyncio.subprocess.PIPE, asyncio.subprocess.DEVNULL
        if self._child is None:
            self._child = await asyncio.create_subprocess_exec(
                *_COMMAND, stdin=pipe, stdout=pipe, stderr=nowhere
            )
        assert self._child.stdin and self._child.stdout
        self._child.stdin.write(f"{json.dumps(request)}\n".encode())
        await self._child.stdin.drain()
        return str(json.loads(await self._child.stdout.readline()))

    def _end(self) -> asyncio.subprocess.Process | None:
        child, self._child = self._child, None
        if child:
            with suppress(ProcessLookupError):
                child.kill()
        return child


def without_url(text: str, url: str) -> str:
    """Any part of a URL may be its secret: a password, a token in its path, or an ntfy topic."""
    parts = {
        form for part in re.split(r"[/:@?&=,#]", url.partition("://")[2]) for form in (part, unquote(part))
    }
    for part in sorted(parts, key=len, reverse=True):
        if len(part) >= SECRET_PART_CHARS:
            text = text.replace(part, "…")
    return text
