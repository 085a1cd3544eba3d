"""Counting the writes of a task's family: the task that a person sent, and all of its subagents."""

import json
import sqlite3
from collections.abc import Iterable

_COUNT = """
WITH RECURSIVE
    above(id, parent_id) AS (
        SELECT id, parent_id FROM tasks WHERE id = :task
        UNION SELECT tasks.id, tasks.parent_id FROM tasks JOIN above ON tasks.id = above.parent_id
    ),
    family(id) AS (
        SELECT id FROM above WHERE parent_id IS NULL
        UNION SELECT tasks.id FROM tasks JOIN family ON tasks.parent_id = family.id
    ),
    marks AS (
        SELECT at, type, data FROM events WHERE task_id IN family AND type IN ('tool_started', 'answered')
    )
SELECT count(DISTINCT json_extract(data, '$.key')) FROM marks
WHERE type = 'tool_started'
    AND json_extract(data, '$.key') != :key
    AND json_extract(data, '$.tool') NOT IN (SELECT value FROM json_each(:ignored))
    AND at > (SELECT coalesce(max(at), 0) FROM marks WHERE json_extract(data, '$.approved'))
"""


def writes_since_approval(db: sqlite3.Connection, task_id: str, key: str, ignored: Iterable[str]) -> int:
    """Those begun since a person last approved any call, but for the one with `key` and the `ignored` tools'."""
    given = {"task": task_id, "key": key, "ignored": json.dumps([*ignored])}
    return int(db.execute(_COUNT, given).fetchone()[0])
