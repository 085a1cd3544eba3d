"""The outbox's SQL: messages for people, kept until they are delivered."""

import json
import sqlite3
from dataclasses import dataclass

from tuppence.messaging.views import Undelivered
from tuppence.store.named_values import recall, remember

BATCH = 100
_UNDELIVERED = """
FROM outbox INDEXED BY outbox_unsent WHERE state != 'sent' AND (tries OR problem IS NOT NULL
    OR channel IN (SELECT channel FROM outbox WHERE state != 'sent' AND state = 'pending' AND tries))
"""
_ALERT_CURSOR = "alerts_posted"


@dataclass(frozen=True, slots=True)
class OutboxMessage:
    channel: str
    id: str
    """A second message with the same channel and id is dropped."""
    text: str
    kind: str = "reply"
    task_id: str | None = None
    buttons: tuple[tuple[str, str], ...] = ()
    """Each a label, and what a press sends back."""
    at: float = 0


@dataclass(frozen=True, slots=True)
class Enqueue:
    messages: tuple[OutboxMessage, ...]
    alerts_up_to: int | None = None
    """The number of the last alert that these messages cover."""

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.executemany(
            "INSERT OR IGNORE INTO outbox (channel, id, at, kind, text, task_id, buttons) VALUES (?, ?, ?, ?, ?, ?, ?)",
            [
                (e.channel, e.id, e.at or now, e.kind, e.text, e.task_id, json.dumps(e.buttons))
                for e in self.messages
            ],
        )
        if self.alerts_up_to is not None:
            remember(db, _ALERT_CURSOR, str(self.alerts_up_to))


@dataclass(frozen=True, slots=True)
class RecordDelivery:
    """With no `problem`, the message was delivered. With a `problem` and no `wait_s`, it is given up."""

    message: OutboxMessage
    tries: int
    problem: str | None = None
    wait_s: float | None = None

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        state = "sent" if self.problem is None else "failed" if self.wait_s is None else "pending"
        next_at = now + (self.wait_s or 0)
        db.execute(
            "UPDATE outbox SET state = ?, tries = ?, problem = ?, next_at = ? WHERE channel = ? AND id = ?",
            (state, self.tries, self.problem, next_at, self.message.channel, self.message.id),
        )


@dataclass(frozen=True, slots=True)
class RetryOrDismiss:
    """Try again the messages that were given up, or else drop them."""

    retry: bool

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        requeue = "UPDATE outbox SET state = 'pending', tries = 0, next_at = 0"
        change = requeue if self.retry else "DELETE FROM outbox"
        db.execute(f"{change} WHERE state != 'sent' AND state = 'failed'")


def new_alerts(db: sqlite3.Connection) -> list[sqlite3.Row]:
    query = "SELECT * FROM alerts WHERE number > ? ORDER BY number LIMIT ?"
    return db.execute(query, (int(recall(db, _ALERT_CURSOR) or 0), BATCH)).fetchall()


def next_messages(db: sqlite3.Connection) -> list[tuple[OutboxMessage, int, float]]:
    """The first pending message of each channel, with its tries so far and the time of its next try."""
    rows = db.execute(
        "SELECT * FROM outbox WHERE number IN"
        " (SELECT min(number) FROM outbox WHERE state != 'sent' AND state = 'pending' GROUP BY channel)"
    )
    return [(_message(row), row["tries"], row["next_at"]) for row in rows.fetchall()]


def undelivered(db: sqlite3.Connection) -> list[Undelivered]:
    """The latest messages that have failed, or that wait behind one that has."""
    columns = "channel, at, text, tries, state = 'failed' AS given_up, problem"
    rows = db.execute(f"SELECT {columns} {_UNDELIVERED} ORDER BY number DESC LIMIT ?", (BATCH,))
    return [Undelivered.model_validate(dict(row)) for row in rows]


def count_undelivered(db: sqlite3.Connection) -> int:
    return int(db.execute(f"SELECT count(*) {_UNDELIVERED}").fetchone()[0])


def _message(row: sqlite3.Row) -> OutboxMessage:
    buttons = tuple((label, data) for label, data in json.loads(row["buttons"]))
    return OutboxMessage(
        row["channel"], row["id"], row["text"], row["kind"], row["task_id"], buttons, row["at"]
    )
