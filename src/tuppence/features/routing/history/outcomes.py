"""Outcomes by kind and model, and people's ratings."""

import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass

from tuppence.core.durations import DAY_S
from tuppence.core.errors import Conflict
from tuppence.core.journal.events import EVENT, Rated
from tuppence.core.views import UNFINISHED
from tuppence.features.routing.config import LearningConfig
from tuppence.features.routing.history.values import BEST, WORST, Outcome, RecentOutcomes
from tuppence.store.accounts import balance, discount
from tuppence.store.journal import Journal
from tuppence.store.reader import task_row

_RECORD = """
SELECT count(*), coalesce(sum(accepted), 0), coalesce(sum(accepted AND NOT escalated), 0),
    coalesce(avg(quality), 0), coalesce(sum(cost), 0)
FROM (
    SELECT coalesce(good, accepted) AS accepted, escalated, cost,
        CASE WHEN good = 0 THEN :worst WHEN good AND NOT escalated THEN :best ELSE quality END AS quality
    FROM outcomes INDEXED BY outcomes_known
    WHERE kind = :kind AND model = :model AND at > :since AND (has_evidence OR good IS NOT NULL)
    ORDER BY at DESC LIMIT :latest
)
"""
_TASKS = """
SELECT count(*) FROM (SELECT 1 FROM outcomes WHERE kind = :kind AND model = :model AND at > :since LIMIT :latest)
"""


@dataclass(frozen=True, slots=True)
class KeepOutcome:
    """It replaces that of an earlier end of the same task."""

    task_id: str
    outcome: Outcome

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        outcome, kind = self.outcome, task_row(db, self.task_id)["kind"]
        # A rating can arrive between a task's end and this.
        rating = _rating(db, self.task_id)
        cost = balance(db, f"task:{self.task_id}").spent + discount(db, self.task_id)
        db.execute(
            "INSERT OR REPLACE INTO outcomes VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            (
                *(self.task_id, kind, outcome.model, now, outcome.accepted, outcome.escalated),
                *(outcome.quality, cost, rating and rating.good, outcome.has_evidence),
            ),
        )


@dataclass(frozen=True, slots=True)
class Rate:
    task_id: str
    rating: Rated

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        if (status := task_row(db, self.task_id)["status"]) in UNFINISHED:
            raise Conflict(f"task {self.task_id} is still {status}; rate it once it has ended")
        if _rating(db, self.task_id) != self.rating:
            Journal(db).append(self.task_id, [self.rating], now)
        db.execute("UPDATE outcomes SET good = ? WHERE task_id = ?", (self.rating.good, self.task_id))


def records(
    db: sqlite3.Connection, kind: str, models: Iterable[str], config: LearningConfig, now: float
) -> dict[str, RecentOutcomes]:
    """Of the models that have any outcome. At most `latest_outcomes` rows are read for each."""
    shared = {"kind": kind, "since": now - config.max_age_days * DAY_S, "latest": config.latest_outcomes}
    shared |= {"worst": WORST, "best": BEST}
    tasks = {model: db.execute(_TASKS, shared | {"model": model}).fetchone()[0] for model in models}
    return {
        model: RecentOutcomes(number, *db.execute(_RECORD, shared | {"model": model}).fetchone())
        for model, number in tasks.items()
        if number
    }


def _rating(db: sqlite3.Connection, task_id: str) -> Rated | None:
    """That of the latest answer. One from before a resume was of something else."""
    query = (
        "SELECT data FROM events WHERE task_id = ? AND type IN ('rated', 'ended') ORDER BY seq DESC LIMIT 1"
    )
    row = db.execute(query, (task_id,)).fetchone()
    return event if row and isinstance(event := EVENT.validate_json(row[0]), Rated) else None
