"""Stores reviews and their bundles, and grants the daily allowance for reviews by a model."""

import json
import sqlite3
from dataclasses import dataclass
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tuppence.core.errors import NotFound
from tuppence.features.review.views import Review, Reviews, Scores
from tuppence.store.accounts import balance
from tuppence.store.calendar import Calendar, stored_zone
from tuppence.store.reader import task_row

_SELECT = (
    "SELECT task_id, title, reviews.status, at, flags, scores, model_scores, bundle IS NOT NULL AS has_bundle"
    " FROM reviews JOIN tasks ON tasks.id = task_id"
)


@dataclass(frozen=True, slots=True)
class KeepReview:
    task_id: str
    status: str
    flags: tuple[str, ...]
    scores: Scores
    bundle: str | None
    keep_reviews: int
    keep_bundles: int

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        flags, scores = json.dumps(self.flags), self.scores.model_dump_json()
        row = (self.task_id, now, self.status, flags, scores, self.bundle)
        db.execute("INSERT OR REPLACE INTO reviews VALUES (?, ?, ?, ?, ?, NULL, ?)", row)
        older = "rowid IN (SELECT rowid FROM reviews WHERE {} ORDER BY at DESC, rowid DESC LIMIT -1 OFFSET ?)"
        db.execute(f"DELETE FROM reviews WHERE {older.format('true')}", (self.keep_reviews,))
        db.execute(
            f"UPDATE reviews SET bundle = NULL WHERE {older.format('bundle NOT NULL')}", (self.keep_bundles,)
        )


@dataclass(frozen=True, slots=True)
class GrantReview:
    """Set a review's money aside if the day's allowance has room. The ledger then holds its task to that."""

    task_id: str
    amount_nanousd: int
    daily_nanousd: int

    def apply(self, db: sqlite3.Connection, now: float) -> bool:
        day = Calendar(ZoneInfo(stored_zone(db) or "UTC")).day(now)
        db.execute("DELETE FROM review_grants WHERE day < ?", (day,))
        db.execute(
            "INSERT OR IGNORE INTO review_grants SELECT :task, :day, :amount"
            " WHERE (SELECT coalesce(sum(amount), 0) FROM review_grants) + :amount <= :daily",
            {"task": self.task_id, "day": day, "amount": self.amount_nanousd, "daily": self.daily_nanousd},
        )
        return bool(db.execute("SELECT 1 FROM review_grants WHERE task_id = ?", (self.task_id,)).fetchone())


@dataclass(frozen=True, slots=True)
class SettleReview:
    task_id: str
    reviewer_id: str
    scores: Scores | None

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        spent = balance(db, f"task:{self.reviewer_id}").spent
        db.execute("UPDATE review_grants SET amount = ? WHERE task_id = ?", (spent, self.task_id))
        scores = self.scores and self.scores.model_dump_json()
        db.execute("UPDATE reviews SET model_scores = ? WHERE task_id = ?", (scores, self.task_id))


def read_reviews(db: sqlite3.Connection, limit: int, only_bad: bool) -> Reviews:
    """Newest first."""
    rows = db.execute(f"{_SELECT} WHERE NOT ? OR flags != '[]' ORDER BY at DESC LIMIT ?", (only_bad, limit))
    return Reviews(reviews=[*map(_view, rows)])


def read_review(db: sqlite3.Connection, task_id: str) -> Review:
    task_row(db, task_id)
    query = _SELECT.replace("SELECT", "SELECT bundle,")
    if (row := db.execute(f"{query} WHERE task_id = ?", (task_id,)).fetchone()) is None:
        raise NotFound(f"task {task_id} has no review; only bad runs and a sample of the rest get one")
    return _view(row).model_copy(update={"bundle": json.loads(row["bundle"] or "null")})


def _view(row: sqlite3.Row) -> Review:
    return Review(
        **{name: row[name] for name in ("task_id", "title", "status", "has_bundle")},
        **{name: json.loads(row[name] or "null") for name in ("flags", "scores", "model_scores")},
        at=datetime.fromtimestamp(row["at"], UTC),
    )
