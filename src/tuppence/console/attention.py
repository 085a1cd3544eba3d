"""The console's inbox: all that waits for a person."""

import sqlite3

from tuppence.console.views import Attention
from tuppence.features.lessons.store import list_lessons
from tuppence.features.memory.store import list_memories
from tuppence.messaging.outbox import count_undelivered, undelivered
from tuppence.store.reader import Reader

CURSOR = r"^[01]-[0-9]{1,18}$"
_NEEDY = "FROM tasks WHERE status IN ('waiting', 'needs_human') AND parent_id IS NULL AND NOT pruned"
_PAGE = f"""
SELECT id, question IS NULL AS rank, number {_NEEDY} AND (question IS NULL, number) > (?, ?)
ORDER BY rank, number LIMIT ?
"""


def attention(db: sqlite3.Connection, limit: int, cursor: str | None) -> Attention:
    """Tasks with a question come first, since an approval does not wait for ever, and among them the oldest."""
    reader, lessons, unsent = Reader(db), list_lessons(db, "proposed"), count_undelivered(db)
    rows = db.execute(_PAGE, (*map(int, (cursor or "0-0").split("-")), limit + 1)).fetchall() if limit else []
    memories = list_memories(db, None, "proposed")
    last = rows[limit - 1] if len(rows) > limit else None
    [tasks] = db.execute(f"SELECT count(*) {_NEEDY}").fetchone()
    return Attention(
        total=tasks + len(lessons) + len(memories) + bool(unsent),
        task_count=tasks,
        tasks=[reader.task(row["id"]) for row in rows[:limit]],
        next=f"{last['rank']}-{last['number']}" if last else None,
        lessons=lessons if limit else [],
        memories=memories if limit else [],
        undelivered=undelivered(db) if limit else [],
    )
