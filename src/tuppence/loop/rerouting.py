"""A running task's route, and what its end teaches the router."""

import time
from dataclasses import replace
from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.events import Decided, Ended, Routed
from tuppence.core.money import show_nanousd, to_nanousd
from tuppence.core.routes import Alternative
from tuppence.core.state import Step
from tuppence.loop.consulting import polling_of
from tuppence.loop.ordering import opening_of, order_for
from tuppence.loop.run import Run
from tuppence.policies import bounds, escalation, scoring
from tuppence.policies.overriding import forced_tier
from tuppence.policies.pacing import left_today
from tuppence.policies.routing import Needs
from tuppence.policies.tiering import higher
from tuppence.store.accounts import balance
from tuppence.store.changes import Change
from tuppence.store.demand import KeepDemand
from tuppence.store.outcomes import KeepOutcome
from tuppence.store.trials import GrantTrial, spent_on


async def route_for(run: Run) -> Routed:
    """An ordinary step asks no actor."""
    route = run.state.route
    if (
        route is None
        or route.forced != forced_tier(run.overrides)
        or any(name not in run.settings.models for name in route.models)
    ):
        route = await _ask_router(run)
        if any(name not in run.settings.models for name in route.models):
            return route  # The router has a new config which this loop is about to get.
    if route.models and not route.pinned and run.state.steps and (moved := _move(run, route)):
        run.record(route := moved)
    if route.models[:1] == (route.trial_model,) and _trial_needs(run, route.models[0]) > route.trial_nanousd:
        used = f"the next call could take its trial past the {show_nanousd(route.trial_nanousd)} granted"
        run.record(Decided("exploration", used))
        route = await _ask_router(run)
    return route


def move_up(run: Run, why: str) -> bool:
    """Give the next step to a stronger model, unless the tier was chosen, has moved up before, or money is short."""
    state, route = run.state, run.state.route
    if route is None or route.pinned or any(each.move == "up" for each in state.routes):
        return False
    if run.config.mode("escalation") == "off" or route.models[0] not in run.settings.models:
        return False
    if stronger := _stronger(run, route, why):
        run.record(stronger)
    return stronger is not None


def outcome_of(run: Run, ended: Ended) -> list[Change[object]]:
    state = run.state
    if state.plan.delegation:
        return []
    changes: list[Change[object]] = [KeepDemand(state.id, _dearer_by(run), _was_starved(run, ended))]
    # A degraded profile has less money and fewer tools, through no fault of this task's model.
    if (ended.status == "done" or not run.is_restrained) and (outcome := scoring.outcome(state, ended)):
        changes.append(KeepOutcome(state.id, outcome))
    return changes


async def _ask_router(run: Run) -> Routed:
    state, before, last = run.state, run.state.route, run.state.last_turns_route
    needs = replace(
        _needs(run, bounds.estimate_tokens((opening_of(run), *state.history))),
        # The budget band is for new work. A running task that is routed again keeps its tier, and its cache.
        day_used=run.receipt.day_used if before is None or before.tier in ("local", "budget") else 0.0,
        seed=None if state.routes or state.plan.delegation else state.id,
        reached=next((route.tier for route in state.routes if route.move == "up"), "local"),
        staying=(last.tier, last.models[0]) if last and last.models and not state.routes else None,
    )
    offer = await run.services.router.route(needs)
    route = replace(offer, proposals=())
    if needs.seed and state.plan.shadow_match:
        run.record(Decided("profile_match", state.plan.shadow_match, applied=False))
    for proposal in offer.proposals:
        if proposal.policy == "exploration" and run.config.mode("exploration") == "on":
            route = await _try_out(run, proposal, route)
        else:
            _record_shadow(run, proposal.policy, proposal.model, proposal.reason)
    run.record(route)
    return route


def _needs(run: Run, tokens: int) -> Needs:
    state, request = run.state, run.state.request
    needs = Needs(state.plan, request.tier, request.profile, tokens, run.receipt.day_used)
    return replace(needs, overrides=run.overrides, allowed=state.allowed_models)


