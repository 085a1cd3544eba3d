"""The figures on the console's first page: budget, pace, spending and savings."""

import sqlite3
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime, time, timedelta
from itertools import accumulate
from zoneinfo import ZoneInfo

from tuppence.config.settings import Settings
from tuppence.console.views import Overview, Pace, Saving
from tuppence.core.calls import Usage
from tuppence.core.money import show_usd, to_nanousd, to_usd
from tuppence.core.views import Budget, EstimatedSaving
from tuppence.ledger import reports
from tuppence.ledger.views import Grouping
from tuppence.schedules.firings import paused_by_failures
from tuppence.store.calendar import Calendar
from tuppence.store.reader import Reader

CHART_DAYS = 30
RATE_S = 3 * 3600
"""The spending rate is averaged over this long before now, across midnight if need be."""
GROUPINGS: tuple[Grouping, ...] = ("model", "profile", "role")


def overview(db: sqlite3.Connection, settings: Settings, days: int, now: float) -> Overview:
    """Covers the last `days` days, including today."""
    budget = Reader(db, lambda: now).budget(settings.config.budget.caps)
    zone = ZoneInfo(budget.timezone)
    began = Calendar(zone).this_day(now)
    today = began.date()
    since = today - timedelta(days=days - 1)
    used = [*reports.model_usage(db, since, today)]
    by = {name: reports.with_saving(db, reports.spending(db, name, since, today), used) for name in GROUPINGS}
    charted = [today - timedelta(days=back) for back in reversed(range(CHART_DAYS))]
    lines = {line.name: line for line in reports.spending(db, "day", charted[0], today).lines}
    calls = sum(use.calls for use in used)
    done, verified = reports.done_since(db, datetime.combine(since, time(), zone).timestamp())
    return Overview(
        budget=budget,
        pace=_pace(db, budget, began, now),
        days=[lines.get(str(day)) or reports.line(str(day)) for day in charted],
        reports=by,
        local_share=sum(use.calls for use in used if use.is_free) / calls if calls else None,
        done=done,
        verified=verified,
        usd_per_verified=to_usd(to_nanousd(by["model"].total.cost_usd) // verified) if verified else None,
        savings=[
            *_against_strong(by["model"].estimated_saving),
            *_savings(used, settings, datetime.fromtimestamp(now, UTC)),
        ],
        failed_schedules=paused_by_failures(db),
    )


def _pace(db: sqlite3.Connection, budget: Budget, began: datetime, now: float) -> Pace:
    rate = sum(reports.quarters(db, now - RATE_S, now)) / (RATE_S + now % reports.QUARTER_S)
    spent, left_s = to_nanousd(budget.spent_usd), budget.resets_at.timestamp() - now
    room = min(to_nanousd(period.cap_usd - period.spent_usd) for period in (budget, budget.month))
    if budget.used_up or budget.paused:
        rate = 0
    return Pace(
        day_began=began,
        now=datetime.fromtimestamp(now, UTC),
        spent_usd=[*map(to_usd, accumulate(reports.quarters(db, began.timestamp(), now)))],
        projected_usd=to_usd(spent + round(rate * left_s)),
        runs_out_at=datetime.fromtimestamp(now + room / rate, UTC) if 0 < room < rate * left_s else None,
    )


def _against_strong(saving: EstimatedSaving | None) -> Iterator[Saving]:
    if saving and saving.saved_usd:
        strong = f"{saving.strong_model} at its ordinary price, about {show_usd(saving.strong_usd)}"
        yield Saving(
            name="Cheaper models and routes (an estimate)",
            usd=saving.saved_usd,
            baseline=f"the same tokens on {strong}",
        )


def _savings(used: Sequence[reports.ModelUse], settings: Settings, utc: datetime) -> Iterator[Saving]:
    """At today's prices, for the models that are still in the config. A loss is negative."""
    cached = 0
    for name, free, _, usage, _ in used:
        if not free and (model := settings.models.get(name)):
            rates = model.price.rates(0, utc)
            uncached = Usage(input=usage.prompt, output=usage.output)
            cached += rates.cost_nanousd(uncached) - rates.cost_nanousd(usage)
    if cached:
        why = "; a prompt costs more to cache, and saves only when it is used again" * (cached < 0)
        yield Saving(
            name="Caching", usd=to_usd(cached), baseline=f"the same tokens at the uncached price{why}"
        )
    paid = [settings.models[name] for names in settings.tiers.values() for name in names]
    if cheapest := min(
        (model for model in paid if not model.price.is_free),
        key=lambda model: model.price.rates(0, utc).output,
        default=None,
    ):
        rates = cheapest.price.rates(0, utc)
        if local := sum(rates.cost_nanousd(use.usage) for use in used if use.is_free):
            yield Saving(
                name="Local models", usd=to_usd(local), baseline=f"the same tokens on {cheapest.name}"
            )
