"""Records when tasks arrive and what they need to spend, for pacing."""

import sqlite3
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean

from tuppence.store.accounts import balance
from tuppence.store.calendar import Calendar
from tuppence.store.reader import task_row

SLOT_S = 900
"""Demand is summed by the quarter hour, so that a day's is small however many tasks it had."""


@dataclass(frozen=True, slots=True)
class KeepDemand:
    task_id: str
    avoidable_nanousd: int
    """How much less its steps would have cost on the cheapest tier that it was allowed."""
    starved: bool

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        need = max(0, balance(db, f"task:{self.task_id}").spent - self.avoidable_nanousd)
        row = (self.task_id, task_row(db, self.task_id)["created_at"], need, self.starved)
        db.execute("INSERT OR REPLACE INTO demand VALUES (?, ?, ?, ?)", row)


def past_demand(db: sqlite3.Connection, calendar: Calendar, now: float, days: int) -> list[dict[int, int]]:
    """For each earlier day that had work: nanodollars by the start of their slot, in seconds since midnight.

    Spending would understate it, since a task that found the day's cap spent costs nothing. It counts as average.
    """
    query = (
        "SELECT cast((at - :start) / :slot AS INTEGER) * :slot, sum(need * NOT starved), sum(NOT starved),"
        " sum(starved) FROM demand WHERE at >= :start AND at < :end GROUP BY 1"
    )
    end, sums = calendar.this_day(now), []
    for _ in range(days):
        start = _day_before(end, calendar)
        bounds = {"start": start.timestamp(), "end": end.timestamp(), "slot": SLOT_S}
        sums.append(db.execute(query, bounds).fetchall())
        end = start
    served = [(need / tasks, tasks) for day in sums for _, need, tasks, _ in day if tasks]
    usual = fmean(*zip(*served, strict=True)) if served else 0
    return [{slot: need + round(starved * usual) for slot, need, _, starved in day} for day in sums if day]


def _day_before(start: datetime, calendar: Calendar) -> datetime:
    return calendar.this_day((start - timedelta(hours=12)).timestamp())
