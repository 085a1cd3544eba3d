"""Reads what finished tasks cost, as the history for a quote."""

import sqlite3

from tuppence.core.journal import events as ev
from tuppence.core.requests import TaskRequest
from tuppence.quotes.views import PastTask
from tuppence.store.attachments import without_bytes

# The condition is that of the index. A failed or cancelled task says nothing of what the work costs.
_LATEST = """
SELECT profile,
    (SELECT model FROM attempts WHERE task_id = tasks.id AND role = 'main' ORDER BY number LIMIT 1),
    status, steps, max_steps,
    (SELECT length(CAST(data AS BLOB)) FROM events WHERE task_id = tasks.id AND seq = 1),
    coalesce((SELECT spent FROM accounts WHERE owner = 'task:' || tasks.id AND period = ''), 0)
        + (SELECT CAST(total(cost / price_factor - cost) AS INTEGER) FROM attempts WHERE task_id = tasks.id)
FROM tasks INDEXED BY tasks_finished
WHERE kind = ? AND parent_id IS NULL AND status IN ('done', 'needs_human', 'out_of_budget', 'stopped')
    AND NOT pruned
ORDER BY number DESC LIMIT ?
"""


def past_tasks(db: sqlite3.Connection, kind: str, limit: int) -> list[PastTask]:
    """The latest of a kind that took a step. Each cost is at the ordinary price, with its subagents' and helpers'."""
    tasks = (PastTask(*row) for row in db.execute(_LATEST, (kind, limit)).fetchall())
    return [task for task in tasks if task.model and task.steps]


def request_bytes(request: TaskRequest) -> int:
    """By the same measure as a past task's."""
    return len(ev.EVENT.dump_json(without_bytes(ev.Submitted(request))))
