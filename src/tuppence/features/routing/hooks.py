"""Keeps a running task's route up to date, and records its outcome for the router to learn from."""

import time
from dataclasses import replace
from datetime import UTC, datetime
from typing import Protocol

from tuppence.config.modes import applies
from tuppence.config.settings import Model
from tuppence.core.journal.conversation import Step
from tuppence.core.journal.events import Decided, Ended, Routed
from tuppence.core.journal.routing import Alternative
from tuppence.core.money import show_nanousd, to_nanousd
from tuppence.features.routing import escalation
from tuppence.features.routing.history.demand import KeepDemand
from tuppence.features.routing.history.outcomes import KeepOutcome
from tuppence.features.routing.history.trials import GrantTrial, spent_on
from tuppence.features.routing.ladder.limits import room_for_ladder
from tuppence.features.routing.outcome import outcome
from tuppence.features.routing.pacing import left_today
from tuppence.features.routing.request import RouteRequest, RouterPort
from tuppence.features.routing.tiers import higher
from tuppence.gateway import bounds
from tuppence.store.accounts import balance
from tuppence.store.changes import Change
from tuppence.task.context import Context, WithLedger, WithPrompt, WithTools
from tuppence.task.overrides import forced_tier
from tuppence.task.prompt.images import sees_attachments


class RoutingContext(WithTools, WithPrompt, WithLedger, Protocol):
    router: RouterPort


async def route_for(task: RoutingContext) -> Routed:
    """An ordinary step asks no actor."""
    route = task.state.route
    if (
        route is None
        or route.forced != forced_tier(task.overrides)
        or any(name not in task.settings.models for name in route.models)
        or not all(sees_attachments(task.state, task.settings.models[name]) for name in route.models)
    ):
        route = await _ask_router(task)
        if any(name not in task.settings.models for name in route.models):
            return route  # The router has a new config which this loop is about to get.
    may_move = route.models and task.state.steps and not (route.pinned or route.ladder)
    if may_move and (moved := _move(task, route)):
        task.record(route := moved)
    if route.models[:1] == (route.trial_model,) and _trial_cost(task, route.models[0]) > route.trial_nanousd:
        used = f"the next call could take its trial past the {show_nanousd(route.trial_nanousd)} granted"
        task.record(Decided("exploration", used))
        route = await _ask_router(task)
    return route


def move_up_once(task: WithLedger, why: str) -> bool:
    """For a task on no ladder: a stronger model, unless the tier was chosen, has moved up before, or money is short."""
    state, route = task.state, task.state.route
    if route is None or route.pinned or any(each.move == "up" for each in state.routes):
        return False
    if task.config.mode("escalation") == "off" or route.models[0] not in task.settings.models:
        return False
    if stronger := _stronger(task, route, why):
        task.record(stronger)
    return stronger is not None


def outcome_of(task: WithLedger, ended: Ended) -> list[Change[object]]:
    state = task.state
    if state.plan.delegation:
        return []
    demand = KeepDemand(state.id, _avoidable_nanousd(task), _was_starved(task, ended))
    # A degraded profile has less money and fewer tools, through no fault of this task's model.
    if (ended.status == "done" or not task.is_degraded) and (result := outcome(state, ended)):
        return [demand, KeepOutcome(state.id, result)]
    return [demand]


async def _ask_router(task: RoutingContext) -> Routed:
    state, before, last = task.state, task.state.route, task.state.last_turns_route
    request = replace(
        route_request(task, bounds.estimate_tokens((task.opening(), *state.history))),
        # The budget band is for new work. A running task that is routed again keeps its tier, and its cache.
        day_used=task.day_used if before is None or before.tier in ("local", "budget") else 0.0,
        seed=None if state.routes or state.plan.delegation else state.id,
        reached=next((route.tier for route in state.routes if route.move == "up"), "local"),
        staying=(last.tier, last.models[0]) if last and last.models and not state.routes else None,
    )
    offer = await task.router.route(request)
    route = replace(offer, proposals=())
    if request.seed and state.plan.shadow_match:
        task.record(Decided("profile_match", state.plan.shadow_match, applied=False))
    for proposal in offer.proposals:
        if proposal.policy == "exploration" and task.config.mode("exploration") == "on":
            route = await _start_trial(task, proposal, route)
        else:
            reason = f"would have chosen {proposal.model}: {proposal.reason}"
            task.record(Decided(proposal.policy, reason, applied=False, model=proposal.model))
    if not state.routes and (raised := room_for_ladder(state.plan, route)) and not state.resumes:
        task.record(raised)
    task.record(route)
    return route


