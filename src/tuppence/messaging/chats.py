"""The SQL for Telegram chats: the tasks that each follows, its thread, and the queue of voice notes."""

import sqlite3
from dataclasses import dataclass

from tuppence.store.named_values import recall, remember


@dataclass(frozen=True, slots=True)
class Follow:
    task_id: str
    channel: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute("INSERT OR IGNORE INTO followers VALUES (?, ?, 0)", (self.task_id, self.channel))


@dataclass(frozen=True, slots=True)
class MarkNotified:
    task_id: str
    seq: int

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute(
            "UPDATE followers SET told_seq = :seq WHERE task_id = :id", {"seq": self.seq, "id": self.task_id}
        )


@dataclass(frozen=True, slots=True)
class Unfollow:
    task_id: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute("DELETE FROM followers WHERE task_id = ?", (self.task_id,))


@dataclass(frozen=True, slots=True)
class NewThread:
    channel: str
    name: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        remember(db, f"thread {self.channel}", self.name)


@dataclass(frozen=True, slots=True)
class VoiceNote:
    """Applying it puts it in the queue."""

    id: str
    chat_id: int
    file_id: str
    words: str | None = None

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute(
            "INSERT OR IGNORE INTO voice_notes VALUES (?, ?, ?, NULL)", (self.id, self.chat_id, self.file_id)
        )


@dataclass(frozen=True, slots=True)
class Transcribed:
    id: str
    words: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute("UPDATE voice_notes SET words = ? WHERE id = ?", (self.words, self.id))


@dataclass(frozen=True, slots=True)
class RemoveVoiceNote:
    id: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute("DELETE FROM voice_notes WHERE id = ?", (self.id,))


def thread_of(db: sqlite3.Connection, channel: str) -> str:
    return recall(db, f"thread {channel}") or channel


def is_answered(db: sqlite3.Connection, channel: str, message_id: str) -> bool:
    query = "SELECT 1 FROM outbox WHERE channel = ? AND id = ? || '.1'"
    return db.execute(query, (channel, message_id)).fetchone() is not None


def follower_of(db: sqlite3.Connection, task_id: str) -> str | None:
    row = db.execute("SELECT channel FROM followers WHERE task_id = ?", (task_id,)).fetchone()
    return row[0] if row else None


def tasks_to_report(db: sqlite3.Connection) -> list[tuple[str, str, int]]:
    """Each followed task that has stopped since its chat was last told: its id, the channel and the event's seq."""
    return db.execute(
        "SELECT task_id, channel, (SELECT max(seq) FROM events WHERE task_id = tasks.id AND type = 'ended') AS ended"
        " FROM followers CROSS JOIN tasks ON tasks.id = task_id"
        " WHERE status NOT IN ('queued', 'running') AND last_seq > told_seq AND ended > told_seq ORDER BY number"
    ).fetchall()


def next_voice_note(db: sqlite3.Connection) -> VoiceNote | None:
    row = db.execute("SELECT * FROM voice_notes ORDER BY rowid LIMIT 1").fetchone()
    return VoiceNote(*row) if row else None
