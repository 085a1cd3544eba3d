"""Budget days and months, in the user's time zone."""

import sqlite3
from dataclasses import dataclass
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

from tuppence.store.named_values import recall


@dataclass(frozen=True, slots=True)
class Calendar:
    """Days are named by their local date, so one with a clock change is still one day."""

    zone: ZoneInfo

    def day(self, at: float) -> str:
        return self._date(at).isoformat()

    def this_day(self, at: float) -> datetime:
        return self._start_of(self._date(at))

    def next_day(self, at: float) -> datetime:
        return self._start_of(self._date(at) + timedelta(days=1))

    def next_month(self, at: float) -> datetime:
        return self._start_of((self._date(at).replace(day=1) + timedelta(days=32)).replace(day=1))

    def _date(self, at: float) -> date:
        return datetime.fromtimestamp(at, self.zone).date()

    def _start_of(self, day: date) -> datetime:
        # By way of UTC, because a clock change can skip midnight.
        return datetime.combine(day, time(), self.zone).astimezone(UTC).astimezone(self.zone)


def month_of(day: str) -> str:
    return day[:7]


def stored_zone(db: sqlite3.Connection) -> str | None:
    return recall(db, "timezone")


def machine_zone() -> str:
    from tzlocal import get_localzone_name

    return get_localzone_name() or "UTC"