def _record_shadow(run: Run, policy: str, model: str, reason: str) -> None:
    run.record(Decided(policy, f"would have chosen {model}: {reason}", applied=False, model=model))


async def _try_out(run: Run, trial: Alternative, usual: Routed) -> Routed:
    if trial.model not in run.settings.models:
        return usual
    daily = to_nanousd(run.config.router.exploration.daily_usd)
    least = max(1, _trial_needs(run, trial.model))
    ask = GrantTrial(run.state.id, trial.model, least, run.state.most_nanousd, daily)
    (granted,) = await run.services.desk.change(ask)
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


def _trial_needs(run: Run, name: str) -> int:
    """What the trial will have cost after its next call, at worst."""
    hold = order_for(run, run.settings.models[name])[0].hold("", datetime.now(UTC))
    spent = spent_on(run.services.db, run.state.id, name) + _unsettled(run)
    return spent + hold.worst_nanousd(hold.max_output_tokens)


def _move(run: Run, route: Routed) -> Routed | None:
    """Each direction once a task, and never down after up."""
    state, config = run.state, run.config
    moves = {each.move for each in state.routes}
    if "up" in moves:
        return None
    why = _may_weigh(run, "escalation") and escalation.why_escalate(state, config, polling_of(run))
    if why and (stronger := _stronger(run, route, why)):
        return stronger
    if "down" not in moves and route.tier in ("standard", "frontier") and _may_weigh(run, "downgrade"):
        needs = _needs(run, escalation.context_tokens(state))
        if cheaper := escalation.downgrade(route, state, needs, _left(run), run.settings, time.time()):
            return _in_mode(run, "downgrade", cheaper)
    return None


def _stronger(run: Run, route: Routed, why: str) -> Routed | None:
    state = run.state
    needs = _needs(run, escalation.context_tokens(state))
    verdict = escalation.escalate(why, route, state, needs, _left(run), run.settings, time.time())
    if isinstance(verdict, Routed):
        return _in_mode(run, "escalation", verdict)
    run.weighed.add("escalation")
    if run.config.mode("escalation") == "on":
        run.record(Decided("escalation", verdict))
    return None


def _may_weigh(run: Run, policy: str) -> bool:
    return policy not in run.weighed and run.config.mode(policy) != "off"


def _in_mode(run: Run, policy: str, route: Routed) -> Routed | None:
    if run.config.mode(policy) == "on":
        return route
    run.weighed.add(policy)
    _record_shadow(run, policy, route.models[0], route.reason)
    return None


def _left(run: Run) -> int:
    own = run.state.most_nanousd - balance(run.services.db, f"task:{run.state.id}").spent
    return max(0, min(own, left_today(run.receipt.day_used, run.config)) - _unsettled(run))


def _unsettled(run: Run) -> int:
    """The last step's cost, while it waits to go to the ledger with the next hold."""
    steps, is_held = run.state.steps, balance(run.services.db, f"task:{run.state.id}").held
    model = run.settings.models.get(steps[-1].model or "") if steps and is_held else None
    return _priced(steps[-1], model) if model else 0


def _priced(step: Step, model: Model) -> int:
    return model.price.rates(step.usage.prompt, datetime.now(UTC)).cost_nanousd(step.usage)


def _dearer_by(run: Run) -> int:
    """How much pacing could have saved on the task. The demand that it plans for is what remains."""
    state, models = run.state, run.settings.models
    if not state.routes or state.request.tier:
        return 0
    cheapest = [models[name] for name in run.settings.tiers[higher(state.routes[0].least, "budget")][:1]]
    return sum(
        max(0, _priced(step, models[step.model]) - _priced(step, model))
        for model in cheapest
        for step in state.steps
        if step.model and step.model in models
    )


def _was_starved(run: Run, ended: Ended) -> bool:
    """The day's money ran out, and not the task's own."""
    own = run.state.most_nanousd - balance(run.services.db, f"task:{run.state.id}").spent
    return ended.status == "out_of_budget" and left_today(run.receipt.day_used, run.config) < own
