"""Read-only queries for tasks, budgets and health. Each reader has its own connection, so none delays the ledger."""

import json
import sqlite3
import time
from codecs import getincrementaldecoder
from collections.abc import Callable, Iterator
from contextlib import closing, nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

from tuppence.core.calls import Usage
from tuppence.core.controls import HEALTH
from tuppence.core.errors import InvalidRequest, NotFound
from tuppence.core.holds import Caps
from tuppence.core.journal.events import EVENT
from tuppence.core.keys import Key, Keys, KeyUse
from tuppence.core.money import to_nanousd, to_usd
from tuppence.core.origins import Origin
from tuppence.core.text import shorten
from tuppence.core.views import (
    ACTIVE,
    BilledCall,
    Budget,
    Conditions,
    Degraded,
    Event,
    OpenBreaker,
    Period,
    Status,
    Subagent,
    Task,
    TaskPage,
    Wait,
)
from tuppence.store.accounts import balance
from tuppence.store.alerts import standing
from tuppence.store.calendar import Calendar, machine_zone, month_of, stored_zone
from tuppence.store.database import transaction
from tuppence.store.keys import list_keys
from tuppence.store.named_values import overrides, recall
from tuppence.store.rungs import tried_rungs
from tuppence.store.saving import NOT_CHAT, estimate_saving
from tuppence.store.search import query_for
from tuppence.store.shortage import shortage

EVENTS_PER_READ = 200
BYTES_PER_READ = 1_000_000
_FOUND = "SELECT tasks.* FROM task_words CROSS JOIN tasks ON number = task_words.rowid WHERE task_words MATCH :search"
_ORIGINS = {
    "person": " AND origin IS NULL",
    "schedule": " AND origin GLOB 'schedule:*'",
    "hook": " AND origin GLOB 'hook:*'",
}
WITH_FAMILY = """
WITH RECURSIVE family (id) AS (SELECT ? UNION ALL SELECT tasks.id FROM tasks JOIN family ON parent_id = family.id)
"""


