"""The prompts of tasks that were checked or rated, for training a router."""

import sqlite3
from collections.abc import Iterator

_JUDGED = "(has_evidence OR good IS NOT NULL)"
_PROMPTS = f"""
SELECT (SELECT json_extract(data, '$.request.prompt') FROM events WHERE task_id = outcomes.task_id AND seq = 1),
    coalesce(good, accepted) AND NOT escalated
FROM outcomes
WHERE task_id IN (SELECT task_id FROM outcomes WHERE model = ? AND {_JUDGED} ORDER BY at DESC LIMIT ?)
    AND NOT (SELECT pruned FROM tasks WHERE id = task_id)
"""


def judged_models(db: sqlite3.Connection) -> list[str]:
    return [model for (model,) in db.execute(f"SELECT DISTINCT model FROM outcomes WHERE {_JUDGED}")]


def judged_prompts(db: sqlite3.Connection, model: str, limit: int) -> Iterator[tuple[str, bool]]:
    """The latest that began on a model, and whether it finished each acceptably by itself."""
    return ((prompt, bool(accepted)) for prompt, accepted in db.execute(_PROMPTS, (model, limit)))
