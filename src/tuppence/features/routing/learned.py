"""Choosing a model by its outcomes, and trying those that have too few."""

import hashlib
from collections.abc import Sequence
from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.money import show_nanousd
from tuppence.features.routing.config import LearningConfig
from tuppence.features.routing.history.values import Evidence, RecentOutcomes
from tuppence.gateway.bounds import typical_cost


def learned_choice(
    usual: Model, options: Sequence[Model], kind: str, evidence: Evidence, config: LearningConfig
) -> tuple[Model, str] | None:
    """The least cost per accepted task among proven models, unless that is the usual one.

    A dearer model wins only against a usual one that has a record too. Otherwise a few tasks sent to the
    frontier tier by hand would move their whole kind there.
    """
    now, own = datetime.now(UTC), evidence.of(usual.name)
    is_known = own.outcomes >= config.min_outcomes
    proven = [
        model
        for model in (usual, *options)
        if is_proven(evidence.of(model.name), config)
        and (is_known or typical_cost(model, now) <= typical_cost(usual, now))
    ]
    if proven:
        best = min(proven, key=lambda model: evidence.of(model.name).nanousd_per_accepted or 0)
        against = f", against {_cost(own, config)} for {usual.name}" if is_known else ""
        record = evidence.of(best.name)
        reason = (
            f"over {record.outcomes} {kind} tasks it has cost {_cost(record, config)} per accepted task"
            f" at a quality of {record.quality:.1f} of 5{against}"
        )
        return None if best is usual else (best, reason)
    untried = [
        model
        for model in options
        if evidence.of(model.name).outcomes < config.min_outcomes
        and typical_cost(model, now) >= typical_cost(usual, now)
    ]
    if not (is_known and untried):
        return None
    reason = f"{usual.name} has had {own.accepted} of {own.outcomes} {kind} tasks accepted"
    return min(untried, key=lambda model: typical_cost(model, now)), (
        f"{reason}, at a quality of {own.quality:.1f} of 5, so the next model up gets a turn"
    )


def is_proven(record: RecentOutcomes, config: LearningConfig) -> bool:
    has_enough = record.outcomes >= config.min_outcomes and record.accepted > 0
    return has_enough and record.quality >= config.min_quality


def trial_choice(
    usual: Model, options: Sequence[Model], kind: str, evidence: Evidence, config: LearningConfig
) -> tuple[Model, str] | None:
    """A cheaper model with too few outcomes, once the usual one has a record to set it against."""
    now = datetime.now(UTC)
    untried = [
        model
        for model in options
        if _is_worth_trying(evidence.of(model.name), config)
        and typical_cost(model, now) < typical_cost(usual, now)
    ]
    if not untried or evidence.of(usual.name).outcomes < config.min_outcomes:
        return None
    # One trial is finished before the next is begun, since a record counts only when it is whole.
    model = max(untried, key=lambda model: (evidence.of(model.name).outcomes, typical_cost(model, now)))
    has = f"{evidence.of(model.name).outcomes} of the {config.min_outcomes} outcomes on {kind} tasks"
    return model, f"this is a trial: it is cheaper than {usual.name}, and has {has} that it needs to count"


def _is_worth_trying(record: RecentOutcomes, config: LearningConfig) -> bool:
    """Trials that nothing checks teach nothing, so those end too."""
    return max(record.outcomes, record.tasks - record.outcomes) < config.min_outcomes


def is_drawn(seed: str, share: float) -> bool:
    return int.from_bytes(hashlib.sha256(seed.encode()).digest()[:8]) < share * 2**64


def _cost(record: RecentOutcomes, config: LearningConfig) -> str:
    if is_proven(record, config):
        return show_nanousd(record.nanousd_per_accepted or 0)
    return f"a quality of {record.quality:.1f}"
