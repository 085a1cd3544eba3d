"""The SQL for Telegram chats: the tasks that each follows, its thread, and the queue of voice notes."""

import sqlite3
from dataclasses import dataclass

from tuppence.store.named_values import recall, remember
from tuppence.store.notifications import follow
from tuppence.store.threads import UNSETTLED


@dataclass(frozen=True, slots=True)
class Follow:
    task_id: str
    channel: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        follow(db, self.task_id, [self.channel])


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
    channel: str
    file_id: str
    words: str | None = None

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute(
            "INSERT OR IGNORE INTO voice_notes VALUES (?, ?, ?, NULL)", (self.id, self.channel, self.file_id)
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


def open_tasks(db: sqlite3.Connection, channel: str) -> list[str]:
    query = f"SELECT id FROM tasks WHERE thread = ? AND key_id IS NULL AND {UNSETTLED} ORDER BY number DESC"
    return [row[0] for row in db.execute(query, (thread_of(db, channel),))]


def last_task_told(db: sqlite3.Connection, channel: str) -> str | None:
    query = "SELECT task_id FROM outbox NOT INDEXED WHERE channel = ? AND task_id IS NOT NULL ORDER BY number DESC"
    row = db.execute(f"{query} LIMIT 1", (channel,)).fetchone()
    return row[0] if row else None


def next_voice_note(db: sqlite3.Connection) -> VoiceNote | None:
    row = db.execute("SELECT * FROM voice_notes ORDER BY rowid LIMIT 1").fetchone()
    return VoiceNote(*row) if row else None
