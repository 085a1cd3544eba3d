"""The limits that the tasks of one schedule or hook share, and what they have spent. Each key has its own."""

import sqlite3
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from tuppence.core.origins import Origin
from tuppence.ledger.batches import NO_LIMIT
from tuppence.store.accounts import Account, balance
from tuppence.store.calendar import Calendar, machine_zone, month_of, stored_zone


@dataclass(frozen=True, slots=True)
class LimitOrigin:
    """Sets the most that an origin's tasks may spend together, which binds those in hand too. None is no limit."""

    origin: Origin
    daily_nanousd: int | None = None
    monthly_nanousd: int | None = None
    key_id: str | None = None

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        limits = (self.daily_nanousd, self.monthly_nanousd)
        db.execute(
            "INSERT OR REPLACE INTO origin_limits VALUES (?, ?, ?)",
            (_owner(self.origin, self.key_id), *(NO_LIMIT if each is None else each for each in limits)),
        )


@dataclass(frozen=True, slots=True)
class OriginSpend:
    today_nanousd: int
    month_nanousd: int


def spend_of(db: sqlite3.Connection, origin: Origin, now: float, key_id: str | None = None) -> OriginSpend:
    day = Calendar(ZoneInfo(stored_zone(db) or machine_zone())).day(now)
    return OriginSpend(
        *(balance(db, _owner(origin, key_id), period).spent for period in (day, month_of(day)))
    )


def accounts_of(db: sqlite3.Connection, origin: Origin, key_id: str | None, day: str) -> list[Account]:
    """The day's, then the month's."""
    assert origin.type != "person"
    owner = _owner(origin, key_id)
    row = db.execute("SELECT daily, monthly FROM origin_limits WHERE owner = ?", (owner,)).fetchone()
    daily, monthly = row or (NO_LIMIT, NO_LIMIT)
    return [Account(origin.type, owner, day, daily), Account(origin.type, owner, month_of(day), monthly)]


def _owner(origin: Origin, key_id: str | None) -> str:
    return f"{origin.type}:{key_id or ''}:{origin.name}"
