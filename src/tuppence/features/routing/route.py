"""Which model takes a task, and which may stand in for it."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from datetime import UTC, datetime

from tuppence.config.settings import Model, Settings
from tuppence.core.controls import Overrides
from tuppence.core.journal.events import Routed
from tuppence.core.journal.ladder import Rung
from tuppence.core.journal.routing import Alternative
from tuppence.core.money import to_nanousd
from tuppence.core.requests import TIERS, Tier
from tuppence.core.text import count
from tuppence.features.routing.history.values import Evidence
from tuppence.features.routing.ladder.estimates import learn
from tuppence.features.routing.ladder.plan import plan_ladder
from tuppence.features.routing.ladder.priors import possible_rungs
from tuppence.features.routing.learned import is_drawn, learned_choice, trial_choice
from tuppence.features.routing.pacing import hold_back
from tuppence.features.routing.request import RouteRequest, can_serve
from tuppence.features.routing.tiers import TierChoice, choose_tier, higher, lower
from tuppence.gateway.bounds import typical_cost
from tuppence.task.overrides import forced_tier, stays_local

POLICIES = ("strong_rules", "classifier", "learned_choice", "pacing", "ladder")
"""Those that choose a route. Exploration only proposes one, since it must first be granted money."""
NO_EVIDENCE = Evidence()


def route(request: RouteRequest, settings: Settings, evidence: Evidence = NO_EVIDENCE) -> Routed:
    """The route has no models when none is capable."""
    if (given := request.plan.delegation) and not forced_tier(request.overrides):
        known = [settings.models[name] for name in given.models if name in settings.models]
        if models := tuple(model.name for model in known if can_serve(model, request, settings)):
            reason = f"its parent chose these models for a subagent of type {given.type}"
            return Routed(given.tier, models, reason, pinned=True)
    modes = {policy: settings.config.mode(policy) for policy in POLICIES}
    on = {policy for policy, mode in modes.items() if mode == "on"}
    routed, choice = _decide(request, settings, evidence, on)
    proposals = []
    if request.seed is not None and routed.models:
        for policy in (policy for policy, mode in modes.items() if mode == "shadow"):
            proposals += differing(policy, _decide(request, settings, evidence, on | {policy})[0], routed)
        proposals += _trial(request, settings, evidence, choice, routed)
    return replace(routed, forced=forced_tier(request.overrides), proposals=tuple(proposals))


def differing(policy: str, other: Routed, routed: Routed) -> list[Alternative]:
    if other.models[:1] in ((), routed.models[:1]):
        return []
    return [Alternative(policy, other.models[0], other.tier, other.reason)]


def on_rungs(rungs: Sequence[Rung], reason: str, request: RouteRequest, settings: Settings) -> Routed:
    """The route for the first of them. The next rung may stand in for it, and no model that has failed may."""
    first = rungs[0]
    usual = _models_for(TierChoice(first.tier, reason, first.model, asked=True), request, settings).models
    peers = [name for name in usual if name in settings.tiers[first.tier]]
    above = [
        rung.model for rung in rungs if rung.model != first.model and not is_held(rung, request.overrides)
    ]
    others = (name for name in (*peers, *above[:1], *usual) if name not in request.failed)
    models = tuple(dict.fromkeys((first.model, *others)))
    return Routed(first.tier, models, reason, ladder=tuple(rungs), rung=len(request.failed) + 1)


def open_rungs(rungs: Sequence[Rung], request: RouteRequest, settings: Settings) -> list[Rung]:
    models = settings.models
    return [
        rung for rung in rungs if rung.model in models and can_serve(models[rung.model], request, settings)
    ]


def is_held(rung: Rung, overrides: Overrides) -> bool:
    """A surge allows nothing above the budget tier."""
    return overrides.surge and higher(rung.tier, "budget") != "budget"


def _decide(
    request: RouteRequest, settings: Settings, evidence: Evidence, on: Collection[str]
) -> tuple[Routed, TierChoice]:
    choice = choose_tier(request, settings, on)
    routed = _choose(choice, request, settings, evidence, on)
    if "pacing" not in on or choice.pinned or not routed.models:
        return routed, choice
    expected = _expected_nanousd(settings.models[routed.models[0]], settings, evidence)
    if reason := hold_back(expected, evidence.later_nanousd, request.day_used, settings.config):
        paced = choice.lowered(reason, routed.tier)
        cheaper = _choose(paced, request, settings, evidence, on)
        if TIERS.index(cheaper.tier) < TIERS.index(routed.tier):
            return cheaper, paced
    return routed, choice


def _choose(
    choice: TierChoice, request: RouteRequest, settings: Settings, evidence: Evidence, on: Collection[str]
) -> Routed:
    laddered = "ladder" in on and _on_ladder(choice, request, settings, evidence, on)
    if laddered and not is_held(laddered.ladder[0], request.overrides):
        return laddered
    routed = _models_for(choice, request, settings)
    if stay := _staying(choice, routed, request, settings):
        return _models_for(stay, request, settings)
    if "learned_choice" in on and _may_learn(choice, routed, settings):
        options = _options(choice, routed, request, settings)
        usual, config = settings.models[routed.models[0]], settings.config.router.learning
        if found := learned_choice(
            usual, [settings.models[name] for name in options], request.plan.kind, evidence, config
        ):
            model, reason = found
            learned = replace(choice, tier=options[model.name], model=model.name, reason=reason)
            return _models_for(learned, request, settings)
    return routed


def _on_ladder(
    choice: TierChoice, request: RouteRequest, settings: Settings, evidence: Evidence, on: Collection[str]
) -> Routed | None:
    """Starting cheap is safe only where the task may also move up."""
    plan, config = request.plan, settings.config
    if request.overrides.surge:
        # A surge soon ends, so it limits only where the ladder starts.
        calm = replace(request, overrides=replace(request.overrides, surge=False))
        choice = replace(choose_tier(calm, settings, on), most="budget")
    if not plan.has_evidence or plan.delegation or choice.pinned or choice.is_main:
        return None
    if config.mode("escalation") != "on":
        return None
    if rungs := open_rungs(request.rungs, request, settings):
        return on_rungs(rungs, f"it goes on with {rungs[0].name}", request, settings)
    least = higher(choice.least, choice.tier) if choice.is_chosen else choice.least
    if not (priors := possible_rungs(request, least, settings)):
        return None
    climbs = evidence.climbs if "learned_choice" in on else ()
    options = learn(priors, climbs, config.router.learning.latest_outcomes)
    first_at_most = lower(choice.most, least) if choice.is_chosen else choice.most
    retries = climbs if config.mode("exploration") == "on" else ()
    ladder = plan_ladder(options, plan.most_nanousd, first_at_most, retries)
    is_free_to_choose = (least, first_at_most) == ("local", "frontier")
    reason = ladder.reason if is_free_to_choose else f"{choice.reason}; {ladder.reason}"
    return on_rungs(ladder.rungs, reason, request, settings)


def _staying(
    choice: TierChoice, routed: Routed, request: RouteRequest, settings: Settings
) -> TierChoice | None:
    """A conversation keeps its model, unless this turn needs a stronger one or the day a cheaper one."""
    if request.staying is None:
        return None
    tier, name = request.staying
    model = settings.models.get(name)
    highest = routed.tier if choice.pinned else higher(choice.most, routed.tier)
    if model is None or model.is_floor or not can_serve(model, request, settings):
        return None
    if not TIERS.index(routed.tier) <= TIERS.index(tier) <= TIERS.index(highest):
        return None
    return replace(
        choice, tier=tier, model=name, reason=f"the conversation stays on {name}, which has it cached"
    )


def _trial(
    request: RouteRequest, settings: Settings, evidence: Evidence, choice: TierChoice, routed: Routed
) -> list[Alternative]:
    router, plan = settings.config.router, request.plan
    if (
        settings.config.mode("exploration") == "off"
        or not _may_learn(choice, routed, settings)
        or plan.signs.rules
        or request.staying
        or routed.ladder
        or plan.budget_nanousd > to_nanousd(router.exploration.max_task_usd)
        or not is_drawn(request.seed or "", router.exploration.share)
    ):
        return []
    options = _options(choice, routed, request, settings)
    near = [
        settings.models[name]
        for name, tier in options.items()
        if settings.models[name].endpoint and TIERS.index(tier) >= TIERS.index(routed.tier) - 1
    ]
    found = trial_choice(settings.models[routed.models[0]], near, plan.kind, evidence, router.learning)
    return [Alternative("exploration", found[0].name, options[found[0].name], found[1])] if found else []


def _may_learn(choice: TierChoice, routed: Routed, settings: Settings) -> bool:
    return bool(routed.models) and not (
        choice.pinned or choice.model or settings.models[routed.models[0]].is_floor
    )


def _options(
    choice: TierChoice, routed: Routed, request: RouteRequest, settings: Settings
) -> dict[str, Tier]:
    """What outcomes may choose among, each with its lowest tier."""
    least = choice.least if request.plan.text_only else higher(choice.least, "budget")
    span = () if choice.is_rule else TIERS[TIERS.index(least) : TIERS.index(choice.most) + 1]
    return {
        name: tier
        for tier in reversed(TIERS)
        if tier in span or tier == routed.tier
        for name in settings.tiers[tier]
        if not (model := settings.models[name]).is_floor and can_serve(model, request, settings)
    }


def _expected_nanousd(model: Model, settings: Settings, evidence: Evidence) -> int:
    if (record := evidence.of(model.name)).outcomes:
        return record.cost_nanousd // record.outcomes
    return typical_cost(model, datetime.now(UTC)) * settings.config.router.escalation.steps_ahead


def _models_for(choice: TierChoice, request: RouteRequest, settings: Settings) -> Routed:
    """The chosen tier's capable models, or the nearest tier's, and then their fallbacks."""
    wanted, reason = choice.tier, choice.reason
    tiers = settings.tiers | ({wanted: (choice.model, *settings.tiers[wanted])} if choice.model else {})
    capable = {
        tier: [name for name in names if can_serve(settings.models[name], request, settings)]
        for tier, names in tiers.items()
    }
    floor = [name for names in capable.values() for name in names if settings.models[name].is_floor]
    choices = {
        tier: [name for name in names if name not in floor or (choice.asked and tier == wanted)]
        for tier, names in capable.items()
    }
    nearest = [tier for tier in _by_distance(wanted, choice.prefers_up) if choices[tier]]
    if not nearest:
        reason = "no other model is available" if floor else _why_none(request, settings)
        return Routed("local", tuple(floor[:1]), reason)

    tier = nearest[0]
    if tier != wanted:
        reason += f"; no model there can take it, and {tier} is the nearest tier that can"
    elif choice.model and choice.model not in choices[tier]:
        reason += f"; {choice.model} cannot take it"
    if tier == "local":
        others = [name for paid in nearest[1:2] for name in choices[paid]]
    else:
        others = [name for cheaper in TIERS[TIERS.index(tier) - 1 : 0 : -1] for name in choices[cheaper]]
    if request.plan.text_only:
        others += choices["local"] + floor
    models = tuple(dict.fromkeys(choices[tier] + others))
    return Routed(
        tier, models, reason, pinned=choice.pinned or choice.is_main, least=lower(choice.least, tier)
    )


def _by_distance(wanted: Tier, prefers_up: bool) -> list[Tier]:
    """The sort is stable, so of two tiers equally near the cheaper comes first."""
    steps = {tier: TIERS.index(tier) - TIERS.index(wanted) for tier in TIERS}
    return sorted(TIERS, key=lambda tier: (prefers_up and steps[tier] < 0, abs(steps[tier])))


def _why_none(request: RouteRequest, settings: Settings) -> str:
    unseen = replace(request, images=0)
    if request.images and any(
        can_serve(settings.models[name], unseen, settings)
        for names in settings.tiers.values()
        for name in names
    ):
        refused = f"; {', '.join(sorted(request.blind))} refused" * bool(request.blind)
        return f"no model open to this task can see its {count(request.images, 'image')}{refused}; add one that can"
    if stays_local(request.plan, request.tier, request.overrides):
        return (
            "the local tier was chosen, so nothing leaves the machine, and no local model can take this task"
        )
    models = [settings.models[name] for names in settings.tiers.values() for name in names]
    if request.plan.needs_tools and not any(model.tools for model in models):
        return "this task needs tools, and no configured model can call them; add one that can"
    tools = " and call tools" if request.plan.needs_tools else ""
    size = f"about {request.prompt_tokens:,} tokens"
    return f"no configured model can read {size}{tools}; shorten it, or add one that can"
