"""Moves a running task to a stronger or a cheaper model, by a cost estimate that counts the lost cache."""

from dataclasses import replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase

from tuppence.config.schema import Config
from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Usage
from tuppence.core.journal.conversation import Step
from tuppence.core.journal.events import Routed
from tuppence.core.journal.state import TaskState
from tuppence.core.money import show_nanousd
from tuppence.core.requests import TIERS, Tier
from tuppence.core.text import count, shorten
from tuppence.features.routing.request import RouteRequest, can_serve
from tuppence.features.routing.tiers import higher
from tuppence.gateway.bounds import estimate_tokens
from tuppence.task.polled_calls import Polling
from tuppence.task.progress import appraise, canonical, is_fruitless, plainly_progresses
from tuppence.task.roles import rank_of

REASON_CHARS = 160


def why_escalate(state: TaskState, config: Config, polling: Polling) -> str | None:
    verdict = state.evaluations[-1] if state.evaluations else None
    # After a failed check the model first tries to fix its own work.
    if verdict and not verdict.passed and verdict.by not in ("checks", "verify"):
        return f"the evaluator refused its answer ({shorten(verdict.reason, REASON_CHARS)})"
    return why_stalled(state, config, polling)


def why_stalled(state: TaskState, config: Config, polling: Polling) -> str | None:
    rules = config.router.escalation
    last = state.watched[-rules.stalled_steps - 1 :]
    results = [result for step in last for result in step.results.values()]
    # No model can hurry a job that is being polled, or fix a tool.
    if len(last) <= rules.stalled_steps or polling.among(last) or any(r.status == "broken" for r in results):
        return None
    may_move = set(state.plan.signs.rules) & set(rules.rules) or any(
        fnmatchcase(result.tool, pattern) for result in results for pattern in rules.tools
    )
    if may_move and (_same_failure(last, config) or _no_progress(state.watched, len(last), config)):
        return f"{len(last)} steps brought no progress"
    return None


def escalate(
    why: str,
    route: Routed,
    state: TaskState,
    request: RouteRequest,
    left_nanousd: int,
    settings: Settings,
    now: float,
) -> Routed | str:
    """The route on the next tier up, or why the task stays where it is."""
    current = settings.models[route.models[0]]
    above = TIERS[rank_of(current.name, settings) + 1 :]
    if not (found := _nearest(above, current, request, settings)):
        return f"{why}, but no tier above {current.name} can take it"
    tier, names = found
    stay, move = (
        cost_ahead(model, state, settings.config, now) for model in (current, settings.models[names[0]])
    )
    comparison = _cost_comparison(state, settings.config, names[0], move, current.name, stay)
    if move > left_nanousd:
        return f"{why}, but only {show_nanousd(left_nanousd)} is left, and {comparison}"
    return _moved(route, tier, (*names, *route.models), f"escalated, because {why}; {comparison}", up=True)


def downgrade(
    route: Routed, state: TaskState, request: RouteRequest, left_nanousd: int, settings: Settings, now: float
) -> Routed | None:
    """Only when the money would not last, and a cheaper model with a cold cache makes it last."""
    current, config = settings.models[route.models[0]], settings.config
    if (stay := cost_ahead(current, state, config, now)) <= left_nanousd:
        return None
    least = TIERS.index(higher(route.least, "budget"))
    for tier in reversed(TIERS[least : rank_of(current.name, settings)]):
        if found := _nearest((tier,), current, request, settings):
            names = found[1]
            if (move := cost_ahead(settings.models[names[0]], state, config, now)) <= left_nanousd:
                comparison = _cost_comparison(state, config, names[0], move, current.name, stay)
                reason = f"downgraded, because {show_nanousd(left_nanousd)} is left and {comparison}"
                below = (name for name in route.models if rank_of(name, settings) < TIERS.index(tier))
                return _moved(route, tier, (*names, *below), reason, up=False)
    return None


def cost_ahead(model: Model, state: TaskState, config: Config, now: float) -> int:
    """The next few steps, if they are like the last. Any model but the last one must first read everything."""
    last, traits = state.steps[-1], model.traits
    size = context_tokens(state)
    growth = size - last.usage.prompt
    is_warm = last.model == model.name and now - last.at <= traits.cache_ttl_s
    sent, total = last.usage.prompt if is_warm else 0, 0
    for _ in range(_steps_ahead(state, config)):
        read = sent if sent >= traits.cache_min_tokens else 0
        usage = Usage(cache_write=size - read, cache_read=read, output=last.usage.output)
        total += model.price.rates(size, datetime.fromtimestamp(now, UTC)).cost_nanousd(usage)
        sent, size = size, size + growth
    return total


def context_tokens(state: TaskState) -> int:
    usage = state.steps[-1].usage
    added = estimate_tokens(state.history[state.anchor.index + 1 :]) if state.anchor else 0
    return usage.prompt + usage.output + added


def _steps_ahead(state: TaskState, config: Config) -> int:
    return min(config.router.escalation.steps_ahead, state.steps_left)


def _cost_comparison(state: TaskState, config: Config, other: str, move: int, current: str, stay: int) -> str:
    return (
        f"{count(_steps_ahead(state, config), 'more step')} should cost {show_nanousd(move)} on {other},"
        f" counting the lost cache, against {show_nanousd(stay)} on {current}"
    )


def _nearest(
    tiers: tuple[Tier, ...], current: Model, request: RouteRequest, settings: Settings
) -> tuple[Tier, list[str]] | None:
    for tier in tiers:
        models = (settings.models[name] for name in settings.tiers[tier] if name != current.name)
        if names := [m.name for m in models if not m.is_floor and can_serve(m, request, settings)]:
            return tier, names
    return None


def _moved(route: Routed, tier: Tier, models: tuple[str, ...], reason: str, up: bool) -> Routed:
    return replace(
        route, tier=tier, models=tuple(dict.fromkeys(models)), reason=reason, move="up" if up else "down"
    )


def _no_progress(steps: list[Step], span: int, config: Config) -> bool:
    return not plainly_progresses(steps, config.guards) and not any(
        appraisal.learns for appraisal in appraise(steps, config.guards)[-span:]
    )


def _same_failure(steps: list[Step], config: Config) -> bool:
    """Edits that succeed are no progress while the test that follows them fails as it did before."""
    calls = [(step, call) for step in steps for call in step.message.tool_calls]
    failures = [
        (canonical(call.arguments), step.results[call.id].content)
        for step, call in calls
        if step.results[call.id].status == "error"
    ]
    learns = any(
        call.id not in step.started and not is_fruitless(step, call, config.guards) for step, call in calls
    )
    just_failed = any(result.status == "error" for result in steps[-1].results.values())
    return just_failed and not learns and failures.count(failures[-1]) > 1
