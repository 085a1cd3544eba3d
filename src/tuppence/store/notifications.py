"""Addressing messages to places. Any layer may do so; messaging/ delivers them through the outbox."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from tuppence.core.origins import Origin
from tuppence.core.requests import TaskRequest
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


def places_for(request: TaskRequest, origin: Origin, key_id: str | None) -> tuple[str, ...]:
    """Nobody is watching a schedule's or hook's task, so the operator's go to the default places."""
    if request.notify is not None:
        return request.notify
    return () if origin.is_person or key_id else (DEFAULT,)


def follow(db: sqlite3.Connection, task_id: str, places: Iterable[str]) -> None:
    """Have a task's result and questions sent to these places."""
    db.executemany("INSERT OR IGNORE INTO followers VALUES (?, ?, 0)", [(task_id, each) for each in places])


def places_of(db: sqlite3.Connection, task_id: str) -> tuple[str, ...]:
    """Where an unfinished task reports, such as the chat that asked for it. Any of these may go in a `notify`."""
    return tuple(row[0] for row in db.execute("SELECT place FROM followers WHERE task_id = ?", (task_id,)))