class Reader:
    def __init__(self, db: sqlite3.Connection, clock: Callable[[], float] = time.time) -> None:
        self._db = db
        self._clock = clock

    def task(self, task_id: str) -> Task:
        with transaction(self._db, "BEGIN"):
            return self._view(task_row(self._db, task_id))

    def tasks(
        self,
        limit: int,
        cursor: str | None = None,
        status: Status | None = None,
        thread: str | None = None,
        key_id: str | None = None,
        search: str | None = None,
        origin: str | None = None,
    ) -> TaskPage:
        """Newest first. Subagents are shown within their parents. `search` is some words of one, or its id."""
        if cursor is not None and not (cursor.isascii() and cursor.isdigit() and len(cursor) < 19):
            raise InvalidRequest("cursor: pass the `next` of an earlier page")
        query, order = "SELECT * FROM tasks WHERE parent_id IS NULL", "number"
        if search := search and search.strip() and query_for(search):
            # The index leads, newest first, so that only the tasks of this page are read.
            query, order = _FOUND, "task_words.rowid"
        query += f" AND {order} < :before"
        query += _ORIGINS.get(origin or "", "")
        filters = {"status": status, "thread": thread, "key_id": key_id}
        filters["origin"] = None if origin in _ORIGINS else origin
        query += "".join(f" AND {column} = :{column}" for column, value in filters.items() if value)
        arguments = {"before": int(cursor or 2**62), "limit": limit + 1, "search": search, **filters}
        with transaction(self._db, "BEGIN"):
            rows = self._db.execute(f"{query} ORDER BY {order} DESC LIMIT :limit", arguments).fetchall()
            next_ = str(rows[limit - 1]["number"]) if len(rows) > limit else None
            return TaskPage(tasks=[self._view(row) for row in rows[:limit]], next=next_)

    def place(self, task_id: str) -> tuple[Status, str | None]:
        """A task's status, and the loop that last had it."""
        row = task_row(self._db, task_id)
        return row["status"], row["loop"]

    def events(self, task_id: str, after_seq: int = 0, max_bytes: int = BYTES_PER_READ) -> list[Event]:
        """The next entries of a journal, ending with any that passes `max_bytes`. None once it has all been read."""
        query = "SELECT seq, at, CAST(data AS BLOB) FROM events WHERE task_id = ? AND seq > ? ORDER BY seq LIMIT ?"
        events = []
        with closing(self._db.execute(query, (task_id, after_seq, EVENTS_PER_READ))) as rows:
            for seq, at, data in rows:
                events.append(_event(seq, at, data))
                if (max_bytes := max_bytes - len(data)) <= 0:
                    break
        return events

    def stored_text(self, task_id: str, seq: int, piece_bytes: int) -> Iterator[str]:
        """One entry's JSON, in pieces. Nothing of the database is held between them."""
        query = "SELECT rowid FROM events WHERE task_id = ? AND seq = ?"
        decoder, offset, size = getincrementaldecoder("utf-8")(), 0, None
        while offset != size:
            row = self._db.execute(query, (task_id, seq)).fetchone()
            with self._db.blobopen("events", "data", row[0], readonly=True) if row else nullcontext() as blob:
                if blob is None or size not in (None, len(blob)):
                    raise NotFound(f"the transcript of task {task_id} has been removed")
                blob.seek(offset)
                size, piece = len(blob), blob.read(piece_bytes)
            offset += len(piece)
            yield decoder.decode(piece)

    def owner(self, task_id: str) -> str | None:
        """The id of the key that made a task."""
        key_id: str | None = task_row(self._db, task_id)["key_id"]
        return key_id

    def budget(self, caps: Caps, key: Key | None = None) -> Budget:
        """With a key, its own caps and spending, and none of the operator's alerts."""
        now, shared = self._clock(), caps
        owner = f"key:{key.id}" if key else "all"
        if key:
            caps = replace(
                caps, daily_nanousd=to_nanousd(key.daily_usd), monthly_nanousd=to_nanousd(key.monthly_usd)
            )
        with transaction(self._db, "BEGIN"):
            zone = stored_zone(self._db) or caps.timezone or machine_zone()
            calendar = Calendar(ZoneInfo(zone))
            day = calendar.day(now)
            budget = Budget(
                **dict(self._period(owner, day, caps.daily_nanousd, calendar.next_day(now))),
                month=self._period(owner, month_of(day), caps.monthly_nanousd, calendar.next_month(now)),
                timezone=zone,
                used_up=shortage(self._db, shared, day),
                paused=overrides(self._db, now).paused,
                alerts=[],
            )
            alerts = [] if key else standing(self._db, budget, self.conditions(), day, now)
            return budget.model_copy(update={"alerts": alerts})

    def keys(self, caps: Caps) -> Keys:
        budgets = ((key, self.budget(caps, key)) for key in list_keys(self._db))
        return Keys(
            keys=[
                KeyUse(
                    **dict(key), spent_today_usd=today.spent_usd, spent_this_month_usd=today.month.spent_usd
                )
                for key, today in budgets
            ]
        )

    def conditions(self) -> Conditions:
        now = self._clock()
        health = HEALTH.validate_json(recall(self._db, "health") or "{}")
        return Conditions(
            overrides=overrides(self._db, now),
            breakers=[
                OpenBreaker(target=target, cause=breaker.cause, probe_at=_time(breaker.open_until))
                for target, breaker in sorted(health.breakers.items())
                if breaker.open_until is not None
            ],
            degraded=[
                Degraded(
                    profile=profile, level=level.name, reason=level.reason, recovers_at=_time(level.until)
                )
                for profile, level in sorted(health.levels.items())
                if now < level.until
            ],
        )

    def _period(self, owner: str, period: str, cap_nanousd: int, resets_at: datetime) -> Period:
        sums = balance(self._db, owner, period)
        return Period(
            cap_usd=to_usd(cap_nanousd),
            spent_usd=to_usd(sums.spent),
            presumed_usd=to_usd(sums.presumed),
            held_usd=to_usd(sums.held),
            resets_at=resets_at,
        )

    def _view(self, row: sqlite3.Row) -> Task:
        same = ("id", "status", "reason", "answer", "verified", "steps", "model", "title", "kind", "profile")
        calls, cost = self._calls(row["id"]), balance(self._db, f"task:{row['id']}").spent
        chats = ((c.usage, to_nanousd(c.cost_usd)) for c in calls if c.usage and c.role not in NOT_CHAT)
        return Task(
            **{name: row[name] for name in same},
            cost_usd=to_usd(cost),
            estimated_saving=estimate_saving(self._db, chats, cost),
            rungs=tried_rungs(self._db, row["id"]),
            calls=calls,
            budget_usd=to_usd(row["budget"]),
            max_steps=row["max_steps"],
            workspace=row["workspace"],
            thread=row["thread"],
            parent_id=row["parent_id"],
            origin=Origin.of(row["origin"]),
            key=row["key_id"] and self._key_name(row["key_id"]),
            subagents=self._subagents(row["id"]),
            checked=json.loads(row["checked"]),
            notices=json.loads(row["notices"]),
            question=json.loads(row["question"] or "null"),
            wakes_at=_time(row["wake_at"]) if row["wake_at"] and row["status"] not in ACTIVE else None,
            goes_on=self._goes_on(row) if row["status"] == "deferred" else None,
            deadline_at=_time(row["deadline_at"]) if row["deadline_at"] else None,
            created_at=_time(row["created_at"]),
            updated_at=_time(row["updated_at"]),
        )

    def _key_name(self, key_id: str) -> str:
        [name] = self._db.execute("SELECT name FROM keys WHERE id = ?", (key_id,)).fetchone()
        return str(name)

    def _goes_on(self, deferred: sqlite3.Row) -> Wait:
        if deferred["wake_at"] is None and deferred["epoch"] == 0:
            return "after_earlier_turn"
        is_paused = deferred["wake_at"] is None or overrides(self._db, self._clock()).paused
        if is_paused:
            return "when_unpaused"
        query = "SELECT 1 FROM parked_calls WHERE task_id = ? AND is_wanted"
        return "after_slow_call" if self._db.execute(query, (deferred["id"],)).fetchone() else "at_wakes_at"

    def _subagents(self, task_id: str) -> list[Subagent]:
        query = "SELECT id, status, title, loop FROM tasks WHERE parent_id = ? ORDER BY number"
        return [
            Subagent(**row, cost_usd=to_usd(balance(self._db, f"task:{row['id']}").spent))
            for row in self._db.execute(query, (task_id,)).fetchall()
        ]

    def _calls(self, task_id: str) -> list[BilledCall]:
        rows = self._db.execute(
            f"{WITH_FAMILY} SELECT task_id, role, model, cost, state, hit_rate, cache_miss, route,"
            " input, cache_write, cache_read, output FROM family JOIN attempts ON attempts.task_id = family.id"
            " WHERE state IN ('settled', 'presumed') ORDER BY number",
            (task_id,),
        )
        return [
            BilledCall(
                role=role,
                model=model,
                usage=None if tokens[0] is None else Usage(*tokens),
                cost_usd=to_usd(cost),
                presumed=state == "presumed",
                task_id=maker,
                cache_hit_rate=hit_rate,
                cache_miss=miss,
                route=route,
            )
            for maker, role, model, cost, state, hit_rate, miss, route, *tokens in rows
        ]


def task_row(db: sqlite3.Connection, task_id: str) -> sqlite3.Row:
    row: sqlite3.Row | None = db.execute("SELECT * FROM tasks WHERE id = ?", (task_id,)).fetchone()
    if row is None:
        raise NotFound(f"there is no task {shorten(task_id, 60)!r}")
    return row


def _event(seq: int, at: float, stored: bytes) -> Event:
    try:
        type_, data = EVENT.validate_json(stored).type, json.loads(stored)
    except ValueError:
        type_, data = "notice", {"type": "notice", "text": f"Entry {seq} of the journal is damaged."}
    return Event(seq=seq, type=type_, data=data | {"at": _time(at).isoformat()})


def _time(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)
