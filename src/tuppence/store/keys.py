"""Storing and finding callers' API keys. The ledger enforces their caps, and the API their other limits."""

import hashlib
import json
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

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
    for_exec: bool = False
    """A key that already has the name is then returned as it is."""

    def apply(self, db: sqlite3.Connection, now: float) -> Key:
        request = self.request
        others = [key for key in list_keys(db) if not key.revoked and key.id != self.id]
        if taken := next((key for key in others if key.name.casefold() == request.name.casefold()), None):
            if self.for_exec:
                return taken
            raise Conflict(
                f"there is already a key named {request.name!r}; revoke it, or choose another name"
            )
        if len(others) >= MAX_KEYS:
            raise Conflict(f"there are {MAX_KEYS:,} keys, which is the limit; revoke one")
        daily = to_nanousd(request.daily_usd)
        monthly = daily * DAYS_IN_MONTH if request.monthly_usd is None else to_nanousd(request.monthly_usd)
        fields = request.model_dump(mode="json", exclude={"name", "daily_usd", "monthly_usd"})
        limits = json.dumps(fields | ({"for_exec": True} if self.for_exec else {}))
        db.execute(
            "INSERT OR IGNORE INTO keys (id, daily, monthly, name, hash, limits, created_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?)",
            (self.id, daily, monthly, request.name, self.hash, limits, now),
        )
        return find_key(db, self.id)


@dataclass(frozen=True, slots=True)
class RenewKey:
    """Gives a key its secret again, and perhaps a new cap. What it has spent stands."""

    id: str
    hash: str
    daily_usd: Decimal | None

    def apply(self, db: sqlite3.Connection, now: float) -> Key:
        db.execute("UPDATE keys SET hash = ? WHERE id = ?", (self.hash, self.id))
        if self.daily_usd is not None:
            daily = to_nanousd(self.daily_usd)
            query = "UPDATE keys SET daily = ?, monthly = ? WHERE id = ? AND NOT revoked"
            db.execute(query, (daily, daily * DAYS_IN_MONTH, self.id))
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
