"""What becomes of a firing, as changes to the database. Each holds only for the schedule as it was read."""

import sqlite3
from dataclasses import dataclass

from tuppence.core.errors import Conflict
from tuppence.core.journal import events as ev
from tuppence.core.requests import TaskRequest
from tuppence.core.text import shorten
from tuppence.ledger.alerts import alert
from tuppence.schedules import store
from tuppence.schedules.changes import update
from tuppence.schedules.store import Stored
from tuppence.schedules.timing import MONTH_S, Timing
from tuppence.store.journal import Journal
from tuppence.store.threads import UNSETTLED

MAX_FAILURES = 3
MAX_FAILED_CHECKS, CHECK_PATIENCE_S = 15, 900
"""A frequent watch may fail more often, so that a short outage does not pause it."""
RUNS_KEPT = 100
PROBLEM_CHARS = 300
_REMINDER = ev.Planned("reminder", 1, 0, True, False, "a reminder, which needs no model")


@dataclass(frozen=True, slots=True)
class Firing:
    schedule: Stored
    timing: Timing
    now: float
    by_hand: bool = False

    @property
    def due(self) -> float | None:
        """None for one that takes no turn: a run by hand, or a watch's first look."""
        next_at = self.schedule.next_at
        return None if next_at is None or next_at > self.now else self.timing.latest(next_at, self.now)

    @property
    def task_id(self) -> str:
        """A time on the calendar has one task, however often the clock passes it."""
        schedule = self.schedule
        if self.by_hand or self.timing.every_s:
            return store.make_id(schedule.id, schedule.created_at, schedule.version)
        return store.make_id(schedule.id, self.due)

    def is_current(self, db: sqlite3.Connection) -> bool:
        return store.by_id(db, self.schedule.id) == self.schedule

    def close(self, db: sqlite3.Connection, **columns: object) -> None:
        """Move on to the next time."""
        if (due := self.due) is not None:
            next_at = _unfired(db, self.schedule, self.timing, self.timing.after(due, self.now))
            columns |= {"next_at": next_at, "planned_at": self.now}
        update(db, self.schedule.id, **columns)


@dataclass(frozen=True, slots=True)
class Started:
    """Applied with the task's own storing, which it undoes by raising."""

    firing: Firing
    seen: "Seen | None" = None

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        firing, schedule, task_id = self.firing, self.firing.schedule, self.firing.task_id
        if not firing.is_current(db):
            raise Conflict(f"the schedule {schedule.name} changed meanwhile")
        if firing.timing.at is not None:  # One that recurs was approved by a person.
            db.execute("UPDATE tasks SET author_id = ? WHERE id = ?", (schedule.made_by, task_id))
        checked = self.seen.keep(db, firing) | {"changes": schedule.changes + 1} if self.seen else {}
        firing.close(db, **checked | {"task_id": task_id, "problem": None, "held_by": None})
        _add_run(db, firing, task_id, None)


@dataclass(frozen=True, slots=True)
class Reminded:
    """A reminder is a task that is done at once, with the message as its answer."""

    firing: Firing
    message: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        journal, task_id, schedule = Journal(db), self.firing.task_id, self.firing.schedule
        if journal.find(task_id, None) is None:
            submitted = ev.Submitted(
                TaskRequest(prompt=self.message, notify=schedule.places), origin=schedule.origin
            )
            journal.create(
                task_id,
                submitted,
                _REMINDER,
                now,
                idempotency_key=None,
                parent_id=None,
                key_id=schedule.key_id,
            )
            journal.append(task_id, [ev.Ended("done", answer=self.message)], now)
            Started(self.firing).apply(db, now)


@dataclass(frozen=True, slots=True)
class Seen:
    """A watch's result, and the price of getting it."""

    text: str
    price_nanousd: int

    def keep(self, db: sqlite3.Connection, firing: Firing) -> dict[str, object]:
        """Store it, and return the schedule's columns that change."""
        query = "UPDATE schedule_texts SET seen = ?1 WHERE id = ?2 AND seen IS NOT ?1"
        db.execute(query, (self.text, firing.schedule.id))
        counts = {"checks": firing.schedule.checks + 1, "failed_checks": 0, "problem": None}
        return {**counts, "checked_at": firing.now, "check_nanousd": self.price_nanousd}


@dataclass(frozen=True, slots=True)
class Passed:
    """A firing that starts nothing, and is no failure."""

    firing: Firing
    seen: Seen | None = None
    why: str | None = None
    """Of a check that has to wait, as for money. The operator is told when such a wait begins."""

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        firing, schedule = self.firing, self.firing.schedule
        if not firing.is_current(db):
            return
        if self.why is None:
            firing.close(db, **self.seen.keep(db, firing) if self.seen else {})
            return
        if schedule.problem is None:
            _alert(db, schedule, f"the schedule {schedule.name} is not checking: {self.why}", now)
        firing.close(db, problem=self.why, checked_at=firing.now)


