"""The Ledger actor."""

from collections.abc import Sequence

from tuppence.actors.remote import LEDGER, remote
from tuppence.config.settings import Settings
from tuppence.core.commits import CLAIM, COMMIT, COMMITS, RECEIPT, RECEIPTS, Claim, Commit, Receipt
from tuppence.ledger.commit_batcher import CommitBatcher
from tuppence.ledger.service import LedgerService
from tuppence.ledger.settings import take_in
from tuppence.ledger.transactions import Transactions
from tuppence.store.database import open_database


class Ledger(LedgerService):
    """The only writer of the database. All that it has acknowledged survives a crash, and any call may be repeated.

    A crash loses only the order of the waiting holds, whose callers ask again.
    """

    def __init__(self, settings: Settings) -> None:
        self._db = open_database(settings.home.database)
        super().__init__(Transactions(self._db, settings.config.budget.caps))
        take_in(self._db, settings)

    async def reload(self, settings: Settings) -> None:
        await self.set_caps(settings.config.budget.caps)
        take_in(self._db, settings)

    async def commit_packed(self, commit: bytes) -> bytes:
        return RECEIPT.pack(await self.commit(COMMIT.unpack(commit)))

    async def commit_all_packed(self, commits: bytes) -> bytes:
        return RECEIPTS.pack(await self.commit_all(COMMITS.unpack(commits)))

    async def claim_packed(self, task_id: str, loop: str) -> bytes | None:
        claim = await self.claim(task_id, loop)
        return CLAIM.pack(claim) if claim else None


class LedgerLink:
    """A loop's end of the line."""

    def __init__(self) -> None:
        # Apart, so that holds which wait their turn cannot take every socket from the steps.
        self._ledger, self._waiting = remote(Ledger, LEDGER), remote(Ledger, LEDGER)
        self._batcher = CommitBatcher(self._commit_all, self._commit_alone)

    async def claim(self, task_id: str, loop: str) -> Claim | None:
        packed = await self._ledger.claim_packed(task_id, loop)
        return CLAIM.unpack(packed) if packed else None

    async def commit(self, commit: Commit) -> Receipt:
        return await self._batcher.commit(commit)

    async def _commit_all(self, commits: Sequence[Commit]) -> list[Receipt]:
        return RECEIPTS.unpack(await self._ledger.commit_all_packed(COMMITS.pack([*commits])))

    async def _commit_alone(self, commit: Commit) -> Receipt:
        return RECEIPT.unpack(await self._waiting.commit_packed(COMMIT.pack(commit)))
