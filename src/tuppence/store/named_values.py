"""Small named values that outlast a restart: the overrides, and what other actors ask to have kept."""

import sqlite3
from dataclasses import replace

from pydantic import TypeAdapter

from tuppence.core.controls import Overrides
from tuppence.core.requests import OverrideRequest

_OVERRIDES = TypeAdapter(Overrides)


def recall(db: sqlite3.Connection, name: str) -> str | None:
    row = db.execute("SELECT value FROM settings WHERE name = ?", (name,)).fetchone()
    return row[0] if row else None


def remember(db: sqlite3.Connection, name: str, value: str) -> None:
    db.execute("INSERT OR REPLACE INTO settings VALUES (?, ?)", (name, value))


def surge_ends_at(db: sqlite3.Connection) -> float:
    return float(recall(db, "surge_ends_at") or 0)


def overrides(db: sqlite3.Connection, now: float) -> Overrides:
    return replace(_OVERRIDES.validate_json(recall(db, "overrides") or "{}"), surge=now < surge_ends_at(db))


def change_overrides(db: sqlite3.Connection, request: OverrideRequest, now: float) -> None:
    old = overrides(db, now)
    new = Overrides(
        paused=old.paused if request.paused is None else request.paused,
        tier=None if request.tier == "auto" else request.tier or old.tier,
        disabled_tools=tuple(sorted({*old.disabled_tools, *request.disable_tools} - {*request.enable_tools})),
        retries_to_human=old.retries_to_human
        if request.retries_to_human is None
        else request.retries_to_human,
    )
    remember(db, "overrides", _OVERRIDES.dump_json(new).decode())
    if request.reset:
        remember(db, "surge_ends_at", str(now))
