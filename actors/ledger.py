"""The Ledger actor."""

import asyncio
from collections.abc import Sequence

from tuppence.actors.remote import LEDGER, remote
from tuppence.actors.shortcut import Shortcut, listen
from tuppence.config.home import Home
from tuppence.config.settings import Settings
from tuppence.core.commits import CLAIM, COMMIT, COMMITS, RECEIPT, RECEIPTS, Claim, Commit, Receipt
from tuppence.ledger.commit_batcher import CommitBatcher
from tuppence.ledger.service import LedgerService
from tuppence.ledger.transactions import Transactions
from tuppence.store.database import open_database


class Ledger(LedgerService):
    """The only writer of the database. All that it has acknowledged survives a crash, and any call may be repeated.

    A crash loses only the order of the waiting holds, whose callers ask again.
    """

    def __init__(self, settings: Settings) -> None:
        super().__init__(Transactions(open_database(settings.home.database), settings.config.budget.caps))
        self._socket = settings.home.socket
        self._listening: asyncio.Task[asyncio.Server | None] | None = None

    async def reload(self, settings: Settings) -> None:
        await self.set_caps(settings.config.budget.caps)

    async def commit_packed(self, commit: bytes) -> bytes:
        return RECEIPT.pack(await self.commit(COMMIT.unpack(commit)))

    async def commit_all_packed(self, commits: bytes) -> bytes:
        self._listening = self._listening or asyncio.create_task(listen(self._socket, self.commit_all_packed))
        return RECEIPTS.pack(await self.commit_all(COMMITS.unpack(commits)))

    async def claim_packed(self, task_id: str, loop: str) -> bytes | None:
        claim = await self.claim(task_id, loop)
        return CLAIM.pack(claim) if claim else None


class LedgerLink:
    """A loop's end of the line."""

    def __init__(self, home: Home) -> None:
        self._ledger, self._shortcut = remote(Ledger, LEDGER), Shortcut(home.socket)
        self._batcher = CommitBatcher(self._commit_all, self._commit_alone)

    async def claim(self, task_id: str, loop: str) -> Claim | None:
        packed = await self._ledger.claim_packed(task_id, loop)
        return CLAIM.unpack(packed) if packed else None

    async def commit(self, commit: Commit) -> Receipt:
        return await self._batcher.commit(commit)

    async def _commit_all(self, commits: Sequence[Commit]) -> list[Receipt]:
        packed = COMMITS.pack([*commits])
        return RECEIPTS.unpack(
            await self._shortcut.call(packed) or await self._ledger.commit_all_packed(packed)
        )

    async def _commit_alone(self, commit: Commit) -> Receipt:
        return RECEIPT.unpack(await self._ledger.commit_packed(COMMIT.pack(commit)))
