"""The ledger's side of conversations at the compatible endpoints. Each is a task, under the usual holds."""

import math
import sqlite3
from dataclasses import astuple, replace

from tuppence.core.commits import Commit, Receipt
from tuppence.core.conversations import KIND, Counted, Proxied, ReplyLink
from tuppence.core.holds import Granted, HoldRequest, Verdict
from tuppence.core.journal import events as ev
from tuppence.core.requests import TaskRequest
from tuppence.ledger.alerts import alert
from tuppence.ledger.holds import Holds
from tuppence.store import named_values
from tuppence.store.journal import Journal

MAX_STEPS = 100_000
_PLAN = ev.Planned(KIND, MAX_STEPS, 0, False, False, "its caller runs it, through a compatible endpoint")


class Conversations:
    """Runs in its caller's transaction. Applying a commit twice moves no money twice."""

    def __init__(self, db: sqlite3.Connection, holds: Holds, now: float) -> None:
        self._db = db
        self._journal = Journal(db)
        self._holds = holds
        self._now = now

    def commit(self, commit: Commit, proxied: Proxied, behind: int | None) -> Receipt:
        task_id, now = commit.task_id, self._now
        is_new = self._journal.find(task_id, None) is None
        self._db.execute("SAVEPOINT opening")
        if is_new:
            self._open(task_id, proxied)
        self._record(commit, proxied)
        receipt = Receipt(day_used=self._holds.day_used(now), overrides=named_values.overrides(self._db, now))
        is_as_planned = commit.assumed in (None, receipt.overrides) and not receipt.overrides.paused
        if commit.hold and receipt.overrides.tier == "local":
            is_as_planned &= not commit.hold.worst_nanousd(commit.hold.max_output_tokens)
        if commit.hold and (is_as_planned or self._holds.granted(commit.hold.attempt_id)):
            self._holds.set_task_limit(task_id, proxied.limit_nanousd)
            receipt = replace(receipt, hold=self._hold(task_id, commit.hold, behind))
        receipt = replace(receipt, left_nanousd=self._holds.left_nanousd(task_id, now))
        if is_new and commit.hold and not isinstance(receipt.hold, Granted):
            # Otherwise a caller that kept asking at the cap would fill the database with empty tasks.
            self._db.execute("ROLLBACK TO opening")
        self._db.execute("RELEASE opening")
        return receipt

    def _open(self, task_id: str, proxied: Proxied) -> None:
        submitted = ev.Submitted(TaskRequest(prompt=proxied.opening), origin=proxied.origin)
        self._journal.create(
            task_id, submitted, _PLAN, self._now, idempotency_key=None, parent_id=None, key_id=proxied.key_id
        )
        self._db.execute("UPDATE tasks SET proxied = 1, status = 'running' WHERE id = ?", (task_id,))

    def _record(self, commit: Commit, proxied: Proxied) -> None:
        task_id, now = commit.task_id, self._now
        charges = [charge for item in commit.settlements if (charge := self._holds.resolve(item, now))]
        if commit.settlements and not charges:
            # It has been applied before, or its call was given up as interrupted.
            commit = replace(commit, events=(), alerts=())
        events: list[ev.JournalEvent] = [
            *(event for event in commit.events if not isinstance(event, ev.Ended)),
            *charges,
        ]
        # Requests of one conversation can overlap, and it ends only with the last of them.
        if not self._holds.open_attempts(task_id):
            events += [event for event in commit.events if isinstance(event, ev.Ended)]
        if events:
            replies = sum(charge.outcome == "settled" and charge.role == "main" for charge in charges)
            self._journal.append(task_id, events, now, steps=self._journal.row(task_id)["steps"] + replies)
        for kind, message, cause in commit.alerts:
            alert(self._db, kind, message, now, cause)
        for link in proxied.links:
            counted = astuple(link.counted) if link.counted else (None,) * 3
            self._db.execute(
                "INSERT OR REPLACE INTO links VALUES (?, ?, ?, ?, ?, ?, ?)",
                (link.digest, link.task_id, link.asked, link.model, *counted),
            )

    def _hold(self, task_id: str, request: HoldRequest, behind: int | None) -> Verdict:
        if granted := self._holds.granted(request.attempt_id):
            return granted
        verdict = self._holds.hold(task_id, request, self._now, behind)
        if isinstance(verdict, Granted):
            self._journal.append(task_id, [], self._now, status="running", reason=None, model=request.model)
        return verdict


def find_link(db: sqlite3.Connection, digest: str) -> ReplyLink | None:
    if (row := db.execute("SELECT * FROM links WHERE digest = ?", (digest,)).fetchone()) is None:
        return None
    counted = Counted(*row[4:]) if row["counted_digest"] else None
    return ReplyLink(digest, row["task_id"], row["asked"], row["model"], counted)


def has_notice(db: sqlite3.Connection, task_id: str, text: str) -> bool:
    query = "SELECT 1 FROM events WHERE task_id = ? AND type = 'notice' AND json_extract(data, '$.text') = ?"
    return db.execute(query, (task_id, text)).fetchone() is not None


def notices_of(db: sqlite3.Connection, key_id: str, since: float) -> list[str]:
    """What a key's conversations have been told since then."""
    query = (
        "SELECT DISTINCT json_extract(data, '$.text') FROM tasks JOIN events ON task_id = tasks.id"
        " WHERE key_id = :key AND updated_at >= :since AND at >= :since AND type = 'notice'"
    )
    return [text for (text,) in db.execute(query, {"key": key_id, "since": since}).fetchall()]


def in_flight(db: sqlite3.Connection, before: float = math.inf) -> list[str]:
    """The conversations that are recorded as running, and have not been updated since `before`."""
    query = "SELECT id FROM tasks WHERE status = 'running' AND proxied AND updated_at < ?"
    return [task_id for (task_id,) in db.execute(query, (before,)).fetchall()]


def last_call_at(db: sqlite3.Connection) -> float:
    row = db.execute("SELECT held_at FROM attempts ORDER BY number DESC LIMIT 1").fetchone()
    return float(row[0]) if row else 0