@dataclass(frozen=True, slots=True)
class Failed:
    """Its check failed, which is no change, or its task could not be started."""

    firing: Firing
    problem: str
    in_check: bool = False

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        firing, schedule, problem = self.firing, self.firing.schedule, shorten(self.problem, PROBLEM_CHARS)
        if not firing.is_current(db):
            return
        _add_run(db, firing, None, problem)
        firing.close(db, problem=problem, checked_at=firing.now if schedule.kind == "watch" else None)
        if self.in_check:
            update(db, schedule.id, failed_checks=schedule.failed_checks + 1)
            in_patience = firing.timing.times_a_month * CHECK_PATIENCE_S / MONTH_S
            if schedule.failed_checks + 1 >= max(MAX_FAILURES, min(MAX_FAILED_CHECKS, in_patience)):
                _pause(db, schedule, f"{schedule.failed_checks + 1} checks in a row failed: {problem}", now)
            elif firing.timing.at is not None:
                _alert(db, schedule, f"the check of the schedule {schedule.name} failed: {problem}", now)
        elif not _count_failed_run(db, schedule, problem, now):
            _alert(db, schedule, f"the schedule {schedule.name} could not start its task: {problem}", now)


@dataclass(frozen=True, slots=True)
class Review:
    """Counts the end of the last run, and follows a clock that has gone back. Returns the schedule as it then is."""

    id: str

    def apply(self, db: sqlite3.Connection, now: float) -> Stored | None:
        if (schedule := store.by_id(db, self.id)) is None:
            return None
        query = f"SELECT status, reason FROM tasks WHERE id = ? AND NOT {UNSETTLED}"
        if run := db.execute(query, (schedule.task_id,)).fetchone():
            update(
                db,
                self.id,
                task_id=None,
                held_by=None,
                failed_runs=0 if run[0] == "done" else schedule.failed_runs,
            )
            if run[0] not in ("done", "cancelled"):
                _count_failed_run(db, schedule, shorten(run[1] or run[0], PROBLEM_CHARS), now)
        if schedule.next_at is not None and schedule.planned_at > now:
            timing = store.definition(db, self.id).timing
            sooner = _unfired(db, schedule, timing, timing.first(now)) or schedule.next_at
            update(db, self.id, next_at=min(schedule.next_at, sooner), planned_at=now)
        if db.execute("SELECT 1 FROM keys WHERE id = ? AND revoked", (schedule.key_id,)).fetchone():
            update(db, self.id, paused="its key was revoked")
        return store.by_id(db, self.id)


@dataclass(frozen=True, slots=True)
class HeldUp:
    schedule: Stored
    task_id: str
    reason: str

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        update(db, self.schedule.id, held_by=self.task_id)
        fix = f"it goes on when that ends, or after `tuppence cancel {self.task_id}`"
        _alert(db, self.schedule, f"the schedule {self.schedule.name} is overdue: {self.reason}; {fix}", now)


def _unfired(db: sqlite3.Connection, schedule: Stored, timing: Timing, due: float | None) -> float | None:
    """That time, or the next that did not have its task while the clock was ahead."""
    while due is not None and timing.cron and store.has_fired(db, schedule.id, due):
        due = timing.after(due, due)
    return due


def _add_run(db: sqlite3.Connection, firing: Firing, task_id: str | None, problem: str | None) -> None:
    schedule_id = firing.schedule.id
    db.execute(
        "INSERT INTO schedule_runs VALUES (NULL, ?, ?, ?, ?)", (schedule_id, firing.now, task_id, problem)
    )
    db.execute(
        "DELETE FROM schedule_runs WHERE number IN"
        " (SELECT number FROM schedule_runs WHERE schedule_id = ? ORDER BY number DESC LIMIT -1 OFFSET ?)",
        (schedule_id, RUNS_KEPT),
    )


def _count_failed_run(db: sqlite3.Connection, schedule: Stored, problem: str, now: float) -> bool:
    """True if that pauses the schedule."""
    update(db, schedule.id, failed_runs=(failures := schedule.failed_runs + 1))
    if pauses := failures >= MAX_FAILURES and schedule.paused is None and schedule.next_at is not None:
        _pause(db, schedule, f"{failures} runs in a row failed: {problem}", now)
    return pauses


def paused_by_failures(db: sqlite3.Connection) -> list[str]:
    query = "SELECT name FROM schedules WHERE paused IS NOT NULL AND max(failed_runs, failed_checks) >= ? ORDER BY name"
    return [name for [name] in db.execute(query, (MAX_FAILURES,))]


def _pause(db: sqlite3.Connection, schedule: Stored, reason: str, now: float) -> None:
    update(db, schedule.id, paused=reason)
    fix = f"mend it, then run `tuppence schedules resume {schedule.id}`"
    _alert(
        db, schedule, f"the schedule {schedule.name} is paused, since {reason}; {fix}", now, "schedule_paused"
    )


def _alert(
    db: sqlite3.Connection, schedule: Stored, message: str, now: float, kind: str = "schedule"
) -> None:
    alert(db, kind, message, now, ("schedule", schedule.id))
