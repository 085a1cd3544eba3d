"""The rungs that a task could use, and what tiers and prices suggest of each before any outcome."""

from collections.abc import Iterator
from datetime import UTC, datetime
from math import log

from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Usage
from tuppence.core.journal.events import Planned
from tuppence.core.requests import TIERS, Effort, Tier
from tuppence.features.routing.ladder.estimates import MORE_EFFORT, Estimate
from tuppence.features.routing.request import RouteRequest, can_serve
from tuppence.gateway.bounds import typical_cost
from tuppence.local.embedded.config import EMBEDDED
from tuppence.task.effort import takes_effort

STRENGTHS: dict[Tier, float] = {"local": -0.7, "budget": 1.1, "standard": 2.5, "frontier": 3.6}
"""They stand for passing 40%, 65%, 80% and 88% of tasks."""
PRICE_WEIGHT = 0.3
"""Within a tier, a model gains this much strength for each unit of the logarithm of its price."""
EFFORT_COSTS: dict[Effort | None, float] = {None: 1, "none": 1, "low": 1, "medium": 1.4, "high": 2}


def possible_rungs(request: RouteRequest, least: Tier, settings: Settings) -> list[Estimate]:
    """In the order of the tiers."""
    plan, now = request.plan, datetime.now(UTC)
    rungs, seen = [], set()
    for tier in TIERS[TIERS.index(least) :]:
        models = [*_usable(tier, request, settings)]
        cheapest = min(filter(None, (typical_cost(model, now) for model in models)), default=1)
        for model in models:
            # The same model at another host is a stand-in, and no second opinion.
            if (identity := model.id.rpartition("/")[2].replace(".", "-").lower()) in seen:
                continue
            seen.add(identity)
            step = typical_cost(model, now)
            strength = STRENGTHS[tier] + PRICE_WEIGHT * log(max(1, step / cheapest))
            cost = guessed_nanousd(model, request.prompt_tokens, plan, settings, now)
            effort = plan.effort if takes_effort(model, not plan.text_only, settings) else None
            rungs.append(first := Estimate(model.name, effort, tier, strength, cost * EFFORT_COSTS[effort]))
            if effort not in (None, "high") and not request.plan.effort_stated:
                more = strength + MORE_EFFORT
                rungs.append(Estimate(model.name, "high", tier, more, cost * EFFORT_COSTS["high"], first.key))
    return rungs


def guessed_nanousd(
    model: Model, prompt_tokens: int, plan: Planned, settings: Settings, utc: datetime
) -> int:
    """A task's cost where none like it has run. Its request is read in full once, and then from the cache."""
    config = settings.config.quotes
    steps = min(config.tool_steps if plan.needs_tools else 1, plan.max_steps)
    tokens, step = prompt_tokens + config.overhead_tokens, config.step_tokens
    usage = Usage(input=tokens + step * (steps - 1), cache_read=tokens * (steps - 1), output=step * steps)
    return model.price.rates(tokens, utc).cost_nanousd(usage)


def _usable(tier: Tier, request: RouteRequest, settings: Settings) -> Iterator[Model]:
    """The embedded model has to be loaded first, so it is a rung only where the operator put it first."""
    is_text = request.plan.text_only
    for model in (settings.models[name] for name in settings.tiers[tier]):
        if model.is_floor:
            may_try = is_text and settings.config.tiers.get("local", ())[:1] == (EMBEDDED,)
        else:
            may_try = is_text or model.tools or tier != "local"
        if may_try and can_serve(model, request, settings):
            yield model
