"""The tier that people and rules want for a task, in their order of precedence."""

from collections.abc import Collection
from dataclasses import dataclass, replace

from tuppence.config.loader import has_packaged_tier, is_packaged
from tuppence.config.schema import Config
from tuppence.config.settings import Settings
from tuppence.core.journal.routing import Signals
from tuppence.core.requests import TIERS, Tier
from tuppence.features.routing.config import ConfidenceConfig
from tuppence.features.routing.request import RouteRequest
from tuppence.task.profiles import effective_profile
from tuppence.task.roles import rank_of


@dataclass(frozen=True, slots=True)
class TierChoice:
    tier: Tier
    reason: str
    model: str | None = None
    """It comes first in the tier."""
    asked: bool = False
    """A person chose the tier, so even the embedded engine may serve it."""
    pinned: bool = False
    """Nothing that is learned or paced may change it."""
    is_main: bool = False
    is_rule: bool = False
    """Outcomes may choose only within the tier."""
    is_chosen: bool = False
    """The operator's own rule or profile names it, so a ladder starts there."""
    prefers_up: bool = False
    """If the tier cannot serve, a higher one comes before a lower."""
    least: Tier = "local"
    most: Tier = "frontier"
    """With `least`, the span within which outcomes may choose."""

    def lowered(self, reason: str, standing: Tier) -> "TierChoice":
        """To the budget tier, or as near as the strong rules allow. `standing` is the tier that it would get."""
        most = higher(self.least, "budget")
        if lower(standing, most) == standing:
            return replace(self, most=most)
        up = self.least == most
        return TierChoice(lower(self.tier, most), reason, prefers_up=up, least=self.least, most=most)


def higher(one: Tier, other: Tier) -> Tier:
    return max(one, other, key=TIERS.index)


def lower(one: Tier, other: Tier) -> Tier:
    return min(one, other, key=TIERS.index)


def choose_tier(request: RouteRequest, settings: Settings, on: Collection[str]) -> TierChoice:
    if forced := request.overrides.tier:
        return TierChoice(forced, f"the operator forced the {forced} tier", asked=True, pinned=True)
    if tier := request.tier:
        choice = TierChoice(tier, f"the caller chose the {tier} tier", asked=True, pinned=True)
    else:
        choice = _by_rules(request, settings, on)
    if not request.overrides.surge:
        return choice
    if higher(choice.tier, "budget") == "budget":
        return replace(choice, pinned=True)
    return TierChoice(
        "budget", "paid calls are coming at an unusual rate, which forces the budget tier", pinned=True
    )


def _by_rules(request: RouteRequest, settings: Settings, on: Collection[str]) -> TierChoice:
    choice, signs = _usual(request, settings, on), request.plan.signs
    if signs.rules and "strong_rules" in on:
        choice = _at_least(choice, signs.strong_tier, signs.strong_reason)
    if request.reached != "local":
        choice = _at_least(choice, request.reached, f"it was escalated to the {request.reached} tier earlier")
    share = settings.config.budget.economy_share
    if request.day_used <= share:
        return choice
    tier = higher(choice.least, "budget")
    return choice.lowered(
        f"over {share:.0%} of the day's cap is spent, so new work goes to the {tier} tier", choice.tier
    )


def _at_least(choice: TierChoice, tier: Tier, reason: str) -> TierChoice:
    least = higher(choice.least, tier)
    if lower(tier, choice.tier) != tier:
        return TierChoice(
            tier, reason, is_rule=choice.is_rule or choice.is_main, prefers_up=True, least=least
        )
    return replace(choice, reason=f"{choice.reason}; {reason}", prefers_up=tier == choice.tier, least=least)


def _usual(request: RouteRequest, settings: Settings, on: Collection[str]) -> TierChoice:
    config, plan = settings.config, request.plan
    kind = config.kinds.get(plan.kind) or config.kinds["general"]
    profile = effective_profile(config, request.profile, plan.profile)
    if profile and profile.tier:
        reason = f"the profile chose the {profile.tier} tier"
        is_chosen = not has_packaged_tier(config, request.profile or "")
        return TierChoice(profile.tier, reason, asked=True, is_rule=True, is_chosen=is_chosen)
    if (main := config.roles.main) and main in settings.models:
        tier = TIERS[rank_of(main, settings)]
        return TierChoice(tier, f"roles.main names {main}", main, asked=True, is_main=True)
    if kind.tier:
        reason = f"a rule sends {plan.kind} tasks to the {kind.tier} tier"
        choice = TierChoice(kind.tier, reason, is_rule=True, is_chosen=True)
    elif plan.signs.guessed_tier and "classifier" in on:
        choice = _classified(plan.signs.guessed_tier, plan.signs, config.router.confidence)
    elif (
        plan.kind_guessed
        and higher(kind.default_tier, "budget") != "budget"
        and _is_builtin(plan.kind, config)
    ):
        choice = TierChoice(
            "budget", "a keyword is no evidence that a task is hard, so it starts in the budget tier"
        )
    else:
        choice = TierChoice(kind.default_tier, f"{plan.kind} tasks go to the {kind.default_tier} tier")
    if choice.tier == "local" and not (plan.text_only or choice.is_rule):
        return replace(choice, tier="budget", reason="the task may need tools, so it goes to the budget tier")
    return choice


def _is_builtin(kind: str, config: Config) -> bool:
    """An operator's own keywords, or tier, make a rule of theirs."""
    return kind in config.kinds and is_packaged(config, kind, "default_tier", "keywords")


def _classified(tier: Tier, signs: Signals, config: ConfidenceConfig) -> TierChoice:
    said = f"the classifier is {signs.confidence:.0%} sure of the {tier} tier ({signs.guess_reason})"
    if signs.confidence > config.follow_above:
        return TierChoice(tier, said)
    safer = higher(tier, "standard" if signs.confidence >= config.standard_from else config.unsure_tier)
    doubt = "" if safer == tier else f", which is not sure enough, so it gets the {safer} tier"
    return TierChoice(safer, said + doubt, prefers_up=True)
