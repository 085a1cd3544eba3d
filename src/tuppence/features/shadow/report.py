"""What the policies in shadow mode would have changed, and at what cost."""

import sqlite3
from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from tuppence.config.candidate import CANDIDATE
from tuppence.config.schema import POLICIES
from tuppence.config.settings import Model, Settings
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.core.journal.events import Charged, Decided
from tuppence.core.money import to_usd
from tuppence.features.shadow.store import Shadowed, Spending, shadowed, spending, tasks_since
from tuppence.features.shadow.views import Difference, ShadowedPolicy, ShadowReport

MAX_DECISIONS = 5000


def shadow_report(
    db: sqlite3.Connection, settings: Settings, now: float, days: int, policy: str | None, limit: int
) -> ShadowReport:
    if policy is not None and policy not in (known := [CANDIDATE, *(p for p in POLICIES if p != "guards")]):
        raise InvalidRequest(f"policy: there is no {policy[:60]!r}; {suggest(policy, known)}")
    since = now - timedelta(days).total_seconds()
    found = shadowed(db, since, policy, MAX_DECISIONS + 1)
    groups: dict[tuple[str, str], list[Shadowed]] = {}
    for each in reversed(found[:MAX_DECISIONS]):
        groups.setdefault((each.decision.policy, each.task_id), []).append(each)
    differences = [_difference(db, group, settings) for group in groups.values()]
    decisions = Counter(each.decision.policy for each in found[:MAX_DECISIONS])
    stopped = Counter(
        name for (name, _), group in groups.items() if group[0].status == "done" and _first_stop(group)
    )
    return ShadowReport(
        days=days,
        tasks=tasks_since(db, since),
        policies=[
            _sum_up(name, [d for d in differences if d.policy == name], decisions[name], stopped[name])
            for name in sorted(decisions)
        ],
        differences=differences[::-1][:limit],
        truncated=len(found) > MAX_DECISIONS,
    )


def _sum_up(policy: str, differences: list[Difference], decisions: int, stopped: int) -> ShadowedPolicy:
    changes = [each.change_usd for each in differences if each.change_usd is not None]
    return ShadowedPolicy(
        policy=policy,
        decisions=decisions,
        tasks=len(differences),
        done_tasks_stopped=stopped,
        priced_tasks=len(changes),
        change_usd=sum(changes, to_usd(0)),
    )


def _difference(db: sqlite3.Connection, group: list[Shadowed], settings: Settings) -> Difference:
    """One policy's effect on one task. A stop or a change of model counts once, however often it was urged."""
    first = _first_stop(group) or group[0]
    spent = spending(db, first.task_id, first.seq)
    change, basis = _change(first.decision, spent, settings)
    return Difference(
        task_id=first.task_id,
        at=datetime.fromtimestamp(first.at, UTC),
        policy=first.decision.policy,
        reason=first.decision.reason,
        status=first.status,
        spent_usd=to_usd(spent.total_nanousd),
        change_usd=None if change is None else to_usd(change),
        basis=basis,
    )


def _first_stop(group: list[Shadowed]) -> Shadowed | None:
    return next((each for each in group if each.decision.stops), None)


def _change(first: Decided, spent: Spending, settings: Settings) -> tuple[int | None, str]:
    if first.stops:
        saved = spent.total_nanousd - spent.before_nanousd
        return -saved, "what the task spent after it would have been stopped"
    if first.model is None:
        return None, "it depends on what the agent would have done next"
    if (model := settings.models.get(first.model)) is None:
        return None, f"{first.model} is no longer in the config"
    change = sum(
        _repriced(charge, model, is_first=index == 0) - charge.cost_nanousd
        for index, charge in enumerate(spent.steps_after)
    )
    return change, f"the same tokens at the prices of {model.name}"


def _repriced(charge: Charged, model: Model, is_first: bool) -> int:
    assert charge.usage is not None
    usage = charge.usage
    if is_first:
        # The other model would have had none of it in its cache.
        usage = replace(usage, cache_write=usage.cache_write + usage.cache_read, cache_read=0)
    return model.price.rates(usage.prompt, datetime.now(UTC)).cost_nanousd(usage)
