"""The record of writes: one for a task, its subagents, its retries and its resumes. It follows their journals."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tuppence.core.journal import events as ev
from tuppence.core.journal.writes import WriteId
from tuppence.store.reader import WITH_FAMILY

RESULT_CHARS = 8000

_ROOT = """(
    WITH RECURSIVE above (id, parent_id) AS (
        SELECT id, parent_id FROM tasks WHERE id = :task
        UNION ALL SELECT tasks.id, tasks.parent_id FROM tasks JOIN above ON tasks.id = above.parent_id
    ) SELECT id FROM above WHERE parent_id IS NULL
)"""
_DOUBTS_OF_EARLIER_TURNS = f"""
SELECT old.number FROM tasks AS mine
JOIN tasks AS turn ON turn.thread = mine.thread AND turn.key_id IS mine.key_id
JOIN writes AS old ON old.root_id = turn.id AND old.tool = :tool AND old.state != 'done'
WHERE mine.id = {_ROOT} AND NOT EXISTS (
    SELECT 1 FROM tasks AS later JOIN approvals ON approvals.root_id = later.id
    WHERE later.thread = mine.thread AND later.key_id IS mine.key_id AND approvals.tool = :tool
        AND approved AND after >= old.number AND approvals.key LIKE '%-' || old.number || '-doubt'
)"""
"""Writes of earlier turns whose outcome is unknown. They outlast a new turn, until a person settles them."""
_EARLIER = f"""
SELECT writes.number, task_id, arguments, once, parts, root_id = {_ROOT} AS in_family,
    CASE WHEN state != 'begun' THEN state WHEN status = 'running' THEN 'running' ELSE 'unknown' END AS state,
    CASE WHEN key_id IS (SELECT key_id FROM tasks WHERE id = :task) THEN result END AS result
FROM writes JOIN tasks ON tasks.id = task_id
WHERE writes.number IN (
    SELECT number FROM writes WHERE tool = :tool AND once = :once
    UNION SELECT number FROM writes WHERE root_id = {_ROOT} AND tool = :tool
        AND (arguments = :arguments OR state != 'done')
    UNION {_DOUBTS_OF_EARLIER_TURNS}
) AND writes.number < coalesce((SELECT number FROM writes WHERE key = :key), 1e18)
ORDER BY writes.number
"""


@dataclass(frozen=True, slots=True)
class Write:
    number: int
    task_id: str
    id: WriteId
    in_family: bool
    state: Literal["running", "done", "unknown"]
    result: str | None
    """None where it is another key's, or has been pruned."""


@dataclass(frozen=True, slots=True)
class Approval:
    key: str
    approved: bool
    after: int


def follow(db: sqlite3.Connection, task: Mapping[str, Any], event: ev.JournalEvent) -> None:
    """Runs in the transaction that stores the event. `task` is its row from before the event."""
    given: dict[str, object] = {"task": task["id"]}
    match event:
        case ev.ToolStarted(write=WriteId() as write):
            given |= {"key": event.key, "call": event.call_id, "tool": event.tool, "once": write.once}
            given |= {"arguments": write.arguments, "parts": json.dumps(write.parts)}
            db.execute(
                "INSERT INTO writes (key, task_id, root_id, call_id, tool, arguments, once, parts)"
                f" VALUES (:key, :task, {_ROOT}, :call, :tool, :arguments, :once, :parts)"
                " ON CONFLICT (key) DO UPDATE SET tries = tries + 1",
                given,
            )
        case ev.ToolStarted(withdrawn=True):
            db.execute("UPDATE writes SET tries = tries - 1 WHERE key = ?", (event.key,))
            db.execute("DELETE FROM writes WHERE key = ? AND tries = 0", (event.key,))
        case ev.ToolFinished():
            begun = "task_id = :task AND state = 'begun' AND call_id = :call"
            given |= {"call": event.call_id, "state": "done" if event.status == "ok" else "unknown"}
            if event.status == "ok" or event.in_doubt:
                given["result"] = event.content[:RESULT_CHARS]
                db.execute(f"UPDATE writes SET state = :state, result = :result WHERE {begun}", given)
            else:
                db.execute(f"DELETE FROM writes WHERE {begun}", given)
        case ev.Resumed(happened=False):
            db.execute("DELETE FROM writes WHERE task_id = :task AND state = 'begun'", given)
        case ev.Answered():
            given |= {"key": event.key, "tool": json.loads(task["question"])["tool"], "yes": event.approved}
            db.execute(
                "INSERT OR IGNORE INTO approvals"
                f" SELECT {_ROOT}, :key, :tool, :yes, coalesce(max(number), 0) FROM writes",
                given,
            )


def earlier_writes(db: sqlite3.Connection, task_id: str, key: str, tool: str, write: WriteId) -> list[Write]:
    """The tool's writes that bear on the call with this key: the same write, and any in its thread with no outcome."""
    given = {"task": task_id, "key": key, "tool": tool, "arguments": write.arguments, "once": write.once}
    return [
        Write(
            number, owner, WriteId(arguments, once, tuple(json.loads(parts))), bool(in_family), state, result
        )
        for number, owner, arguments, once, parts, in_family, state, result in db.execute(_EARLIER, given)
    ]


def has_written_since(db: sqlite3.Connection, task_id: str, number: int) -> bool:
    query = f"SELECT 1 FROM writes WHERE root_id = {_ROOT} AND number > :number"
    return db.execute(query, {"task": task_id, "number": number}).fetchone() is not None


def has_open_write(db: sqlite3.Connection, task_id: str) -> bool:
    """Whether the task, or one below it, began a write that has no result."""
    query = f"{WITH_FAMILY} SELECT 1 FROM family JOIN writes ON task_id = family.id WHERE state = 'begun'"
    return db.execute(query, (task_id,)).fetchone() is not None


def approvals_of(db: sqlite3.Connection, task_id: str, tool: str) -> list[Approval]:
    query = f"SELECT key, approved, after FROM approvals WHERE root_id = {_ROOT} AND tool = :tool"
    return [
        Approval(key, bool(yes), after)
        for key, yes, after in db.execute(query, {"task": task_id, "tool": tool})
    ]


def writes_since_approval(db: sqlite3.Connection, task_id: str, key: str) -> int:
    """How many writes the task's family has made since a person last approved a call, not counting `key`."""
    query = (
        f"SELECT count(*) FROM writes WHERE root_id = {_ROOT} AND key != :key AND number >"
        f" (SELECT coalesce(max(after), 0) FROM approvals WHERE root_id = {_ROOT} AND approved)"
    )
    return int(db.execute(query, {"task": task_id, "key": key}).fetchone()[0])
