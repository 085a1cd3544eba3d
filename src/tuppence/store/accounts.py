"""The running sums that limits are checked against."""

import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass

from tuppence.core.holds import Limit


@dataclass(frozen=True, slots=True)
class Account:
    limit: Limit
    owner: str
    period: str
    cap_nanousd: int


@dataclass(frozen=True, slots=True)
class Balance:
    """In nanodollars. `spent` includes `presumed`, and `held` includes `parked`, which waves hold."""

    spent: int = 0
    presumed: int = 0
    held: int = 0
    parked: int = 0


def balance(db: sqlite3.Connection, owner: str, period: str = "") -> Balance:
    query = "SELECT spent, presumed, held, parked FROM accounts WHERE owner = ? AND period = ?"
    return Balance(*(db.execute(query, (owner, period)).fetchone() or ()))


def post(db: sqlite3.Connection, accounts: Sequence[Account], change: Balance) -> None:
    names = [(account.owner, account.period) for account in accounts]
    db.executemany("INSERT OR IGNORE INTO accounts (owner, period) VALUES (?, ?)", names)
    db.executemany(
        "UPDATE accounts SET spent = spent + ?, presumed = presumed + ?, held = held + ?, parked = parked + ?"
        " WHERE owner = ? AND period = ?",
        [(change.spent, change.presumed, change.held, change.parked, *name) for name in names],
    )


def discount(db: sqlite3.Connection, task_id: str, since: float = 0) -> int:
    """What a task has saved by slow routes. Costs are learned without it, since the next task may not wait."""
    query = "SELECT total(cost / price_factor - cost) FROM attempts WHERE task_id = ? AND held_at >= ?"
    return round(float(db.execute(query, (task_id, since)).fetchone()[0]))
