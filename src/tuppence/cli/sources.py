"""Data for read-only commands: from the service if it is running, or else straight from the database."""

import os
import sqlite3
import time
from datetime import date, datetime
from typing import TYPE_CHECKING
from zoneinfo import ZoneInfo

from tuppence.client import Client
from tuppence.config.home import Home
from tuppence.core.holds import Caps
from tuppence.core.keys import Keys
from tuppence.core.views import Budget, Conditions, Event, Status, Task, TaskPage
from tuppence.features.memory.views import Memories, MemoryStatus
from tuppence.features.routing.views import RouterStats
from tuppence.features.shadow.views import ShadowReport
from tuppence.ledger.reports import report
from tuppence.ledger.views import Grouping, Report
from tuppence.messaging.outbox import undelivered
from tuppence.messaging.views import Outbox
from tuppence.service.operations import Operation
from tuppence.service.record import Record
from tuppence.store.database import open_for_reading
from tuppence.store.reader import Reader
from tuppence.webhooks.views import Hooks

if TYPE_CHECKING:
    from tuppence.config.settings import Settings


class Source:
    def __init__(self) -> None:
        self._home = Home.default()
        record = Record.read(self._home)
        self._client = Client() if record and record.ready else None

    def budget(self) -> Budget:
        if self._client:
            return self._client.budget()
        return self._reader().budget(self._caps())

    def task(self, task_id: str) -> Task:
        return self._client.get(task_id) if self._client else self._reader().task(task_id)

    def tasks(
        self, limit: int, cursor: str | None, status: Status | None, origin: str | None, search: str | None
    ) -> TaskPage:
        return (self._client or self._reader()).tasks(limit, cursor, status, origin=origin, search=search)

    def keys(self) -> Keys:
        if self._client:
            return self._client.send(Operation("GET", "/v1/keys", Keys))
        return self._reader().keys(self._caps())

    def hooks(self) -> Hooks:
        if self._client:
            return self._client.hooks()
        from tuppence.config.loader import load_config
        from tuppence.webhooks.store import list_hooks

        return list_hooks(self._database(), load_config(self._home.config_path()), time.time(), {})

    def memories(self, status: MemoryStatus | None) -> Memories:
        if self._client:
            return self._client.memories(status)
        from tuppence.features.memory.store import list_memories
        from tuppence.task.prompt.notes import pinned_lines, read_notes

        pinned = [] if status else pinned_lines(read_notes(self._keyless_settings()))
        return Memories(memories=list_memories(self._database(), None, status), pinned=pinned)

    def conditions(self) -> Conditions:
        return self._client.override() if self._client else self._reader().conditions()

    def journal(self, task_id: str) -> list[Event]:
        """The task's events so far, without waiting for more."""
        reader = self._reader()
        events: list[Event] = []
        while more := reader.events(task_id, (events[-1].seq or 0) if events else 0):
            events += more
        return events

    def today(self) -> date:
        return datetime.now(ZoneInfo(self.budget().timezone)).date()

    def report(self, by: Grouping, since: date, until: date) -> Report:
        return report(self._database(), by, since, until)

    def outbox(self) -> Outbox:
        return Outbox(undelivered=undelivered(self._database()))

    def router_stats(self) -> RouterStats:
        if self._client:
            return self._client.send(Operation("GET", "/v1/router", RouterStats))
        from tuppence.features.routing.stats import router_stats

        return router_stats(self._database(), self._keyless_settings(), time.time())

    def shadow(self, days: int, policy: str | None, limit: int) -> ShadowReport:
        if self._client:
            params = {"days": days, "policy": policy, "limit": limit}
            return self._client.send(Operation("GET", "/v1/shadow", ShadowReport, params=params))
        from tuppence.features.shadow.report import shadow_report

        return shadow_report(self._database(), self._keyless_settings(), time.time(), days, policy, limit)

    def _keyless_settings(self) -> "Settings":
        """A report needs the models' prices and calls none of them, so it works in a terminal that has no keys."""
        from tuppence.config.loader import load_config
        from tuppence.config.resolver import load_settings

        path = self._home.config_path()
        config = load_config(path)
        names = [*(each.api_key_env for each in config.providers.values()), *config.secret_variables.values()]
        keys = dict.fromkeys(filter(None, names), "unused")
        return load_settings(self._home, path, {**os.environ, **keys})

    def _caps(self) -> Caps:
        from tuppence.config.loader import load_config

        return load_config(self._home.config_path()).budget.caps

    def _reader(self) -> Reader:
        return Reader(self._database())

    def _database(self) -> sqlite3.Connection:
        return open_for_reading(self._home.database)
