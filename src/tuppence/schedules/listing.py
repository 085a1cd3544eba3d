"""Schedules and their runs, as people are shown them."""

import sqlite3
from datetime import UTC, datetime
from statistics import mean
from typing import Literal

from tuppence.core.durations import DAY_S
from tuppence.core.holds import Caps
from tuppence.core.messages import Json
from tuppence.core.money import show_usd, to_nanousd, to_usd
from tuppence.core.requests import TaskRequest
from tuppence.core.text import shorten
from tuppence.core.views import UNFINISHED
from tuppence.ledger.origins import spend_of
from tuppence.schedules import store
from tuppence.schedules.costs import limits_nanousd, monthly_cost
from tuppence.schedules.store import Stored
from tuppence.schedules.timing import MONTH_S
from tuppence.schedules.views import Run, Schedule, Schedules
from tuppence.store.accounts import balance
from tuppence.store.database import transaction
from tuppence.store.keys import find_key

MEASURED_RUNS = 20


def list_schedules(db: sqlite3.Connection, key_id: str | None, caps: Caps, now: float) -> Schedules:
    with transaction(db, "BEGIN"):
        return Schedules(schedules=[view_of(db, each, caps, now) for each in store.visible_to(db, key_id)])


def view_of(db: sqlite3.Connection, schedule: Stored, caps: Caps, now: float) -> Schedule:
    definition, runs = store.definition(db, schedule.id), runs_of(db, schedule.id, MEASURED_RUNS)
    ended = [
        each for each in runs if each.task_id and each.status not in (*UNFINISHED, "cancelled", "failed")
    ]
    run_nanousd = to_nanousd(mean(each.cost_usd for each in ended)) if ended else schedule.run_nanousd
    changes = schedule.changes * MONTH_S / max(now - schedule.created_at, DAY_S)
    cost = monthly_cost(definition, caps, run_nanousd, schedule.check_nanousd, len(ended), changes)
    spent, (daily, monthly) = (
        spend_of(db, schedule.origin, now, schedule.key_id),
        limits_nanousd(definition, caps),
    )
    status, reason = _state(db, schedule, now)
    zone = definition.timing.zone
    is_to_come = schedule.next_at is not None and not schedule.paused
    return Schedule(
        **{name: getattr(schedule, name) for name in ("id", "name", "kind", "source", "made_by", "checks")},
        **{name: getattr(definition, name) for name in ("cron", "every_s", "at", "message", "watch")},
        key=find_key(db, schedule.key_id).name if schedule.key_id else None,
        status=status,
        reason=reason,
        when=str(definition.timing),
        timezone=zone.key,
        task=_shown(definition.task) if definition.task else None,
        notify=[*schedule.places],
        next_run_at=datetime.fromtimestamp(schedule.next_at or 0, zone) if is_to_come else None,
        last_run=runs[0] if runs else None,
        last_checked_at=datetime.fromtimestamp(schedule.checked_at, UTC) if schedule.checked_at else None,
        monthly_cost_usd=to_usd(cost.nanousd),
        cost_is_estimate=cost.is_estimate,
        cost_note=cost.note,
        daily_usd=to_usd(daily),
        monthly_usd=to_usd(monthly),
        spent_today_usd=to_usd(spent.today_nanousd),
        spent_this_month_usd=to_usd(spent.month_nanousd),
        created_at=datetime.fromtimestamp(schedule.created_at, UTC),
    )


def runs_of(db: sqlite3.Connection, schedule_id: str, limit: int) -> list[Run]:
    """Newest first."""
    zone = store.definition(db, schedule_id).timing.zone
    query = (
        "SELECT at, task_id, coalesce(status, 'failed'), coalesce(reason, problem) FROM schedule_runs"
        " LEFT JOIN tasks ON tasks.id = task_id WHERE schedule_id = ? ORDER BY schedule_runs.number DESC LIMIT ?"
    )
    return [
        Run(
            at=datetime.fromtimestamp(at, zone),
            task_id=task_id,
            status=status,
            reason=reason,
            cost_usd=to_usd(balance(db, f"task:{task_id}").spent),
        )
        for at, task_id, status, reason in db.execute(query, (schedule_id, limit)).fetchall()
    ]


def held_by(task: sqlite3.Row) -> str:
    why = f" ({shorten(task['reason'], 200)})" if task["reason"] else ""
    return f"its last run, task {task['id']}, is {task['status']}{why}"


def cost_words(schedule: Schedule) -> str:
    return "about " * schedule.cost_is_estimate + show_usd(schedule.monthly_cost_usd)


def next_words(schedule: Schedule) -> str:
    return f"{schedule.next_run_at:%a %Y-%m-%d %H:%M}" if schedule.next_run_at else "none"


def summary(schedule: Schedule) -> str:
    """Two or three lines, for a chat or a model."""
    what = shorten(schedule.message or (schedule.task or {}).get("prompt", ""), 80)
    period = "" if schedule.at else " a month"
    state = f"next {next_words(schedule)}" if schedule.status == "active" else schedule.status
    lines = (f"{schedule.name}: {what}", f"{schedule.when} · {state} · {cost_words(schedule)}{period}")
    return "\n".join((*lines, *filter(None, [schedule.reason])))


def _state(
    db: sqlite3.Connection, schedule: Stored, now: float
) -> tuple[Literal["active", "held", "paused", "finished"], str | None]:
    if schedule.next_at is None:
        return "finished", schedule.problem
    if schedule.paused:
        return "paused", schedule.paused
    if schedule.is_due(now) and (task := store.run_in_hand(db, schedule)):
        return "held", held_by(task)
    return "active", schedule.problem


def _shown(task: TaskRequest) -> Json:
    fields = task.model_dump(mode="json", exclude_defaults=True, exclude={"files"})
    return fields | ({"files": [{"name": file.name} for file in task.files]} if task.files else {})
