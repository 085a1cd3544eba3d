"""Sign-in links that have been used, and sessions that have been signed out of."""

import hashlib
import sqlite3
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class SpendPass:
    """Returns whether it was this request that spent it."""

    id: str
    request_id: str
    expires_at: float

    def apply(self, db: sqlite3.Connection, now: float) -> bool:
        db.execute("DELETE FROM spent_passes WHERE expires_at < ?", (now,))
        db.execute(
            "INSERT OR IGNORE INTO spent_passes VALUES (?, ?, ?)", (self.id, self.request_id, self.expires_at)
        )
        query = "SELECT request_id FROM spent_passes WHERE id = ?"
        return bool(db.execute(query, (self.id,)).fetchone()[0] == self.request_id)


def pass_id(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def is_spent(db: sqlite3.Connection, secret: str) -> bool:
    return db.execute("SELECT 1 FROM spent_passes WHERE id = ?", (pass_id(secret),)).fetchone() is not None
