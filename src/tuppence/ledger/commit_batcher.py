"""Many tasks' commits in one call to the ledger, and so in one write to the disk."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from tuppence.core.commits import Commit, Receipt
from tuppence.core.holds import Blocked

MAX_GATHERED = 64


class CommitBatcher:
    """A commit goes at once when no call is in flight, so nothing ever waits for company."""

    def __init__(
        self,
        commit_all: Callable[[Sequence[Commit]], Awaitable[list[Receipt]]],
        commit_alone: Callable[[Commit], Awaitable[Receipt]],
    ) -> None:
        self._commit_all, self._commit_alone = commit_all, commit_alone
        self._waiting: list[tuple[Commit, asyncio.Future[Receipt | None]]] = []
        self._sender: asyncio.Task[None] | None = None

    async def commit(self, commit: Commit) -> Receipt:
        reply = asyncio.Future[Receipt | None]()
        self._waiting.append((commit, reply))
        self._sender = self._sender or asyncio.create_task(self._send())
        if (receipt := await reply) is None:
            return await self._commit_alone(commit)
        if isinstance(receipt.hold, Blocked):
            return await self._commit_alone(replace(commit, settlements=(), events=()))
        return receipt

    async def _send(self) -> None:
        try:
            while some := self._waiting[:MAX_GATHERED]:
                del self._waiting[:MAX_GATHERED]
                receipts: Sequence[Receipt | None] = [None] * len(some)
                # After a failure each goes again alone, so that one bad commit fails no other.
                with suppress(Exception):
                    receipts = await self._commit_all([commit for commit, _ in some])
                for (_, reply), receipt in zip(some, receipts, strict=True):
                    if not reply.done():
                        reply.set_result(receipt)
        finally:
            self._sender = None
