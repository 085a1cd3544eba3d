"""Limits that the tasks of a batch share."""

import sqlite3
from dataclasses import dataclass

from tuppence.core.money import MAX_USD, to_nanousd, to_usd
from tuppence.core.views import Batch
from tuppence.store.accounts import Account, balance

NO_LIMIT = to_nanousd(MAX_USD)


@dataclass(frozen=True, slots=True)
class LimitBatch:
    """Sets a batch's budget. With None, the batch keeps the one that it has."""

    id: str
    budget_nanousd: int | None

    def apply(self, db: sqlite3.Connection, now: float) -> Batch:
        if self.budget_nanousd is not None:
            db.execute("INSERT OR REPLACE INTO batches VALUES (?, ?)", (self.id, self.budget_nanousd))
        account = account_of(db, self.id)
        budget = None if account.cap_nanousd == NO_LIMIT else to_usd(account.cap_nanousd)
        return Batch(id=self.id, budget_usd=budget, spent_usd=to_usd(balance(db, account.owner).spent))


def account_of(db: sqlite3.Connection, batch_id: str) -> Account:
    row = db.execute("SELECT budget FROM batches WHERE id = ?", (batch_id,)).fetchone()
    return Account("batch", f"batch:{batch_id}", "", row[0] if row else NO_LIMIT)
