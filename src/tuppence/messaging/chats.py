"""The SQL for Telegram chats: the tasks that each follows, its thread, its questions, and the queue of voice notes."""

import json
import sqlite3
from dataclasses import dataclass

from tuppence.messaging.incoming import Incoming
from tuppence.store.named_values import recall, remember
from tuppence.store.notifications import follow
from tuppence.store.threads import UNSETTLED

_QUESTIONS = "FROM outbox INDEXED BY outbox_questions WHERE question IS NOT NULL AND channel = ?"


@dataclass(frozen=True, slots=True)
class Follow:
    task_id: str
    channel: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        follow(db, self.task_id, [self.channel])


@dataclass(frozen=True, slots=True)
class Unfollow:
    task_id: str
    channel: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute("DELETE FROM followers WHERE task_id = ? AND place = ?", (self.task_id, self.channel))


@dataclass(frozen=True, slots=True)
class NewThread:
    channel: str
    name: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        remember(db, f"thread {self.channel}", self.name)
        remember(db, f"thread began {self.channel}", repr(now))


@dataclass(frozen=True, slots=True)
class SentQuestion:
    task_id: str
    id: str
    text: str
    is_replied_to: bool = False


@dataclass(frozen=True, slots=True)
class TakeAsAnswer:
    """Stored before the answer is given, so that a message which is delivered again answers nothing else."""

    channel: str
    message_id: str
    question: SentQuestion

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        remember(
            db,
            f"answer {self.channel}",
            json.dumps([self.message_id, self.question.task_id, self.question.id]),
        )


@dataclass(frozen=True, slots=True)
class VoiceNote:
    """Applying it puts it in the queue."""

    id: str
    channel: str
    file_id: str
    replies_to: str = ""
    words: str | None = None

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute(
            "INSERT OR IGNORE INTO voice_notes VALUES (?, ?, ?, ?, NULL)",
            (self.id, self.channel, self.file_id, self.replies_to),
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


def question_for(db: sqlite3.Connection, incoming: Incoming) -> SentQuestion | None:
    """The Ask that a message replies to, even one that has been settled, or else the latest that is open."""
    taken = json.loads(recall(db, f"answer {incoming.channel}") or "[null]")
    if taken[0] == incoming.id:
        return SentQuestion(taken[1], taken[2], "")
    query = f"SELECT task_id, question, text {_QUESTIONS} AND trim(text, ' ' || char(10)) = ? ORDER BY number DESC"
    row = (
        incoming.replies_to
        and db.execute(query, (incoming.channel, incoming.replies_to.strip(" \n"))).fetchone()
    )
    return SentQuestion(row[0], row[1], row[2], True) if row else open_question(db, incoming.channel)


def open_question(db: sqlite3.Connection, channel: str, but: str | None = None) -> SentQuestion | None:
    """The latest Ask that was put here since /new, and still waits. One that failed to arrive was not put."""
    row = db.execute(
        f"SELECT task_id, question, text {_QUESTIONS} AND at >= ? AND (state = 'sent' OR NOT tries)"
        " AND task_id IS NOT ? AND question ="
        " (SELECT json_extract(question, '$.id') FROM tasks WHERE id = task_id AND status = 'waiting')"
        " ORDER BY number DESC",
        (channel, float(recall(db, f"thread began {channel}") or 0), but),
    ).fetchone()
    return SentQuestion(*row) if row else None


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
