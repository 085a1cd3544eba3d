"""What similar tasks show of a new one with tools, which decides whether it can do without the cache."""

import sqlite3
from dataclasses import dataclass

GUESSED_STEPS = 6
"""Until there is a history. It errs long, since waiting saves little on a loop and can cost more."""
MIN_TASKS = 3
# The inner condition is that of the index.
_LATEST = """
WITH similar AS (
    SELECT id, steps FROM (
        SELECT id, steps, profile FROM tasks INDEXED BY tasks_finished
        WHERE kind = ? AND parent_id IS NULL AND status IN ('done', 'needs_human', 'out_of_budget', 'stopped')
            AND NOT pruned
        ORDER BY number DESC LIMIT 50
    ) WHERE profile IS ? AND steps
)
"""


@dataclass(frozen=True, slots=True)
class FirstCall:
    """Means, in tokens."""

    cached: int
    """Of those that went by the ordinary route; 0 if there are too few."""
    output: int


def usual_steps(db: sqlite3.Connection, kind: str, profile: str | None) -> int:
    query = f"{_LATEST} SELECT count(*), avg(steps) FROM similar"
    tasks, steps = db.execute(query, (kind, profile)).fetchone()
    return round(steps) if tasks >= MIN_TASKS else GUESSED_STEPS


def usual_first_call(db: sqlite3.Connection, kind: str, profile: str | None, model: str) -> FirstCall | None:
    query = (
        f"{_LATEST} SELECT count(output), avg(output), count(output) FILTER (WHERE NOT parked),"
        " avg(cache_read) FILTER (WHERE NOT parked) FROM similar JOIN attempts"
        " ON number = (SELECT min(number) FROM attempts WHERE task_id = similar.id AND role = 'main')"
        " WHERE model = ?"
    )
    calls, output, at_once, cached = db.execute(query, (kind, profile, model)).fetchone()
    if calls < MIN_TASKS:
        return None
    return FirstCall(round(cached) if at_once >= MIN_TASKS else 0, round(output))
