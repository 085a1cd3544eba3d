"""Whether the day's or the month's money is used up. Spending stops short of a cap, so sums alone cannot say."""

import json
import sqlite3

from tuppence.core.holds import Caps, Limit
from tuppence.core.views import Shortage
from tuppence.store.accounts import balance
from tuppence.store.calendar import month_of
from tuppence.store.named_values import recall, remember

CRUMB_SHARE = 0.01
"""With no more of a cap left than this, it is used up even though no call has been refused yet."""
LOW_SHARE = 0.5
"""With more left than this, a refusal says that one call was too large, and not that the money is gone."""


def note_refusal(db: sqlite3.Connection, limit: Limit, day: str, amount: int) -> None:
    """Keep the last refusal by a limit on all tasks: with the money that was needed, or the calls allowed."""
    [last_attempt] = db.execute("SELECT coalesce(max(number), 0) FROM attempts").fetchone()
    remember(db, "refusal", json.dumps([limit, day, amount, last_attempt]))


def shortage(db: sqlite3.Connection, caps: Caps, day: str) -> Shortage | None:
    """The limit that leaves no room for a paid call, the widest first."""
    refused, refused_day, amount, last_attempt = json.loads(recall(db, "refusal") or "[null, null, 0, 0]")
    limits: tuple[tuple[Shortage, str, int], ...] = (
        ("month", month_of(day), caps.monthly_nanousd),
        ("day", day, caps.daily_nanousd),
    )
    for name, period, cap in limits:
        left = cap - balance(db, "all", period).spent
        would_refuse = (
            refused == name and refused_day.startswith(period) and left < min(amount, LOW_SHARE * cap)
        )
        if left <= CRUMB_SHARE * cap or (would_refuse and not _has_paid_since(db, last_attempt)):
            return name
    return "calls" if (refused, refused_day, amount) == ("calls", day, caps.daily_calls) else None


def _has_paid_since(db: sqlite3.Connection, attempt: int) -> bool:
    query = "SELECT 1 FROM attempts WHERE number > ? AND hold > 0 AND role = 'main'"
    return db.execute(query, (attempt,)).fetchone() is not None
