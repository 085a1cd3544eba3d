"""The day's allowance for exploration. The ledger grants it, so tasks that start together cannot overdraw it."""

import sqlite3
from dataclasses import dataclass
from zoneinfo import ZoneInfo

from tuppence.core.views import UNFINISHED
from tuppence.store.calendar import Calendar, machine_zone, stored_zone


@dataclass(frozen=True, slots=True)
class GrantTrial:
    """Gives what the trial may spend, or 0 if the allowance has less than `least_nanousd` left."""

    task_id: str
    model: str
    least_nanousd: int
    most_nanousd: int
    daily_nanousd: int

    def apply(self, db: sqlite3.Connection, now: float) -> int:
        if row := db.execute("SELECT granted FROM trials WHERE task_id = ?", (self.task_id,)).fetchone():
            return int(row[0])
        granted = min(self.most_nanousd, self.daily_nanousd - allowance_used(db, now))
        if granted < self.least_nanousd:
            return 0
        db.execute("INSERT INTO trials VALUES (?, ?, ?, ?)", (self.task_id, self.model, now, granted))
        return granted


def allowance_used(db: sqlite3.Connection, now: float) -> int:
    """What today's trials have spent, and all that was granted to those which may still spend it."""
    rows = db.execute(
        "SELECT task_id, trials.model, granted, status FROM trials JOIN tasks ON tasks.id = task_id WHERE at >= ?",
        (calendar_of(db).this_day(now).timestamp(),),
    )
    return sum(
        max(spent_on(db, task_id, model), granted if status in UNFINISHED else 0)
        for task_id, model, granted, status in rows.fetchall()
    )


def spent_on(db: sqlite3.Connection, task_id: str, model: str) -> int:
    query = "SELECT coalesce(sum(cost), 0) FROM attempts WHERE task_id = ? AND role = 'main' AND model = ?"
    return int(db.execute(query, (task_id, model)).fetchone()[0])


def calendar_of(db: sqlite3.Connection) -> Calendar:
    return Calendar(ZoneInfo(stored_zone(db) or machine_zone()))
