"""The journal's latest entries across all tasks, for those who follow it from outside the loop."""

import sqlite3
from contextlib import suppress
from dataclasses import dataclass

from tuppence.core.journal.events import EVENT, JournalEvent

BATCH = 2000


@dataclass(frozen=True, slots=True)
class Stored:
    task_id: str
    seq: int
    at: float
    event: JournalEvent


def end_of_journal(db: sqlite3.Connection) -> int:
    return int(db.execute("SELECT coalesce(max(rowid), 0) FROM events").fetchone()[0])


def after(db: sqlite3.Connection, cursor: int, *types: str) -> tuple[int, list[Stored]]:
    """The next entries that have one of these types, and the cursor to continue from."""
    end = min(cursor + BATCH, end_of_journal(db))
    where = f"rowid > ? AND rowid <= ? AND type IN ({', '.join('?' * len(types))}) ORDER BY rowid"
    return end, _read(db, where, cursor, end, *types)


def latest_run(db: sqlite3.Connection, task_id: str, seq: int) -> list[Stored]:
    """A task's entries up to this one, from after it last ended. Waiting and being deferred are not ends."""
    ended = db.execute(
        "SELECT seq FROM events WHERE task_id = ? AND seq < ? AND type = 'ended'"
        " AND json_extract(data, '$.status') NOT IN ('waiting', 'deferred') ORDER BY seq DESC LIMIT 1",
        (task_id, seq),
    ).fetchone()
    return _read(
        db, "task_id = ? AND seq > ? AND seq <= ? ORDER BY seq", task_id, ended[0] if ended else 0, seq
    )


def held_at(db: sqlite3.Connection, attempt_id: str) -> float:
    return float(db.execute("SELECT held_at FROM attempts WHERE id = ?", (attempt_id,)).fetchone()[0])


def _read(db: sqlite3.Connection, where: str, *arguments: object) -> list[Stored]:
    query, found = f"SELECT task_id, seq, at, CAST(data AS BLOB) FROM events WHERE {where}", []
    for task_id, seq, at, data in db.execute(query, arguments).fetchall():
        with suppress(ValueError):  # A damaged entry must not hold up those after it.
            found.append(Stored(task_id, seq, at, EVENT.validate_json(data)))
    return found
