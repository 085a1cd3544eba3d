"""Batching many tasks' commits into one call to the ledger, and so one write to the disk."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from tuppence.core.commits import Commit, Receipt
from tuppence.core.holds import Blocked

MAX_BATCH = 64


class CommitBatcher:
    """A commit is sent at once when no call is in flight, so batching adds no delay."""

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
            while batch := self._waiting[:MAX_BATCH]:
                del self._waiting[:MAX_BATCH]
                receipts: Sequence[Receipt | None] = [None] * len(batch)
                # After a failure each goes again alone, so that one bad commit fails no other.
                with suppress(Exception):
                    receipts = await self._commit_all([commit for commit, _ in batch])
                for (_, reply), receipt in zip(batch, receipts, strict=True):
                    if not reply.done():
                        reply.set_result(receipt)
        finally:
            self._sender = None
