"""What a task's page shows beyond the task itself: its whole prompt, its answer laid out, its rating and its thread."""

import json
import sqlite3
from dataclasses import dataclass

from tuppence.console.markdown import render
from tuppence.console.views import Details, Turn
from tuppence.core.errors import Conflict
from tuppence.core.views import UNFINISHED
from tuppence.store.reader import task_row
from tuppence.store.threads import has_moved_on

PROMPT_CHARS = 20_000
_REQUEST = f"""
SELECT substr(json_extract(data, '$.request.prompt'), 1, {PROMPT_CHARS}),
    (SELECT json_group_array(json_extract(value, '$.name')) FROM json_each(data, '$.request.files'))
FROM events WHERE task_id = ? AND seq = 1 AND json_valid(data)
"""
# A rating from before a resume was of another answer.
_RATING = """
SELECT iif(json_valid(data), json_extract(data, '$.good'), NULL) FROM events
WHERE task_id = ? AND type IN ('rated', 'ended') ORDER BY seq DESC LIMIT 1
"""
_TURNS = "SELECT id, title, status FROM tasks WHERE thread = ? AND key_id IS ? ORDER BY number"


def details(db: sqlite3.Connection, task_id: str) -> Details:
    task = task_row(db, task_id)
    prompt, files = db.execute(_REQUEST, (task_id,)).fetchone() or (None, "[]")
    [good] = db.execute(_RATING, (task_id,)).fetchone() or (None,)
    return Details(
        prompt=prompt or task["title"],
        attachments=json.loads(files),
        answer=render(task["answer"] or ""),
        good=good,
        turns=[Turn(**turn) for turn in db.execute(_TURNS, (task["thread"], task["key_id"])).fetchall()],
        may_resume=not (task["pruned"] or task["proxied"] or task["parent_id"] or has_moved_on(db, task)),
        may_follow=_may_follow(task),
    )


@dataclass(frozen=True, slots=True)
class BeginThread:
    """Makes a task the first turn of a thread, unless it is in one. Returns the thread's name."""

    task_id: str

    def apply(self, db: sqlite3.Connection, now: float) -> str:
        if not _may_follow(task := task_row(db, self.task_id)):
            raise Conflict(f"task {self.task_id} is not one of your own that can be followed by another")
        thread: str = task["thread"] or f"task-{self.task_id}"
        db.execute("UPDATE tasks SET thread = ? WHERE id = ?", (thread, self.task_id))
        return thread


def _may_follow(task: sqlite3.Row) -> bool:
    """A key's threads are its own, and what a hook brought in must not get a person's rights."""
    if any(task[column] for column in ("key_id", "origin", "parent_id", "proxied", "pruned")):
        return False
    return bool(task["thread"]) or task["status"] not in UNFINISHED
