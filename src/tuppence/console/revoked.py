"""Sign-in links that have been used, and sessions that have been signed out of."""

import hashlib
import sqlite3
from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Revoke:
    """Revokes a ticket or a session. Returns whether it was this request that revoked it."""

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


def secret_id(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


def is_revoked(db: sqlite3.Connection, secret: str) -> bool:
    return db.execute("SELECT 1 FROM spent_passes WHERE id = ?", (secret_id(secret),)).fetchone() is not None
