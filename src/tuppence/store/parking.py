"""Reading parked calls and their waves, and keeping them in line with their tasks' journals."""

import json
import sqlite3
from dataclasses import dataclass, fields
from functools import cache

from pydantic import TypeAdapter

from tuppence.core.holds import Caps, HoldRequest
from tuppence.core.journal import events as ev
from tuppence.core.parking import CallEnd, Wave
from tuppence.core.views import UNFINISHED

WANTED = f"(is_wanted AND (SELECT status FROM tasks WHERE id = task_id) IN {UNFINISHED})"
"""Of a parked call: its task still waits for it."""
_MAY_BE_WANTED = (
    f"(is_wanted AND (SELECT status FROM tasks WHERE id = task_id) IN {(*UNFINISHED, 'needs_human')})"
)
"""A restore hands every waiting task to a person, who may resume it."""


@dataclass(frozen=True, slots=True)
class Lane:
    name: str
    provider: str
    model: str
    route: str
    first_at: float
    last_at: float


@dataclass(frozen=True, slots=True)
class SentCall:
    attempt_id: str
    body: str
    output_tokens: int
    hold_nanousd: int
    price_factor: float


@cache
def call_ends() -> TypeAdapter[CallEnd]:
    return TypeAdapter(CallEnd)


@cache
def hold_requests() -> TypeAdapter[HoldRequest]:
    return TypeAdapter(HoldRequest)


def follow(db: sqlite3.Connection, event: ev.JournalEvent) -> None:
    """Runs in the transaction that stores the event. A call that is in a wave stays until that is settled."""
    if isinstance(event, ev.Unparked):
        db.execute("DELETE FROM parked_calls WHERE id = ? AND state != 'sent'", (event.call_id,))
        db.execute("UPDATE parked_calls SET is_wanted = 0 WHERE id = ?", (event.call_id,))


def has_work(db: sqlite3.Connection) -> bool:
    query = (
        "SELECT 1 FROM parked_calls WHERE state = 'queued' UNION ALL SELECT 1 FROM waves WHERE NOT is_closed"
    )
    return db.execute(f"{query} LIMIT 1").fetchone() is not None


def end_of(db: sqlite3.Connection, call_id: str) -> CallEnd | None:
    """None while the call is queued or in a wave."""
    row = db.execute("SELECT result FROM parked_calls WHERE id = ?", (call_id,)).fetchone()
    if row is None:
        return CallEnd("its parked call is gone")
    return call_ends().validate_json(row[0]) if row[0] else None


def has_just_waited(db: sqlite3.Connection, task_id: str) -> bool:
    """Whether a task's last step went by a slow route."""
    query = "SELECT parked FROM attempts WHERE task_id = ? AND role = 'main' ORDER BY number DESC LIMIT 1"
    return any(parked for (parked,) in db.execute(query, (task_id,)))


def backlog(db: sqlite3.Connection, provider: str) -> int:
    query = "SELECT count(*) FROM parked_calls WHERE state IN ('queued', 'sent') AND provider = ?"
    return int(db.execute(query, (provider,)).fetchone()[0])


def outcomes(db: sqlite3.Connection, model: str, route: str, since: float) -> list[tuple[str, float, float]]:
    """Of the last few waves, each with when it ended and how long it had taken."""
    query = (
        "SELECT outcome, ended_at, ended_at - made_at FROM waves WHERE model = ? AND route = ? AND ended_at > ?"
        " ORDER BY ended_at DESC LIMIT 10"
    )
    return [(outcome, at, took_s) for outcome, at, took_s in db.execute(query, (model, route, since))]


def lanes(db: sqlite3.Connection) -> list[Lane]:
    """Those with queued calls, the most urgent first."""
    query = (
        "SELECT lane, provider, min(parked_at), max(parked_at) FROM parked_calls WHERE state = 'queued'"
        " GROUP BY provider, lane ORDER BY min(give_up_at)"
    )
    return [
        Lane(name, provider, *json.loads(name)[:2], *times) for name, provider, *times in db.execute(query)
    ]


def unsendable(db: sqlite3.Connection, now: float) -> list[sqlite3.Row]:
    """Queued calls that nobody waits for, or for which it is too late."""
    query = f"SELECT id, task_id, {WANTED} FROM parked_calls WHERE state = 'queued' AND (send_by <= ? OR NOT {WANTED})"
    return db.execute(query, (now,)).fetchall()


def open_waves(db: sqlite3.Connection) -> list[Wave]:
    return _waves(db, "NOT is_closed")


def wave(db: sqlite3.Connection, wave_id: str) -> Wave | None:
    return next(iter(_waves(db, "id = ?", wave_id)), None)


def to_cancel(db: sqlite3.Connection, caps: Caps, now: float) -> dict[str, bool]:
    """The waves that are late, mostly unwanted or over a cap that has been lowered, and whether each is late."""
    query = (
        "SELECT 1 FROM accounts WHERE owner = 'all' AND parked"
        " AND spent + held > CASE WHEN period LIKE '%-%-%' THEN ? ELSE ? END"
    )
    is_over = db.execute(query, (caps.daily_nanousd, caps.monthly_nanousd)).fetchone() is not None
    query = (
        f"SELECT wave_id, max(give_up_at <= ? AND {WANTED}) AS is_late FROM parked_calls WHERE state = 'sent'"
        f" GROUP BY wave_id HAVING is_late OR ? OR 2 * sum({_MAY_BE_WANTED}) < count(*)"
    )
    return {wave_id: bool(is_late) for wave_id, is_late in db.execute(query, (now, is_over))}


def sent_calls(db: sqlite3.Connection, wave_id: str) -> list[SentCall]:
    query = (
        "SELECT attempt_id, body, output_limit, attempts.hold, price_factor FROM parked_calls"
        " JOIN attempts ON attempts.id = attempt_id WHERE wave_id = ? ORDER BY parked_calls.number"
    )
    return [SentCall(*row) for row in db.execute(query, (wave_id,))]


def known_remote_ids(db: sqlite3.Connection, provider: str) -> set[str]:
    query = "SELECT remote_ids FROM waves WHERE provider = ? AND is_sure"
    return {remote_id for (ids,) in db.execute(query, (provider,)) for remote_id in json.loads(ids)}


def _waves(db: sqlite3.Connection, where: str, *arguments: object) -> list[Wave]:
    query = f"SELECT {', '.join(field.name for field in fields(Wave))} FROM waves WHERE {where}"
    return [
        Wave(**{**row, "remote_ids": tuple(json.loads(row["remote_ids"])), "is_sure": bool(row["is_sure"])})
        for row in db.execute(query, arguments).fetchall()
    ]
