"""Which of the last day's alerts still stand. Each is held against the state that caused it, when it is read."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from datetime import UTC, datetime
from itertools import islice

from tuppence.core.durations import DAY_S
from tuppence.core.money import to_nanousd
from tuppence.core.views import Alert, Budget, Conditions

WINDOW_S = DAY_S
MAX_ALERTS = 20
QUIET_S = 3600
"""The same alert is not raised again within this long."""
MAX_STOPS = 10
"""Alerts for stopped tasks in `QUIET_S`. A cap that is reached, or a bad batch, would otherwise raise thousands."""
_STOPPED = "status IN ('needs_human', 'out_of_budget', 'stopped', 'failed')"
_WHILE_ANY = {
    "stop": f"tasks WHERE id = ? AND {_STOPPED}",
    "doubt": "writes WHERE task_id = ? AND state != 'done'",
    "undelivered": "outbox WHERE state != 'sent' AND state = 'failed'",
    "proposals": "memories WHERE key_id IS NULL AND status = 'proposed'",
    "schedule": "schedules WHERE id = ? AND coalesce(paused, problem, held_by) IS NOT NULL",
    "waves": "waves WHERE provider = ? AND NOT is_closed AND outcome IS NULL AND trouble_since IS NOT NULL",
}
"""A cause is a name and its arguments. These last while there is such a row."""


def standing(
    db: sqlite3.Connection, budget: Budget, conditions: Conditions, day: str, now: float
) -> list[Alert]:
    """Newest first, and one for each subject. One whose cause cannot be seen to pass stands for a day.

    Where there are too many, tasks' are left out, since the list of tasks shows those too.
    """

    def newest() -> Iterator[Alert]:
        told = set()
        for row in rows:
            if (subject := _subject(row)) not in told and _stands(db, row, budget, conditions, day):
                told.add(subject)
                at = datetime.fromtimestamp(row["at"], UTC)
                yield Alert(at=at, kind=row["kind"], message=row["message"], task_id=row["task_id"])

    query = (
        "SELECT * FROM alerts WHERE at > ? AND NOT cleared ORDER BY task_id IS NOT NULL, at DESC, number DESC"
    )
    with closing(db.execute(query, (now - WINDOW_S,))) as rows:
        return sorted(islice(newest(), MAX_ALERTS), key=lambda alert: alert.at, reverse=True)


def _subject(alert: sqlite3.Row) -> tuple[str, ...]:
    if _is_mark(alert):
        return "budget", alert["once"].split()[0]
    if alert["task_id"]:
        return "task", alert["task_id"]
    return alert["kind"], alert["cause"] or alert["message"]


def _stands(
    db: sqlite3.Connection, alert: sqlite3.Row, budget: Budget, conditions: Conditions, day: str
) -> bool:
    if _is_mark(alert):
        return _mark_stands(alert["once"], budget, day)
    if alert["task_id"]:
        [status] = db.execute("SELECT status FROM tasks WHERE id = ?", (alert["task_id"],)).fetchone()
        return bool(alert["message"].startswith(f"task {alert['task_id']} is {status}:"))
    match json.loads(alert["cause"] or "[]"):
        case ["surge"]:
            return conditions.overrides.surge
        case ["breaker", target]:
            return any(breaker.target == target for breaker in conditions.breakers)
        case ["level", profile, level]:
            return any((each.profile, each.level) == (profile, level) for each in conditions.degraded)
        case ["models", *models]:
            answered = "SELECT 1 FROM attempts WHERE number > ? AND state = 'settled' AND input IS NOT NULL"
            among = f" AND model IN ({', '.join('?' * len(models))})"
            return not db.execute(answered + among, (alert["after_attempt"], *models)).fetchone()
        case ["stops"]:
            query = f"SELECT 1 FROM tasks WHERE {_STOPPED} AND updated_at > ? LIMIT 1 OFFSET {MAX_STOPS}"
            return bool(db.execute(query, (alert["at"] - QUIET_S,)).fetchone())
        case ["origin_limit", owner, period, cap_nanousd]:
            query = "SELECT 1 FROM origin_limits WHERE owner = ? AND daily = ?"
            return period == day and bool(db.execute(query, (owner, cap_nanousd)).fetchone())
        case [name, *arguments] if name in _WHILE_ANY:
            return bool(db.execute(f"SELECT 1 FROM {_WHILE_ANY[name]}", arguments).fetchone())
    return True


def _is_mark(alert: sqlite3.Row) -> bool:
    return alert["kind"] == "budget" and bool(alert["once"]) and not alert["cause"]


def _mark_stands(once: str, budget: Budget, day: str) -> bool:
    """A new period, another cap or a corrected charge ends it."""
    period, cap_nanousd, mark = once.split()
    name, sums = ("day", budget) if period == day else ("month", budget.month)
    is_reached = sums.spent_usd * 100 >= sums.cap_usd * int(mark) or (
        mark == "100" and budget.used_up == name
    )
    return day.startswith(period) and to_nanousd(sums.cap_usd) == int(cap_nanousd) and is_reached
