"""The interface by which a feature writes to its own tables, since only the ledger may write."""

import sqlite3
from typing import Protocol, TypeVar

Outcome = TypeVar("Outcome", covariant=True)


class Change(Protocol[Outcome]):
    """A value that is sent to the ledger, which applies it in a transaction. It may be applied twice."""

    def apply(self, db: sqlite3.Connection, now: float) -> Outcome: ...
