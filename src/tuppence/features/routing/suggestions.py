"""Suggests a rule for a kind whose tasks nearly all pass on a cheap tier."""

from collections.abc import Mapping

from tuppence.config.settings import Settings
from tuppence.core.requests import TIERS, Tier
from tuppence.features.routing.history.values import RecentOutcomes
from tuppence.features.routing.views import Suggestion

CHEAP_TIERS: tuple[Tier, ...] = ("local", "budget")


def suggest_rule(kind: str, records: Mapping[str, RecentOutcomes], settings: Settings) -> Suggestion | None:
    """The cheapest tier that passes nearly all of a kind which may now go higher."""
    config, rules = settings.config.router.learning, settings.config.kinds[kind]
    # Without a rule, the classifier may send an unmatched task to any tier.
    highest = rules.tier or ("frontier" if kind == "general" else rules.default_tier)
    for tier in CHEAP_TIERS:
        found = [records[name] for name in settings.tiers[tier] if name in records]
        passed, outcomes = sum(each.passed for each in found), sum(each.outcomes for each in found)
        if (
            TIERS.index(tier) < TIERS.index(highest)
            and (rules.text or tier != "local")
            and outcomes >= config.suggest_outcomes
            and passed / outcomes > config.suggest_above
        ):
            reason = f"{passed} of the last {outcomes} {kind} tasks on the {tier} tier passed"
            return Suggestion(kind=kind, tier=tier, reason=reason)
    return None
