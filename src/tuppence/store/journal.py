"""Tasks and their events. Every method runs in its caller's transaction."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import asdict
from typing import Any

from tuppence.core.journal import events as ev
from tuppence.core.text import shorten
from tuppence.store import writes
from tuppence.store.reader import task_row
from tuppence.store.threads import earlier_turns

TITLE_CHARS = 120


class Journal:
    def __init__(self, db: sqlite3.Connection) -> None:
        self._db = db

    def create(
        self,
        task_id: str,
        submitted: ev.Submitted,
        plan: ev.Planned,
        now: float,
        *,
        idempotency_key: str | None,
        parent_id: str | None,
        key_id: str | None,
    ) -> None:
        request = submitted.request
        columns = {
            "id": task_id,
            "parent_id": parent_id,
            "key_id": key_id,
            "idempotency_key": idempotency_key,
            "title": shorten(request.prompt, TITLE_CHARS),
            "kind": plan.kind,
            "profile": request.profile,
            "thread": request.thread,
            "batch": request.batch,
            "workspace": request.workspace,
            "budget": plan.budget_nanousd,
            "max_steps": plan.max_steps,
            "created_at": now,
            "updated_at": now,
        }
        places = ", ".join("?" * len(columns))
        self._db.execute(f"INSERT INTO tasks ({', '.join(columns)}) VALUES ({places})", [*columns.values()])
        self.append(task_id, [submitted, plan], now)

    def find(self, task_id: str, idempotency_key: str | None) -> str | None:
        query = "SELECT id FROM tasks WHERE id = ? OR idempotency_key = ?"
        row = self._db.execute(query, (task_id, idempotency_key)).fetchone()
        return row[0] if row else None

    def row(self, task_id: str) -> sqlite3.Row:
        return task_row(self._db, task_id)

    def with_status(self, *statuses: str) -> list[sqlite3.Row]:
        """The `id`, `status`, `loop` and `parent_id` of such tasks that loops run, oldest first."""
        places = ", ".join("?" * len(statuses))
        query = f"SELECT id, status, loop, parent_id FROM tasks WHERE status IN ({places}) AND NOT proxied"
        return self._db.execute(f"{query} ORDER BY number", statuses).fetchall()

    def due(self, now: float) -> list[sqlite3.Row]:
        query = "SELECT id, status, loop, question FROM tasks WHERE wake_at <= ? ORDER BY wake_at"
        return self._db.execute(query, (now,)).fetchall()

    def make_deferred_due(self, now: float) -> None:
        self._db.execute("UPDATE tasks SET wake_at = ? WHERE status = 'deferred'", (now,))

    def events(self, task_id: str, limit: int = -1) -> tuple[ev.JournalEvent, ...]:
        rows = self._db.execute(
            "SELECT data FROM events WHERE task_id = ? ORDER BY seq LIMIT ?", (task_id, limit)
        )
        return tuple(ev.EVENT.validate_json(data) for (data,) in rows)

    def thread_events(self, task_id: str) -> tuple[ev.JournalEvent, ...]:
        """The events that a task's state is folded from: those of its thread's earlier turns, then its own."""
        earlier = [
            (turn, events)
            for turn in earlier_turns(self._db, self.row(task_id))
            if (events := self.events(turn))
        ]
        turns = [*earlier, (task_id, self.events(task_id))]
        return tuple(
            event for turn, events in turns for event in (*[ev.TurnBegan(turn)] * bool(earlier), *events)
        )

    def append(self, task_id: str, events: Iterable[ev.JournalEvent], now: float, **columns: object) -> None:
        """Add events, and bring the task's row into line with them and with `columns`."""
        task = dict(self.row(task_id))
        changed = {"updated_at": now, **columns}
        for event in events:
            writes.follow(self._db, before := task | changed, event)
            changed |= _summarise(event, before)
            task["last_seq"] += 1
            self._db.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?)",
                (task_id, task["last_seq"], now, event.type, ev.EVENT.dump_json(event).decode()),
            )
        changed["last_seq"] = task["last_seq"]
        assignments = ", ".join(f"{column} = ?" for column in changed)
        self._db.execute(f"UPDATE tasks SET {assignments} WHERE id = ?", [*changed.values(), task_id])


def _summarise(event: ev.JournalEvent, task: dict[str, Any]) -> dict[str, object]:
    """The columns of a task's row that an event changes."""
    queued: dict[str, object] = {"status": "queued", "reason": None, "question": None}
    match event:
        case ev.Started():
            return {
                "status": "running",
                "reason": None,
                "loop": event.loop,
                "epoch": event.epoch,
                "last_commit": 0,
                "wake_at": None,
            }
        case ev.Replied():
            return {"steps": task["steps"] + 1, "model": event.model}
        case ev.Raised():
            return {"budget": event.budget_nanousd}
        case ev.Noticed():
            return {"notices": json.dumps([*json.loads(task["notices"]), event.text])}
        case ev.Asked():
            question = {
                "id": event.key,
                "type": event.question,
                "tool": event.tool,
                "arguments": event.arguments,
            }
            return {"question": json.dumps(question)}
        case ev.Answered() | ev.Woken():
            return queued
        case ev.Resumed():
            limits = {"budget": event.budget_nanousd, "max_steps": event.max_steps}
            return queued | {column: value for column, value in limits.items() if value is not None}
        case ev.Ended():
            return {
                "status": event.status,
                "reason": event.reason,
                "answer": event.answer,
                "verified": event.verified,
                "checked": json.dumps([*map(asdict, event.checked)]),
                "cancelling": False,
                "wake_at": event.wake_at,
                "question": task["question"] if event.status in ("waiting", "needs_human") else None,
            }
    return {}
