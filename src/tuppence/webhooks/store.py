"""Hooks in the database. A delivery is a task, so it is stored in one transaction and needs no table of its own."""

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import UTC, datetime

from tuppence.config.schema import Config
from tuppence.core.money import to_nanousd, to_usd
from tuppence.core.origins import Origin
from tuppence.ledger.origins import LimitOrigin, accounts_of, spend_of
from tuppence.store.accounts import balance
from tuppence.webhooks.views import Delivery, Hook, Hooks, Refusal

HISTORY = 20

_ITS_TASKS = "FROM tasks WHERE origin = ? AND key_id IS NULL AND parent_id IS NULL"


@dataclass(frozen=True, slots=True)
class LimitHook:
    """Sets a hook's daily budget, and has its deferred tasks try again."""

    name: str
    daily_nanousd: int

    def apply(self, db: sqlite3.Connection, now: float) -> None:
        origin = Origin("hook", self.name)
        LimitOrigin(origin, self.daily_nanousd).apply(db, now)
        db.execute(
            "UPDATE tasks SET wake_at = ? WHERE origin = ? AND status = 'deferred'", (now, origin.label)
        )


def changed_limits(db: sqlite3.Connection, config: Config) -> list[LimitHook]:
    """What would bring the ledger's limits into line with the config."""
    wanted = (
        LimitHook(name, to_nanousd(hook.budget_usd(config.budget.daily_usd)))
        for name, hook in config.hooks.items()
    )
    return [
        limit
        for limit in wanted
        if accounts_of(db, Origin("hook", limit.name), None, "")[0].cap_nanousd != limit.daily_nanousd
    ]


def task_for(db: sqlite3.Connection, origin: Origin, content_id: str) -> str | None:
    """The task that an earlier delivery of this content started."""
    query = "SELECT id FROM tasks WHERE idempotency_key = ?"
    row = db.execute(query, (f"{origin.label}\n{content_id}",)).fetchone()
    return row[0] if row else None


def list_hooks(db: sqlite3.Connection, config: Config, now: float, refusals: Mapping[str, Refusal]) -> Hooks:
    return Hooks(hooks=[_hook(db, config, name, now, refusals.get(name)) for name in config.hooks])


def _hook(db: sqlite3.Connection, config: Config, name: str, now: float, refusal: Refusal | None) -> Hook:
    hook, origin = config.hooks[name], Origin("hook", name)
    spent = spend_of(db, origin, now)
    query = f"SELECT count(*), count(*) FILTER (WHERE status = 'deferred') {_ITS_TASKS}"
    deliveries, deferred = db.execute(query, (origin.label,)).fetchone()
    query = f"SELECT id, created_at, status {_ITS_TASKS} ORDER BY number DESC LIMIT {HISTORY}"
    history = [
        Delivery(
            task_id=task_id,
            at=datetime.fromtimestamp(at, UTC),
            status=status,
            cost_usd=to_usd(balance(db, f"task:{task_id}").spent),
        )
        for task_id, at, status in db.execute(query, (origin.label,)).fetchall()
    ]
    return Hook(
        name=name,
        path=f"/v1/hooks/{name}",
        signature=hook.signature,
        profile=hook.profile,
        prompt=hook.prompt,
        daily_usd=to_usd(to_nanousd(hook.budget_usd(config.budget.daily_usd))),
        spent_today_usd=to_usd(spent.today_nanousd),
        spent_this_month_usd=to_usd(spent.month_nanousd),
        deliveries=deliveries,
        deferred=deferred,
        history=history,
        last_refusal=refusal,
    )
