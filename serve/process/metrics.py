"""Metrics, through Ray's exporter. They are read from the database, so a step pays nothing for them."""

import asyncio
import sqlite3
from dataclasses import asdict

from ray.util.metrics import Counter, Gauge, Histogram

from tuppence.config.settings import Settings
from tuppence.core.journal import events as ev
from tuppence.core.money import NANO_PER_USD
from tuppence.messaging import outbox
from tuppence.store import tail
from tuppence.store.reader import Reader, task_row
from tuppence.supervisor.dispatcher import Dispatcher

SECONDS = [0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300, 900, 3600]


class Metrics:
    """Prometheus sees each name with `ray_` in front."""

    def __init__(self, db: sqlite3.Connection, supervisor: Dispatcher) -> None:
        self._db, self._supervisor = db, supervisor
        self._cursor = tail.end_of_journal(db)
        self._breakers: set[str] = set()
        call = ("model", "role")
        self._budget = Gauge(
            "tuppence_budget_usd", "The cap, and what is spent, presumed and held.", ("period", "part")
        )
        self._tasks = Gauge("tuppence_tasks", "Tasks that are queued, running or waiting.", ("state",))
        self._open = Gauge("tuppence_breaker_open", "1 while a breaker is open.", ("target",))
        self._degraded = Gauge("tuppence_degraded_profiles", "Profiles below their full level.")
        self._undelivered = Gauge(
            "tuppence_undelivered_messages", "Alerts and replies that have not got through."
        )
        self._spend = Counter("tuppence_spend_usd", "Dollars charged.", (*call, "outcome"))
        self._calls = Counter("tuppence_calls", "Attempts.", (*call, "outcome"))
        self._tokens = Counter("tuppence_tokens", "Tokens, in four disjoint parts.", (*call, "part"))
        self._retries = Counter("tuppence_retries", "Calls that were tried again.")
        self._ended = Counter("tuppence_tasks_ended", "Tasks that came to rest.", ("status",))
        self._call_s = Histogram("tuppence_call_seconds", "From a hold to its settlement.", SECONDS, call)
        self._task_s = Histogram("tuppence_task_seconds", "From a task's arrival until it is done.", SECONDS)

    async def round(self, settings: Settings) -> None:
        reader = Reader(self._db)
        budget, conditions = reader.budget(settings.config.budget.caps), reader.conditions()
        for name, period in (("day", budget), ("month", budget.month)):
            for part in ("cap", "spent", "presumed", "held"):
                self._budget.set(float(getattr(period, f"{part}_usd")), {"period": name, "part": part})
        now_open = {breaker.target for breaker in conditions.breakers}
        self._breakers |= now_open | {f"model:{name}" for name in settings.models}
        for target in self._breakers:
            self._open.set(target in now_open, {"target": target})
        self._degraded.set(len(conditions.degraded))
        self._undelivered.set(outbox.count_undelivered(self._db))
        while self._cursor < tail.end_of_journal(self._db):
            self._cursor, entries = tail.after(self._db, self._cursor, "charged", "decision", "ended")
            for entry in entries:
                self._count(entry)
            await asyncio.sleep(0)
        activity = await self._supervisor.activity()
        for state in ("queued", "running", "waiting"):
            self._tasks.set(getattr(activity, state), {"state": state})

    def _count(self, entry: tail.Stored) -> None:
        match event := entry.event:
            case ev.Charged():
                call = {"model": event.model, "role": event.role}
                self._calls.inc(1, call | {"outcome": event.outcome})
                self._call_s.observe(entry.at - tail.held_at(self._db, event.attempt_id), call)
                if event.cost_nanousd:
                    self._spend.inc(event.cost_nanousd / NANO_PER_USD, call | {"outcome": event.outcome})
                for part, tokens in asdict(event.usage).items() if event.usage else ():
                    if tokens:
                        self._tokens.inc(tokens, call | {"part": part})
            case ev.Decided(policy="retry"):
                self._retries.inc()
            case ev.Ended():
                self._ended.inc(1, {"status": event.status})
                if event.status == "done":
                    self._task_s.observe(entry.at - task_row(self._db, entry.task_id)["created_at"])
