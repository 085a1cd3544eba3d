"""Removing old transcripts. What was spent, by which task and on which model, is kept for ever."""

import sqlite3
from dataclasses import dataclass

from tuppence.core.journal.events import EVENT, Submitted
from tuppence.core.requests import TaskRequest
from tuppence.store.named_values import remember
from tuppence.store.reader import WITH_FAMILY
from tuppence.store.threads import UNSETTLED

REMOVED = "(removed)"
BATCH = 20
"""Tasks pruned in one transaction; few, since running tasks must wait for it."""
_INDEX_HAS_PRUNED = "index_has_pruned"
_BLANK = EVENT.dump_json(Submitted(TaskRequest(prompt=REMOVED))).decode()
_IN_USE = f"(updated_at >= :before OR {UNSETTLED})"
_OLD = f"""
SELECT id FROM tasks AS old INDEXED BY tasks_whole
WHERE parent_id IS NULL AND NOT pruned AND created_at < :before AND NOT {_IN_USE}
    AND NOT EXISTS (SELECT 1 FROM tasks WHERE thread = old.thread AND key_id IS old.key_id AND {_IN_USE})
LIMIT {BATCH}
"""
_FAMILY = f"{WITH_FAMILY} SELECT id FROM family"
_OLD_MESSAGES = """
DELETE FROM outbox WHERE at < ? AND state != 'pending'
    AND (question IS NULL OR task_id NOT IN (SELECT id FROM tasks WHERE status = 'waiting'))
"""
"""A chat's next message can answer a question only while that is in the outbox."""
_PRUNE = (
    "DELETE FROM events WHERE task_id = :id AND type NOT IN ('submitted', 'planned', 'routed', 'charged', 'ended')",
    "UPDATE events SET data = :blank WHERE task_id = :id AND type = 'submitted'",
    "DELETE FROM events WHERE task_id = :id AND NOT json_valid(data)",
    "UPDATE events SET data = json_set(data, '$.answer', NULL, '$.reason', NULL, '$.checked', json('[]'))"
    " WHERE task_id = :id AND type = 'ended'",
    "UPDATE tasks SET title = :title, answer = NULL, reason = NULL, notices = '[]', checked = '[]',"
    " thread = NULL, pruned = 1 WHERE id = :id",
    "UPDATE task_words SET prompt = NULL, answer = NULL WHERE rowid = (SELECT number FROM tasks WHERE id = :id)",
    "UPDATE rungs SET reason = NULL WHERE task_id = :id",
    "UPDATE reviews SET bundle = NULL WHERE task_id = :id",
    "DELETE FROM writes WHERE root_id = :id AND once IS NULL",
    "UPDATE writes SET result = NULL WHERE root_id = :id",
    "DELETE FROM approvals WHERE root_id = :id",
    "DELETE FROM attachments WHERE task_id = :id",
    "DELETE FROM parked_calls WHERE task_id = :id AND state != 'sent'",
    "DELETE FROM links WHERE task_id = :id",
    "DELETE FROM followers WHERE task_id = :id",
)


@dataclass(frozen=True, slots=True)
class Prune:
    """Prunes the next few tasks that have been inactive since `before`, and their subagents. Returns their ids."""

    before: float

    def apply(self, db: sqlite3.Connection, now: float) -> list[str]:
        roots = [task_id for (task_id,) in db.execute(_OLD, {"before": self.before}).fetchall()]
        for root in roots:
            for (task_id,) in db.execute(_FAMILY, (root,)).fetchall():
                for statement in _PRUNE:
                    db.execute(statement, {"id": task_id, "blank": _BLANK, "title": REMOVED})
        if roots:
            remember(db, _INDEX_HAS_PRUNED, "")
        else:
            if db.execute("DELETE FROM settings WHERE name = ?", (_INDEX_HAS_PRUNED,)).rowcount:
                # The index only marks words as deleted, until it is merged.
                db.execute("INSERT INTO task_words (task_words) VALUES ('optimize')")
            db.execute(_OLD_MESSAGES, (self.before,))
            over = "next_at IS NULL AND source != 'config' AND planned_at < ?"
            db.execute(f"DELETE FROM schedules WHERE {over}", (self.before,))
            db.execute("DELETE FROM schedule_runs WHERE at < ?", (self.before,))
            db.execute(
                "UPDATE alerts SET message = ? WHERE at < ? AND task_id IS NOT NULL", (REMOVED, self.before)
            )
        return roots
