"""Raising alerts. Each runs in its caller's transaction, so that an alert is stored with its cause."""

import json
import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass

from tuppence.core.money import show_nanousd
from tuppence.core.text import shorten
from tuppence.store.accounts import Account
from tuppence.store.alerts import MAX_STOPS, QUIET_S, WINDOW_S

MARKS = (50, 80, 100)
REASON_CHARS = 500


def alert(db: sqlite3.Connection, kind: str, message: str, now: float, cause: tuple[str, ...] = ()) -> None:
    """Record something that the operator should know. If they were just told, it only stands again."""
    same = "at > ? AND kind = ? AND message = ?"
    if not db.execute(f"SELECT 1 FROM alerts WHERE {same}", (now - QUIET_S, kind, message)).fetchone():
        _insert(db, kind, message, now)
    db.execute(
        "UPDATE alerts SET cause = ?, cleared = 0, after_attempt = (SELECT coalesce(max(number), 0) FROM attempts)"
        f" WHERE {same}",
        (json.dumps(cause) if cause else None, now - QUIET_S, kind, message),
    )


@dataclass(frozen=True, slots=True)
class RaiseAlert:
    """A change, for an alert that no task's commit carries."""

    kind: str
    message: str
    cause: tuple[str, ...] = ()

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        alert(db, self.kind, self.message, now, self.cause)


@dataclass(frozen=True, slots=True)
class ClearAlerts:
    """A change, for a cause whose end cannot be read from the database."""

    cause: tuple[str, ...]

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        query = "UPDATE alerts SET cleared = 1 WHERE at > ? AND cause = ? AND NOT cleared"
        db.execute(query, (now - WINDOW_S, json.dumps(self.cause)))


def clear_mended(db: sqlite3.Connection, bases: Mapping[str, str]) -> None:
    """End the alerts that asked for a change to a part of the config, if that part has changed."""
    db.executemany(
        "UPDATE alerts SET cleared = 1 WHERE NOT cleared AND json_extract(cause, '$[0]') = 'config'"
        " AND json_extract(cause, '$[1]') = ? AND json_extract(cause, '$[2]') != ?",
        bases.items(),
    )


def alert_spending(db: sqlite3.Connection, account: Account, before: int, spent: int, now: float) -> None:
    """For the highest mark that a charge has passed, of the day's cap or the month's."""
    passed = [mark for mark in MARKS if before * 100 < mark * account.cap_nanousd <= spent * 100]
    if passed:
        _spent(db, account, passed[-1], "is used", spent, now)


def alert_refusal(db: sqlite3.Connection, account: Account, spent: int, needed: int, now: float) -> None:
    """Spending stops just short of a cap, so the 100% alert is raised when a call no longer fits."""
    if spent and spent * 100 >= MARKS[-2] * account.cap_nanousd:
        state = f"would be passed by the next call ({show_nanousd(needed)} at most)"
        _spent(db, account, MARKS[-1], state, spent, now)


def alert_hook_limit(db: sqlite3.Connection, account: Account, now: float) -> None:
    """Once a day, since the tasks that wait for the next raise no alert themselves."""
    name, cap = account.owner.rpartition(":")[2], show_nanousd(account.cap_nanousd)
    message = f"the hook {name} has reached its budget of {cap} for today, so its deliveries are kept waiting"
    once = f"{account.owner} {account.period} {account.cap_nanousd}"
    _insert(db, "budget", message, now, once)
    cause = json.dumps(["origin_limit", account.owner, account.period, account.cap_nanousd])
    db.execute("UPDATE alerts SET cause = ? WHERE once = ?", (cause, once))


def alert_run_ended(db: sqlite3.Connection, task: sqlite3.Row, now: float) -> None:
    """Alert on a task whose run has just ended, if it needs a person or did not finish."""
    if task["parent_id"] or task["status"] in ("done", "cancelled", "deferred"):
        return
    message = f"task {task['id']} is {task['status']}: {shorten(task['reason'] or '', REASON_CHARS)}"
    if question := json.loads(task["question"] or "null"):
        # An Ask is for the task's owner, who for a key's task is not the operator.
        if not (question["type"] == "ask" and task["key_id"]):
            _insert(db, question["type"], message, now, f"{task['id']} {task['last_seq']}", task["id"])
        return
    query = "SELECT count(*) FROM alerts WHERE at > ? AND kind = 'stopped' AND task_id IS NOT NULL"
    if db.execute(query, (now - QUIET_S,)).fetchone()[0] < MAX_STOPS:
        _insert(db, "stopped", message, now, task_id=task["id"])
    else:
        alert(
            db,
            "stopped",
            f"over {MAX_STOPS} tasks have stopped within an hour; see `tuppence tasks`",
            now,
            ("stops",),
        )


def _spent(db: sqlite3.Connection, account: Account, mark: int, state: str, spent: int, now: float) -> None:
    whose = "today's" if account.limit == "day" else "this month's"
    message = (
        f"{mark}% of {whose} budget {state}: {show_nanousd(spent)} of {show_nanousd(account.cap_nanousd)}"
    )
    _insert(db, "budget", message, now, f"{account.period} {account.cap_nanousd} {mark}")


def _insert(
    db: sqlite3.Connection,
    kind: str,
    message: str,
    now: float,
    once: str | None = None,
    task_id: str | None = None,
) -> None:
    db.execute(
        "INSERT OR IGNORE INTO alerts (at, kind, message, once, task_id) VALUES (?, ?, ?, ?, ?)",
        (now, kind, message, once, task_id),
    )
