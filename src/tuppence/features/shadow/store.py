"""The decisions that were journalled in shadow mode, and the calls that followed them."""

import sqlite3
from dataclasses import dataclass

from tuppence.core.journal.events import EVENT, Charged, Decided
from tuppence.core.views import Status
from tuppence.store.accounts import balance


@dataclass(frozen=True, slots=True)
class Shadowed:
    task_id: str
    seq: int
    at: float
    status: Status
    decision: Decided


@dataclass(frozen=True, slots=True)
class Spending:
    """A task's, on either side of one entry in its journal."""

    total_nanousd: int
    before_nanousd: int
    steps_after: list[Charged]


def shadowed(db: sqlite3.Connection, since: float, policy: str | None, limit: int) -> list[Shadowed]:
    """Newest first."""
    rows = db.execute(
        "SELECT task_id, seq, at, status, data FROM events INDEXED BY events_in_shadow"
        " CROSS JOIN tasks ON tasks.id = task_id"
        " WHERE type = 'decision' AND NOT json_extract(data, '$.applied') AND at >= :since"
        " AND (:policy IS NULL OR json_extract(data, '$.policy') = :policy)"
        " ORDER BY at DESC, events.rowid DESC LIMIT :limit",
        {"since": since, "policy": policy, "limit": limit},
    )
    return [
        Shadowed(task_id, seq, at, status, decision)
        for task_id, seq, at, status, data in rows
        if isinstance(decision := EVENT.validate_json(data), Decided)
    ]


def spending(db: sqlite3.Connection, task_id: str, seq: int) -> Spending:
    """A commit journals its charges ahead of its events, so the step that led to a decision falls before it."""
    rows = db.execute(
        "SELECT seq, data FROM events WHERE task_id = ? AND type = 'charged' ORDER BY seq", (task_id,)
    )
    charges = [(at, charge) for at, data in rows if isinstance(charge := EVENT.validate_json(data), Charged)]
    return Spending(
        balance(db, f"task:{task_id}").spent,
        next((charge.task_nanousd for at, charge in reversed(charges) if at < seq), 0),
        [charge for at, charge in charges if at > seq and charge.role == "main" and charge.usage],
    )


def tasks_since(db: sqlite3.Connection, since: float) -> int:
    """Numbers grow with time, so this reads back only as far as `since`."""
    query = (
        "SELECT count(*) FROM tasks WHERE number >"
        " coalesce((SELECT number FROM tasks WHERE created_at < ? ORDER BY number DESC LIMIT 1), 0)"
    )
    return int(db.execute(query, (since,)).fetchone()[0])