def route_request(task: WithLedger, tokens: int) -> RouteRequest:
    state = task.state
    images = len(state.request.images)
    return RouteRequest(
        *(state.plan, state.request.tier, state.request.profile, tokens, task.day_used),
        overrides=task.overrides,
        allowed=state.allowed_models,
        images=images,
        blind=frozenset(name for name, most in state.image_limits.items() if most < images),
        rungs=state.climb.rungs,
        failed=tuple(each.model for each in state.climb.failed),
    )


async def _start_trial(task: RoutingContext, trial: Alternative, usual: Routed) -> Routed:
    if trial.model not in task.settings.models:
        return usual
    daily = to_nanousd(task.config.router.exploration.daily_usd)
    least = max(1, _trial_cost(task, trial.model))
    ask = GrantTrial(task.state.id, trial.model, least, task.state.most_nanousd, daily)
    (granted,) = await task.change(ask)
    if not granted:
        return usual
    models = tuple(dict.fromkeys((trial.model, *usual.models)))
    return replace(
        usual,
        tier=trial.tier,
        models=models,
        reason=trial.reason,
        trial_model=trial.model,
        trial_nanousd=granted,
    )


def _trial_cost(task: WithPrompt, name: str) -> int:
    """What the trial will have cost after its next call, at worst."""
    hold = task.next_request(task.settings.models[name])[0].hold("", datetime.now(UTC))
    spent = spent_on(task.db, task.state.id, name) + _unsettled(task)
    return spent + hold.worst_nanousd(hold.max_output_tokens)


def _move(task: RoutingContext, route: Routed) -> Routed | None:
    """Each direction once a task, and never down after up."""
    state, config = task.state, task.config
    moves = {each.move for each in state.routes}
    if "up" in moves:
        return None
    why = _may_weigh(task, "escalation") and escalation.why_escalate(state, config, task.polling)
    if why and (stronger := _stronger(task, route, why)):
        return stronger
    if "down" not in moves and route.tier in ("standard", "frontier") and _may_weigh(task, "downgrade"):
        request = route_request(task, escalation.context_tokens(state))
        if cheaper := escalation.downgrade(route, state, request, left_for(task), task.settings, time.time()):
            return _in_mode(task, "downgrade", cheaper)
    return None


def _stronger(task: WithLedger, route: Routed, why: str) -> Routed | None:
    state = task.state
    request = route_request(task, escalation.context_tokens(state))
    verdict = escalation.escalate(why, route, state, request, left_for(task), task.settings, time.time())
    if isinstance(verdict, Routed):
        return _in_mode(task, "escalation", verdict)
    _weighed(task).add("escalation")
    if task.config.mode("escalation") == "on":
        task.record(Decided("escalation", verdict))
    return None


def _may_weigh(task: Context, policy: str) -> bool:
    return policy not in _weighed(task) and task.config.mode(policy) != "off"


def _in_mode(task: Context, policy: str, route: Routed) -> Routed | None:
    model = route.models[0]
    if applies(task, policy, f"would have chosen {model}: {route.reason}", has_own_event=True, model=model):
        return route
    _weighed(task).add(policy)
    return None


def _weighed(task: Context) -> set[str]:
    """Policies whose verdict on changing the model is in the journal, and need not be said again."""
    return task.memo("weighed", set)


def spent_by(task: Context) -> int:
    return balance(task.db, f"task:{task.state.id}").spent + _unsettled(task)


def left_for(task: WithLedger) -> int:
    own = task.state.most_nanousd - balance(task.db, f"task:{task.state.id}").spent
    return max(0, min(own, left_today(task.day_used, task.config)) - _unsettled(task))


def _unsettled(task: Context) -> int:
    """The last step's cost, while it waits to go to the ledger with the next hold."""
    steps, is_held = task.state.steps, balance(task.db, f"task:{task.state.id}").held
    model = task.settings.models.get(steps[-1].model or "") if steps and is_held else None
    return _priced(steps[-1], model) if model else 0


def _priced(step: Step, model: Model) -> int:
    return model.price.rates(step.usage.prompt, datetime.now(UTC)).cost_nanousd(step.usage)


def _avoidable_nanousd(task: Context) -> int:
    """How much pacing could have saved on the task. The demand that it plans for is what remains."""
    state, models = task.state, task.settings.models
    if not state.routes or state.request.tier:
        return 0
    cheapest = [models[name] for name in task.settings.tiers[higher(state.routes[0].least, "budget")][:1]]
    return sum(
        max(0, _priced(step, models[step.model]) - _priced(step, model))
        for model in cheapest
        for step in state.steps
        if step.model and step.model in models
    )


def _was_starved(task: WithLedger, ended: Ended) -> bool:
    """The day's money ran out, and not the task's own."""
    own = task.state.most_nanousd - balance(task.db, f"task:{task.state.id}").spent
    return ended.status == "out_of_budget" and left_today(task.day_used, task.config) < own
