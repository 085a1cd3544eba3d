"""Tasks and their events. Every method runs in its caller's transaction."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import closing, suppress
from dataclasses import asdict
from itertools import takewhile
from typing import Any

from pydantic import ValidationError

from tuppence.core.errors import DamagedJournal, describe_invalid
from tuppence.core.journal import events as ev
from tuppence.core.journal.state import TaskState
from tuppence.core.text import shorten
from tuppence.store import attachments, parking, rungs, search, writes
from tuppence.store.notifications import follow, places_for
from tuppence.store.reader import task_row

TITLE_CHARS = 120
CAUSE_CHARS = 200
_PROGRESS = ("reply", "tool_result", "suspended", "ended")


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
            "origin": submitted.origin.label,
            "workspace": request.workspace,
            "budget": plan.budget_nanousd,
            "max_steps": plan.max_steps,
            "deadline_at": request.deadline_s and now + request.deadline_s,
            "created_at": now,
            "updated_at": now,
        }
        places = ", ".join("?" * len(columns))
        self._db.execute(f"INSERT INTO tasks ({', '.join(columns)}) VALUES ({places})", [*columns.values()])
        attachments.keep(self._db, task_id, request)
        self.append(task_id, [attachments.without_bytes(submitted), plan], now)
        if parent_id is None:
            follow(self._db, task_id, places_for(request, submitted.origin, key_id))
            search.add_task(self._db, task_id, request.prompt)

    def find(self, task_id: str, idempotency_key: str | None) -> str | None:
        query = "SELECT id FROM tasks WHERE id = ? OR idempotency_key = ?"
        row = self._db.execute(query, (task_id, idempotency_key)).fetchone()
        return row[0] if row else None

    def row(self, task_id: str) -> sqlite3.Row:
        return task_row(self._db, task_id)

    def with_status(self, *statuses: str) -> list[sqlite3.Row]:
        """The `id`, `status`, `loop`, `parent_id` and `question` of such tasks that loops run, oldest first."""
        places = ", ".join("?" * len(statuses))
        columns = "id, status, loop, parent_id, question"
        query = f"SELECT {columns} FROM tasks WHERE status IN ({places}) AND NOT proxied"
        return self._db.execute(f"{query} ORDER BY number", statuses).fetchall()

    def due(self, now: float) -> list[sqlite3.Row]:
        query = "SELECT id, status, loop, question FROM tasks WHERE wake_at <= ? ORDER BY wake_at"
        return self._db.execute(query, (now,)).fetchall()

    def make_deferred_due(self, now: float) -> None:
        self._db.execute("UPDATE tasks SET wake_at = ? WHERE status = 'deferred'", (now,))

    def submitted(self, task_id: str) -> ev.Submitted:
        query = "SELECT data FROM events WHERE task_id = ? AND seq = 1"
        event = ev.EVENT.validate_json(self._db.execute(query, (task_id,)).fetchone()[0])
        assert isinstance(event, ev.Submitted)
        return event

    def has_response(self, task_id: str, key: str) -> bool:
        query = "SELECT 1 FROM events WHERE task_id = ? AND type = 'responded' AND json_extract(data, '$.key') = ?"
        return self._db.execute(query, (task_id, key)).fetchone() is not None

    def fold(self, task_id: str, state: TaskState) -> int:
        """Apply a task's journal to a state, and return the journal's size in bytes."""
        query = "SELECT seq, CAST(data AS BLOB) FROM events WHERE task_id = ? ORDER BY seq"
        rows = self._db.execute(query, (task_id,)).fetchall()
        for seq, data in rows:
            try:
                state.apply(ev.EVENT.validate_json(data))
            except Exception as error:
                raise DamagedJournal(
                    f"the journal of task {task_id} is damaged at entry {seq}: {_cause(error)}"
                ) from error
        return sum(len(data) for _, data in rows)

    def subagent(self, task_id: str) -> TaskState | None:
        """Its state, as far as its journal can be read, so that its damage does not fail its parent."""
        state = TaskState(task_id, ())
        with suppress(DamagedJournal):
            self.fold(task_id, state)
        return state if hasattr(state, "plan") else None

    def starts_without_progress(self, task_id: str) -> int:
        """Counted without reading an entry, since that may be what kills its loop."""
        query = "SELECT type FROM events WHERE task_id = ? ORDER BY seq DESC"
        with closing(self._db.execute(query, (task_id,))) as rows:
            return sum(row[0] == "started" for row in takewhile(lambda row: row[0] not in _PROGRESS, rows))

    def append(self, task_id: str, events: Iterable[ev.JournalEvent], now: float, **columns: object) -> None:
        """Add events, and bring the task's row into line with them and with `columns`."""
        task = dict(self.row(task_id))
        changed = {"updated_at": now, **columns}
        for event in events:
            writes.follow(self._db, before := task | changed, event)
            parking.follow(self._db, event)
            rungs.follow(self._db, before, event, now)
            changed |= _summarise(event, before)
            task["last_seq"] += 1
            self._db.execute(
                "INSERT INTO events VALUES (?, ?, ?, ?, ?)",
                (task_id, task["last_seq"], now, event.type, ev.EVENT.dump_json(event).decode()),
            )
        changed["last_seq"] = task["last_seq"]
        if changed.get("answer", task["answer"]) != task["answer"]:
            search.set_answer(self._db, task["number"], str(changed["answer"] or ""))
        assignments = ", ".join(f"{column} = ?" for column in changed)
        self._db.execute(f"UPDATE tasks SET {assignments} WHERE id = ?", [*changed.values(), task_id])


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):
        return shorten(describe_invalid(error.errors()[0]), CAUSE_CHARS)
    return shorten(f"{type(error).__name__}: {error}", CAUSE_CHARS)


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
            return {"budget": event.budget_nanousd, "max_steps": event.max_steps or task["max_steps"]}
        case ev.Noticed():
            return {"notices": json.dumps([*json.loads(task["notices"]), event.text])}
        case ev.Climbed():
            kept = [text for text in json.loads(task["notices"]) if text not in event.withdrawn]
            return {"notices": json.dumps(kept)}
        case ev.Asked():
            question = {
                "id": event.key,
                "type": event.question,
                "tool": event.tool,
                "arguments": event.arguments,
            }
            if event.question == "ask":
                question |= {"text": event.arguments["question"], "options": event.arguments["options"]}
            return {"question": json.dumps(question)}
        case ev.Answered() | ev.Responded() | ev.Woken():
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
