"""How the rungs of a kind's latest tasks fared."""

import sqlite3
from dataclasses import dataclass
from itertools import groupby

from tuppence.core.durations import DAY_S
from tuppence.features.routing.config import LearningConfig
from tuppence.features.routing.history.values import PastRung

HALF_LIVES = 4
"""Older tasks would weigh too little to be worth reading."""

# A person's bad rating outweighs the check that passed.
_LATEST = """
WITH latest AS (
    SELECT task_id, at FROM rungs INDEXED BY rungs_by_kind
    WHERE kind = :kind AND number = 1 AND at > :since ORDER BY at DESC LIMIT :limit
)
SELECT task_id, rungs.model, effort, passed * (good IS NOT 0), rungs.cost
FROM latest JOIN rungs USING (task_id) LEFT JOIN outcomes USING (task_id)
ORDER BY latest.at DESC, task_id, number
"""


@dataclass(frozen=True, slots=True)
class KeepPasses:
    task_id: str
    passed: tuple[bool | None, ...]
    """For each of its rungs. None where there is no evidence either way."""

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        rows = [(passed, self.task_id, number) for number, passed in enumerate(self.passed, 1)]
        db.executemany("UPDATE rungs SET passed = ? WHERE task_id = ? AND number = ?", rows)


def past_climbs(
    db: sqlite3.Connection, kind: str, config: LearningConfig, now: float
) -> list[tuple[PastRung, ...]]:
    """Each task's rungs in order, the latest task first."""
    since, limit = now - config.max_age_days * DAY_S, HALF_LIVES * config.latest_outcomes
    rows = db.execute(_LATEST, {"kind": kind, "since": since, "limit": limit}).fetchall()
    return [
        tuple(
            PastRung(model, effort, None if passed is None else bool(passed), cost)
            for _, model, effort, passed, cost in rungs
        )
        for _, rungs in groupby(rows, key=lambda row: row[0])
    ]
