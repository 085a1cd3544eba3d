"""Memories in the database, and the changes that the ledger applies. An owner is a key's id, or None."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime

from tuppence.core.durations import DAY_S
from tuppence.core.errors import Conflict, NotFound
from tuppence.features.memory.facts import gist_of
from tuppence.features.memory.views import Memory, MemoryStatus
from tuppence.ledger.alerts import alert

LIMITS: dict[MemoryStatus, int] = {"accepted": 1000, "proposed": 100}
"""For each owner."""
FORGOTTEN_S = 30 * DAY_S

_SELECT = (
    "SELECT memories.*, name FROM memories LEFT JOIN keys ON keys.id = key_id WHERE status != 'forgotten'"
)


def list_memories(db: sqlite3.Connection, key_id: str | None, status: MemoryStatus | None) -> list[Memory]:
    """Oldest first. With no key, every owner's."""
    query = f"{_SELECT} AND (:key IS NULL OR key_id = :key) AND (:status IS NULL OR status = :status)"
    return [*map(_memory, db.execute(f"{query} ORDER BY memories.id", {"key": key_id, "status": status}))]


def get_memory(db: sqlite3.Connection, id_: int, key_id: str | None = None) -> Memory:
    """With a key, only one of its own."""
    query = f"{_SELECT} AND memories.id = :id AND (:key IS NULL OR key_id = :key)"
    if (row := db.execute(query, {"id": id_, "key": key_id}).fetchone()) is None:
        raise NotFound(f"there is no memory {id_}")
    return _memory(row)


def facts_for(db: sqlite3.Connection, task_id: str) -> dict[int, str]:
    """The accepted facts of a task's owner by their ids, the last written last."""
    query = (
        "SELECT id, fact FROM memories WHERE key_id IS (SELECT key_id FROM tasks WHERE id = ?)"
        " AND status = 'accepted' ORDER BY updated_at, id"
    )
    return {row[0]: row[1] for row in db.execute(query, (task_id,))}


def has_forgotten(db: sqlite3.Connection, call_key: str) -> bool:
    return db.execute("SELECT 1 FROM memories WHERE forgotten_by = ?", (call_key,)).fetchone() is not None


@dataclass(frozen=True, slots=True)
class AddMemory:
    """With a `reason` it is only proposed. Else one that the owner has already becomes accepted, and the latest."""

    fact: str
    key_id: str | None
    task_id: str | None = None
    reason: str | None = None
    forgets: int | None = None

    def apply(self, db: sqlite3.Connection, now: float) -> Memory:
        if same := _same(db, self.key_id, self.fact, self.forgets):
            if not self.reason:
                AcceptMemory(same).apply(db, now)
                db.execute("UPDATE memories SET updated_at = ? WHERE id = ?", (now, same))
            return get_memory(db, same)
        status: MemoryStatus = "proposed" if self.reason else "accepted"
        _require_room(db, self.key_id, status)
        cursor = db.execute(
            "INSERT INTO memories (key_id, status, fact, gist, forgets, reason, task_id, created_at, updated_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(self.key_id, status, self.fact, gist_of(self.fact)),
                *(self.forgets, self.reason, self.task_id, now, now),
            ),
        )
        if self.reason and self.key_id is None:
            message = "a change to your memory is proposed; see `tuppence memory` or /memory"
            alert(db, "memory", message, now, ("proposals",))
        assert cursor.lastrowid is not None
        return get_memory(db, cursor.lastrowid)


@dataclass(frozen=True, slots=True)
class AcceptMemory:
    id: int

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        query = "SELECT key_id, forgets FROM memories WHERE id = ? AND status = 'proposed'"
        if (row := db.execute(query, (self.id,)).fetchone()) is None:
            return
        if row["forgets"]:
            DeleteMemory(row["forgets"]).apply(db, now)
            return
        _require_room(db, row["key_id"], "accepted")
        query = "UPDATE memories SET status = 'accepted', reason = NULL, updated_at = ? WHERE id = ?"
        db.execute(query, (now, self.id))


@dataclass(frozen=True, slots=True)
class EditMemory:
    """A proposal to forget the fact lapses, since it was about other words."""

    id: int
    fact: str

    def apply(self, db: sqlite3.Connection, now: float) -> Memory:
        if forgets := get_memory(db, self.id).forgets:
            raise Conflict(f"memory {self.id} proposes to forget memory {forgets}; accept it, or delete it")
        [key_id] = db.execute("SELECT key_id FROM memories WHERE id = ?", (self.id,)).fetchone()
        if (same := _same(db, key_id, self.fact)) and same != self.id:
            raise Conflict(f"memory {same} says that already; delete memory {self.id} instead")
        query = "UPDATE memories SET fact = ?, gist = ?, updated_at = ? WHERE id = ?"
        db.execute(query, (self.fact, gist_of(self.fact), now, self.id))
        db.execute("DELETE FROM memories WHERE forgets = ?", (self.id,))
        return get_memory(db, self.id)


@dataclass(frozen=True, slots=True)
class DeleteMemory:
    id: int

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute("DELETE FROM memories WHERE id = :id OR forgets = :id", {"id": self.id})


@dataclass(frozen=True, slots=True)
class ForgetMemory:
    """An agent's. Only the key of its call stays."""

    id: int
    call_key: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        query = "DELETE FROM memories WHERE forgets = ? OR status = 'forgotten' AND updated_at < ?"
        db.execute(query, (self.id, now - FORGOTTEN_S))
        db.execute(
            "UPDATE memories SET status = 'forgotten', fact = '', gist = '', forgotten_by = ?, updated_at = ?"
            " WHERE id = ?",
            (self.call_key, now, self.id),
        )


def _same(db: sqlite3.Connection, key_id: str | None, fact: str, forgets: int | None = None) -> int | None:
    query = (
        "SELECT id FROM memories WHERE key_id IS ? AND status IN ('accepted', 'proposed')"
        " AND gist = ? AND forgets IS ?"
    )
    row = db.execute(query, (key_id, gist_of(fact), forgets)).fetchone()
    return row[0] if row else None


def _require_room(db: sqlite3.Connection, key_id: str | None, status: MemoryStatus) -> None:
    query = "SELECT count(*) FROM memories WHERE key_id IS ? AND status = ?"
    if db.execute(query, (key_id, status)).fetchone()[0] >= LIMITS[status]:
        raise Conflict(f"the memory holds its limit of {LIMITS[status]:,} {status} facts; delete some")


def _memory(row: sqlite3.Row) -> Memory:
    times = {name: datetime.fromtimestamp(row[name], UTC) for name in ("created_at", "updated_at")}
    return Memory.model_validate(dict(row) | times | {"key": row["name"]})
