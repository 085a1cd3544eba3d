"""The rungs that a task has been on: a summary of its journal, kept in the same transactions."""

import sqlite3
from collections.abc import Mapping
from typing import Any

from tuppence.core.journal import events as ev
from tuppence.core.journal.ladder import Climbed, RungFailed
from tuppence.core.money import to_usd
from tuppence.core.views import UNFINISHED, TriedRung
from tuppence.store.accounts import balance, discount

_LAST = "task_id = :task AND number = (SELECT max(number) FROM rungs WHERE task_id = :task)"


def follow(db: sqlite3.Connection, task: Mapping[str, Any], event: ev.JournalEvent, now: float) -> None:
    match event:
        case ev.Routed(ladder=(rung, *_)):
            spent = _spent(db, task["id"]) if event.rung > 1 else 0
            db.execute(
                "INSERT INTO rungs (task_id, number, kind, at, model, effort, spent_before)"
                " VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
                " SET model = excluded.model, effort = excluded.effort, outcome = 'running', reason = NULL",
                (task["id"], event.rung, task["kind"], now, event.models[0], rung.effort, spent),
            )
        case RungFailed():
            _end(db, task["id"], "failed", event.reason)
        case Climbed(clean=True):
            db.execute(f"UPDATE rungs SET undone = 1 WHERE {_LAST}", {"task": task["id"]})
        case ev.Ended(status="done"):
            _end(db, task["id"], "passed", None)
        case ev.Ended() if event.status not in UNFINISHED:
            has_failed = event.status == "stopped" or any(each.passed is False for each in event.checked)
            _end(db, task["id"], "failed" if has_failed else "unfinished", event.reason)


def tried_rungs(db: sqlite3.Connection, task_id: str) -> list[TriedRung]:
    """Their costs add up to the task's."""
    rows = db.execute("SELECT * FROM rungs WHERE task_id = ? ORDER BY number", (task_id,)).fetchall()
    ends = [*(row["spent_before"] for row in rows[1:]), _spent(db, task_id)] if rows else []
    return [
        TriedRung(
            **{name: row[name] for name in ("model", "effort", "outcome", "reason", "undone")},
            cost_usd=to_usd(max(0, end - row["spent_before"])),
        )
        for row, end in zip(rows, ends, strict=True)
    ]


def _end(db: sqlite3.Connection, task_id: str, outcome: str, reason: str | None) -> None:
    if not (rung := db.execute(f"SELECT at FROM rungs WHERE {_LAST}", {"task": task_id}).fetchone()):
        return
    spent = _spent(db, task_id) + discount(db, task_id, since=rung[0])
    db.execute(
        "UPDATE rungs SET outcome = :outcome, reason = :reason, cost = max(0, :spent - spent_before)"
        f" WHERE {_LAST}",
        {"task": task_id, "outcome": outcome, "reason": reason, "spent": spent},
    )


def _spent(db: sqlite3.Connection, task_id: str) -> int:
    return balance(db, f"task:{task_id}").spent
