"""Reading schedules from the database."""

import hashlib
import json
import re
import sqlite3
from dataclasses import dataclass

from tuppence.config.schema import Config
from tuppence.core.errors import Conflict, NotFound, suggest
from tuppence.core.origins import Origin
from tuppence.core.text import shorten
from tuppence.schedules.config import Kind, ScheduleConfig
from tuppence.schedules.views import Source
from tuppence.store.calendar import machine_zone, stored_zone
from tuppence.store.threads import UNSETTLED

_TO_COME = "paused IS NULL AND next_at IS NOT NULL"
_TO_REVIEW = f"""
EXISTS (SELECT 1 FROM tasks WHERE tasks.id = task_id AND NOT {UNSETTLED})
OR {_TO_COME} AND (planned_at > :now OR (SELECT revoked FROM keys WHERE keys.id = key_id))
"""


@dataclass(frozen=True, slots=True)
class Stored:
    """A row of `schedules`."""

    id: str
    key_id: str | None
    name: str
    kind: Kind
    source: Source
    made_by: str | None
    places: tuple[str, ...]
    created_at: float
    version: int
    next_at: float | None
    planned_at: float
    paused: str | None
    problem: str | None
    task_id: str | None
    held_by: str | None
    failed_runs: int
    failed_checks: int
    checks: int
    changes: int
    checked_at: float | None
    run_nanousd: int
    check_nanousd: int

    @property
    def origin(self) -> Origin:
        return Origin("schedule", self.name)

    def is_due(self, now: float) -> bool:
        return self.next_at is not None and self.next_at <= now


def make_id(*parts: object) -> str:
    """From what a thing is, so that making it twice makes it once."""
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:12]


def name_for(words: str, wish: object) -> str:
    """For a schedule that nobody named. The same wish gets the same name, so asking twice schedules it once."""
    return "-".join([*re.findall(r"\w{1,12}", words[:200].lower())[:4], make_id(words, wish)[:6]])


def default_zone(db: sqlite3.Connection, config: Config) -> str:
    return config.budget.timezone or stored_zone(db) or machine_zone()


def select(db: sqlite3.Connection, condition: str, *values: object) -> list[Stored]:
    rows = db.execute(f"SELECT * FROM schedules WHERE {condition} ORDER BY created_at, name", values)
    return [Stored(**{**row, "places": tuple(json.loads(row["places"]))}) for row in rows.fetchall()]


def by_id(db: sqlite3.Connection, schedule_id: str) -> Stored | None:
    return next(iter(select(db, "id = ?", schedule_id)), None)


def visible_to(db: sqlite3.Connection, key_id: str | None) -> list[Stored]:
    """The operator sees every key's too."""
    return select(db, "?1 IS NULL OR key_id = ?1", key_id)


def find(db: sqlite3.Connection, name: str, key_id: str | None) -> Stored:
    """By name or id. Where names clash, the caller's own comes first."""
    found = select(db, "?1 IN (name, id) AND (?2 IS NULL OR key_id = ?2)", name, key_id)
    found = [each for each in found if each.key_id == key_id] or found
    if len(found) > 1:
        ids = ", ".join(each.id for each in found)
        raise Conflict(f"several schedules are named {name!r}; give one's id: {ids}")
    if not found:
        names = [each.name for each in visible_to(db, key_id)]
        raise NotFound(
            f"there is no schedule {shorten(name, 64)!r}" + f"; {suggest(name, names)}" * bool(names)
        )
    return found[0]


def definition(db: sqlite3.Connection, schedule_id: str) -> ScheduleConfig:
    if not (
        row := db.execute("SELECT definition FROM schedule_texts WHERE id = ?", (schedule_id,)).fetchone()
    ):
        raise NotFound("the schedule has been removed")
    return ScheduleConfig.model_validate_json(row[0])


def last_seen(db: sqlite3.Connection, schedule_id: str) -> str | None:
    row = db.execute("SELECT seen FROM schedule_texts WHERE id = ?", (schedule_id,)).fetchone()
    return row[0] if row else None


def needing_attention(db: sqlite3.Connection, now: float) -> list[str]:
    due = "next_at <= :now OR kind = 'watch' AND checked_at IS NULL"
    query = f"SELECT id FROM schedules WHERE {_TO_COME} AND ({due}) OR {_TO_REVIEW}"
    return [row[0] for row in db.execute(query, {"now": now}).fetchall()]


def needs_review(db: sqlite3.Connection, schedule: Stored, now: float) -> bool:
    """Whether its last run has ended, the clock has gone back, or its key has been revoked."""
    query = f"SELECT 1 FROM schedules WHERE id = :id AND ({_TO_REVIEW})"
    return db.execute(query, {"id": schedule.id, "now": now}).fetchone() is not None


def run_in_hand(db: sqlite3.Connection, schedule: Stored) -> sqlite3.Row | None:
    """A task of its that has yet to end, or has a question open."""
    query = (
        "SELECT id, status, reason, deadline_at FROM tasks INDEXED BY tasks_in_hand"
        f" WHERE origin = ? AND {UNSETTLED} AND key_id IS ? AND parent_id IS NULL AND NOT proxied"
    )
    row: sqlite3.Row | None = db.execute(query, (schedule.origin.label, schedule.key_id)).fetchone()
    return row


def has_fired(db: sqlite3.Connection, schedule_id: str, due: float) -> bool:
    return db.execute("SELECT 1 FROM tasks WHERE id = ?", (make_id(schedule_id, due),)).fetchone() is not None


def any_to_come(db: sqlite3.Connection) -> bool:
    return db.execute(f"SELECT 1 FROM schedules WHERE {_TO_COME}").fetchone() is not None
