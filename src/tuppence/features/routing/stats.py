"""The report of `tuppence router stats`. It reads the database, and needs no service."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from tuppence.config.settings import Settings
from tuppence.core.money import to_usd
from tuppence.core.requests import TIERS
from tuppence.features.routing.history.outcomes import records
from tuppence.features.routing.history.rungs import past_climbs
from tuppence.features.routing.history.trials import allowance_used
from tuppence.features.routing.history.values import PastRung
from tuppence.features.routing.learned import is_proven
from tuppence.features.routing.suggestions import suggest_rule
from tuppence.features.routing.views import ModelRecord, RouterStats, RungRecord
from tuppence.task.roles import rank_of


def router_stats(db: sqlite3.Connection, settings: Settings, now: float) -> RouterStats:
    config = settings.config.router
    by_kind = {
        kind: records(db, kind, settings.models, config.learning, now) for kind in settings.config.kinds
    }
    return RouterStats(
        records=[
            ModelRecord(
                kind=kind,
                model=model,
                tier=TIERS[rank_of(model, settings)],
                tasks=record.tasks,
                outcomes=record.outcomes,
                accepted=record.accepted,
                passed=record.passed,
                quality=round(record.quality, 2),
                usd_per_accepted=None if (cost := record.nanousd_per_accepted) is None else to_usd(cost),
                proven=is_proven(record, config.learning),
            )
            for kind, found in by_kind.items()
            for model, record in found.items()
        ],
        rungs=[
            each for kind in by_kind for each in _rungs(kind, past_climbs(db, kind, config.learning, now))
        ],
        suggestions=[
            rule for kind, found in by_kind.items() if (rule := suggest_rule(kind, found, settings))
        ],
        exploration_usd=to_usd(allowance_used(db, now)),
        exploration_cap_usd=config.exploration.daily_usd,
    )


def _rungs(kind: str, climbs: Sequence[Sequence[PastRung]]) -> Iterator[RungRecord]:
    tries = defaultdict(list)
    for rung in chain.from_iterable(climbs):
        if rung.passed is not None:
            tries[rung.model, rung.effort].append(rung)
    for (model, effort), found in tries.items():
        passed, cost = sum(bool(each.passed) for each in found), sum(each.cost_nanousd for each in found)
        mean = to_usd(cost // len(found))
        yield RungRecord(
            kind=kind, model=model, effort=effort, outcomes=len(found), passed=passed, mean_usd=mean
        )
