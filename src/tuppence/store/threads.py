"""A thread's turns. Each is a task, whose state is a fold over the journals of those before it and then its own."""

import sqlite3

from tuppence.core.errors import Conflict
from tuppence.core.journal.events import EVENT, Planned, Submitted
from tuppence.core.views import UNFINISHED

MAX_TURNS = 500
_SAME_THREAD = "thread = :thread AND key_id IS :key_id"
UNSETTLED = f"(status IN {UNFINISHED} OR question IS NOT NULL)"


def last_turn(db: sqlite3.Connection, thread: str, key_id: str | None) -> tuple[Submitted, Planned] | None:
    query = (
        "SELECT CAST(data AS BLOB) FROM events WHERE seq <= 2 AND task_id ="
        f" (SELECT id FROM tasks WHERE {_SAME_THREAD} ORDER BY number DESC LIMIT 1) ORDER BY seq"
    )
    try:
        events = [
            EVENT.validate_json(data) for (data,) in db.execute(query, {"thread": thread, "key_id": key_id})
        ]
    except ValueError:
        raise Conflict("the journal of this thread's last turn is damaged; begin another thread") from None
    match events:
        case [Submitted() as submitted, Planned() as plan]:
            return submitted, plan
    return None


def count_turns(db: sqlite3.Connection, thread: str, key_id: str | None) -> int:
    query = f"SELECT count(*) FROM tasks WHERE {_SAME_THREAD}"
    return int(db.execute(query, {"thread": thread, "key_id": key_id}).fetchone()[0])


def earlier_turns(db: sqlite3.Connection, task: sqlite3.Row) -> list[str]:
    """The earlier turns that got a reply."""
    return _turns(db, task, "number < :number AND model IS NOT NULL")


def blocking_turn(db: sqlite3.Connection, task: sqlite3.Row) -> str | None:
    """An earlier turn that has yet to end, or has a question open. None stands before one that was claimed."""
    claimed = f"SELECT max(number) FROM tasks WHERE {_SAME_THREAD} AND number < :number AND epoch > 0"
    since = f"number >= coalesce(({claimed}), 0) AND number < :number"
    return next(iter(_turns(db, task, f"{since} AND {UNSETTLED}")), None)


def has_moved_on(db: sqlite3.Connection, task: sqlite3.Row) -> bool:
    """A later turn has built on this one, whose journal must therefore stay as it is."""
    return bool(_turns(db, task, "number > :number AND epoch > 0"))


def wake_next_turn(db: sqlite3.Connection, task: sqlite3.Row, now: float) -> None:
    for task_id in _turns(db, task, "number > :number AND status = 'deferred' AND epoch = 0")[:1]:
        db.execute("UPDATE tasks SET wake_at = ? WHERE id = ?", (now, task_id))


def _turns(db: sqlite3.Connection, task: sqlite3.Row, condition: str) -> list[str]:
    if task["thread"] is None:
        return []
    query = f"SELECT id FROM tasks WHERE {_SAME_THREAD} AND {condition} ORDER BY number"
    return [row[0] for row in db.execute(query, dict(task))]
