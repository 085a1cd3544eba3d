"""The outbox's SQL: messages for people, kept until they are delivered."""

import json
import sqlite3
from dataclasses import dataclass

from tuppence.messaging.views import Undelivered
from tuppence.store.named_values import recall, remember

BATCH = 100
PATIENCE = 3
"""The failed tries after which a message no longer holds up those behind it."""
_PENDING = "state != 'sent' AND state = 'pending'"
_UNDELIVERED = f"""
FROM outbox INDEXED BY outbox_unsent WHERE state != 'sent' AND (tries OR problem IS NOT NULL
    OR channel IN (SELECT channel FROM outbox WHERE {_PENDING} AND tries))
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
    title: str = ""
    question: str | None = None
    """The id of the Ask that it puts."""
    file: bytes | None = None
    """Sent to a chat under the name in `text`."""


@dataclass(frozen=True, slots=True)
class Pending:
    message: OutboxMessage
    tries: int
    failing_since: float | None


@dataclass(frozen=True, slots=True)
class Enqueue:
    messages: tuple[OutboxMessage, ...]
    alerts_up_to: int | None = None
    """The number of the last alert that these messages cover."""
    notifications: tuple[str, ...] = ()
    """The ids of those that they cover."""

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        for each in self.messages:
            db.execute(
                "INSERT OR IGNORE INTO outbox (channel, id, at, kind, text, task_id, buttons, title, question, file)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                (
                    *(each.channel, each.id, each.at or now, each.kind, each.text, each.task_id),
                    *(json.dumps(each.buttons), each.title, each.question, each.file),
                ),
            )
        db.executemany("DELETE FROM notifications WHERE id = ?", [(each,) for each in self.notifications])
        if self.alerts_up_to is not None:
            remember(db, _ALERT_CURSOR, str(self.alerts_up_to))


@dataclass(frozen=True, slots=True)
class Delivered:
    channel: str
    id: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        db.execute(
            "UPDATE outbox SET state = 'sent', problem = NULL, file = NULL WHERE channel = ? AND id = ?",
            (self.channel, self.id),
        )


@dataclass(frozen=True, slots=True)
class Failed:
    """With no `wait_s`, the message is given up."""

    channel: str
    id: str
    tries: int
    problem: str
    wait_s: float | None

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        state = "failed" if self.wait_s is None else "pending"
        db.execute(
            "UPDATE outbox SET state = ?, tries = ?, problem = ?, next_at = ?,"
            " failing_since = coalesce(failing_since, ?) WHERE channel = ? AND id = ?",
            (state, self.tries, self.problem, now + (self.wait_s or 0), now, self.channel, self.id),
        )


@dataclass(frozen=True, slots=True)
class RetryOrDismiss:
    """Try again now the messages that have failed, or else drop those that were given up."""

    retry: bool
    only: tuple[int, ...] | None = None
    """The numbers of the messages to drop, if not all."""

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        if self.retry:
            afresh = "state = 'pending', tries = 0, next_at = 0, failing_since = NULL"
            db.execute(f"UPDATE outbox SET {afresh} WHERE state != 'sent'")
        else:
            drop = "DELETE FROM outbox WHERE state != 'sent' AND state = 'failed'"
            if self.only is None:
                db.execute(drop)
            else:
                db.executemany(f"{drop} AND number = ?", zip(self.only))


def new_alerts(db: sqlite3.Connection) -> list[sqlite3.Row]:
    query = "SELECT * FROM alerts WHERE number > ? ORDER BY number LIMIT ?"
    return db.execute(query, (int(recall(db, _ALERT_CURSOR) or 0), BATCH)).fetchall()


def new_notifications(db: sqlite3.Connection) -> list[sqlite3.Row]:
    return db.execute("SELECT * FROM notifications ORDER BY number LIMIT ?", (BATCH,)).fetchall()


def next_tries(db: sqlite3.Connection) -> dict[str, float]:
    """When each channel with messages is next due: with its first, or now if an untried one may pass that."""
    rows = db.execute(
        f"SELECT channel, iif(tries >= {PATIENCE} AND fewest = 0, 0, next_at) FROM outbox JOIN"
        f" (SELECT min(number) AS number, min(tries) AS fewest FROM outbox WHERE {_PENDING} GROUP BY channel)"
        " USING (number)"
    )
    return dict(rows.fetchall())


def next_message(db: sqlite3.Connection, channel: str, passing: str | None = None) -> Pending | None:
    """The channel's first message or, when `passing` the id of that, the one that has been tried least."""
    order = "number" if passing is None else "tries, number"
    query = (
        f"SELECT number FROM outbox WHERE {_PENDING} AND channel = ? AND id IS NOT ? ORDER BY {order} LIMIT 1"
    )
    row = db.execute(f"SELECT * FROM outbox WHERE number = ({query})", (channel, passing)).fetchone()
    return Pending(_message(row), row["tries"], row["failing_since"]) if row else None


def undelivered(db: sqlite3.Connection) -> list[Undelivered]:
    """The latest messages that have failed, or that wait behind one that has."""
    columns = "number, channel, at, text, tries, state = 'failed' AS given_up, problem"
    rows = db.execute(f"SELECT {columns} {_UNDELIVERED} ORDER BY number DESC LIMIT ?", (BATCH,))
    return [Undelivered.model_validate(dict(row)) for row in rows]


def count_undelivered(db: sqlite3.Connection) -> int:
    return int(db.execute(f"SELECT count(*) {_UNDELIVERED}").fetchone()[0])


def _message(row: sqlite3.Row) -> OutboxMessage:
    same = ("channel", "id", "text", "kind", "task_id", "at", "title", "question", "file")
    buttons = tuple((label, data) for label, data in json.loads(row["buttons"]))
    return OutboxMessage(**{name: row[name] for name in same}, buttons=buttons)
