"""Storing and finding callers' API keys. The ledger enforces their caps, and the API their other limits."""

import hashlib
import json
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime

from tuppence.core.errors import Conflict, NotFound
from tuppence.core.keys import Key, KeyRequest
from tuppence.core.money import to_nanousd, to_usd
from tuppence.core.text import shorten

DAYS_IN_MONTH = 31
MAX_KEYS = 1000


def digest(secret: str) -> str:
    """A secret is 160 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode()).hexdigest()


@dataclass(frozen=True, slots=True)
class CreateKey:
    id: str
    hash: str
    request: KeyRequest

    def apply(self, db: sqlite3.Connection, now: float) -> Key:
        request = self.request
        others = [key for key in list_keys(db) if not key.revoked and key.id != self.id]
        if any(key.name.casefold() == request.name.casefold() for key in others):
            raise Conflict(
                f"there is already a key named {request.name!r}; revoke it, or choose another name"
            )
        if len(others) >= MAX_KEYS:
            raise Conflict(f"there are {MAX_KEYS:,} keys, which is the limit; revoke one")
        daily = to_nanousd(request.daily_usd)
        monthly = daily * DAYS_IN_MONTH if request.monthly_usd is None else to_nanousd(request.monthly_usd)
        limits = request.model_dump_json(exclude={"name", "daily_usd", "monthly_usd"})
        db.execute(
            "INSERT OR IGNORE INTO keys (id, daily, monthly, name, hash, limits, created_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (self.id, daily, monthly, request.name, self.hash, limits, now),
        )
        return find_key(db, self.id)


@dataclass(frozen=True, slots=True)
class RevokeKey:
    """Its caps become zero, so that its running tasks can spend no more."""

    name_or_id: str

    def apply(self, db: sqlite3.Connection, now: float) -> Key:
        key_id = find_key(db, self.name_or_id).id
        db.execute("UPDATE keys SET revoked = 1, daily = 0, monthly = 0 WHERE id = ?", (key_id,))
        return find_key(db, key_id)


def key_with_secret(db: sqlite3.Connection, secret: str) -> Key | None:
    row = db.execute("SELECT * FROM keys WHERE hash = ? AND NOT revoked", (digest(secret),)).fetchone()
    return _key(row) if row else None


def find_key(db: sqlite3.Connection, name_or_id: str) -> Key:
    query = "SELECT * FROM keys WHERE id = :it OR name = :it COLLATE NOCASE ORDER BY id != :it, revoked"
    if (row := db.execute(query, {"it": name_or_id}).fetchone()) is None:
        raise NotFound(f"there is no key {shorten(name_or_id, 64)!r}")
    return _key(row)


def list_keys(db: sqlite3.Connection) -> list[Key]:
    return [_key(row) for row in db.execute("SELECT * FROM keys ORDER BY created_at")]


def _key(row: sqlite3.Row) -> Key:
    return Key(
        id=row["id"],
        name=row["name"],
        daily_usd=to_usd(row["daily"]),
        monthly_usd=to_usd(row["monthly"]),
        created_at=datetime.fromtimestamp(row["created_at"], UTC),
        revoked=row["revoked"],
        **json.loads(row["limits"]),
    )
