"""Addressing messages to places. Any layer may do so; messaging/ delivers them through the outbox."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from tuppence.messaging.config import DEFAULT


@dataclass(frozen=True, slots=True)
class Notify:
    """A change that sends a text to places, or with None to the default ones. One id is sent once."""

    id: str
    text: str
    places: tuple[str, ...] | None = None
    title: str = ""
    """The subject of an e-mail, and the like."""

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        places = json.dumps((DEFAULT,) if self.places is None else self.places)
        db.execute(
            "INSERT OR IGNORE INTO notifications (id, at, places, title, text) VALUES (?, ?, ?, ?, ?)",
            (self.id, now, places, self.title, self.text),
        )


def follow(db: sqlite3.Connection, task_id: str, places: Iterable[str]) -> None:
    """Have a task's result and questions sent to these places."""
    db.executemany("INSERT OR IGNORE INTO followers VALUES (?, ?, 0)", [(task_id, each) for each in places])


def places_of(db: sqlite3.Connection, task_id: str) -> tuple[str, ...]:
    """Where an unfinished task reports, such as the chat that asked for it. Any of these may go in a `notify`."""
    return tuple(row[0] for row in db.execute("SELECT place FROM followers WHERE task_id = ?", (task_id,)))
