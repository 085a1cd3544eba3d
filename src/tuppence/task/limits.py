"""A task's limits: the step limit, growing a guessed budget, and the halts for no money or no model."""

import time

from tuppence.config.schema import Config
from tuppence.core.holds import Refused
from tuppence.core.journal.state import TaskState
from tuppence.core.money import show_nanousd, to_nanousd
from tuppence.core.text import count
from tuppence.features.guards.config import GuardsConfig
from tuppence.gateway.config import DeferralConfig
from tuppence.task.progress import appraise
from tuppence.task.situation import Situation
from tuppence.task.verdicts import Halt

BACKSTOP_STEPS = 500
"""The step limit where nobody has set one. It is for free models, which no budget stops."""
TASKS_A_DAY = 4
"""A guessed budget grows to at most the day's cap divided by this, so that one task leaves most of the day's."""
STALLED_STEPS = 4
"""After so many steps that show nothing new, a guessed budget does not grow."""
WAVES_RECHECK_S = 60

_WHOSE = {
    "day": "the day's",
    "month": "the month's",
    "key": "its key's",
    "batch": "its batch's",
    "schedule": "its schedule's",
    "hook": "its hook's",
    "parent": "its parent's",
    "task": "its",
}


def step_limit(now: Situation) -> Halt | None:
    if now.state.steps_left <= 0:
        return Halt("stopped", f"reached its limit of {count(now.state.max_steps, 'step')}")
    return None


def grown_budget(state: TaskState, wanted_nanousd: int, config: GuardsConfig) -> int | None:
    """A guessed budget's next size, if the task needs `wanted_nanousd` in all and is making progress."""
    budget, ceiling = state.budget_nanousd, state.most_nanousd
    if budget >= min(wanted_nanousd, ceiling):
        return None
    last = appraise([step for step in state.watched if not step.pending], config)[-STALLED_STEPS:]
    if len(last) == STALLED_STEPS and not any(seen.learns for seen in last):
        return None
    return min(ceiling, max(2 * budget, wanted_nanousd))


def first_call_budget(state: TaskState, config: Config, worst_nanousd: int) -> int | None:
    """A quarter of a very small daily cap may not pay for one reply, so allow one, within the kind's budget."""
    if state.steps or state.ceiling_nanousd is None or (kind := config.kinds.get(state.plan.kind)) is None:
        return None
    wanted = min(worst_nanousd, to_nanousd(kind.budget_usd))
    return wanted if wanted > state.most_nanousd else None


def out_of_budget(refusal: Refused, may_wait: bool) -> Halt:
    """With `may_wait`, a limit that resets by itself only defers the task."""
    if refusal.limit == "calls":
        reason = "the day's limit on paid calls, budget.daily_calls, is reached"
    else:
        needed, room, cap = map(
            show_nanousd, (refusal.needed_nanousd, refusal.room_nanousd, refusal.cap_nanousd)
        )
        budget = f"{_WHOSE[refusal.limit]} budget of {cap}"
        if refusal.period not in (None, refusal.limit):
            budget += f" a {refusal.period}"
        reason = f"the next call could cost {needed}, and {room} can still be spent of {budget}"
    if refusal.for_waves:
        reason += " until a provider's batch has ended"
        return Halt("deferred", reason, time.time() + WAVES_RECHECK_S)
    # A call that the whole of a fresh budget could not pay for would wait for ever.
    can_fit = refusal.limit == "calls" or refusal.needed_nanousd <= refusal.cap_nanousd
    if may_wait and can_fit and refusal.resets_at is not None:
        return Halt("deferred", reason, refusal.resets_at)
    return Halt("out_of_budget", reason)


def is_own_limit(reason: str) -> bool:
    """Whether a task that is out of budget met its own limit, and not one that others share."""
    return f" of {_WHOSE['task']} budget of " in reason


def defer(
    reason: str,
    outage: tuple[int, float] | None,
    soonest_s: float,
    now: float,
    config: DeferralConfig,
    jitter: float,
) -> Halt:
    """Put off a task that no model can serve, at least until one might, and fail it at its deadline."""
    deferrals, deadline = outage or (0, now + config.deadline_s)
    if now >= deadline:
        return Halt("failed", f"no model answered before its deadline; at the last try, {reason}")
    wait_s = min(config.max_s, config.first_s * 2.0 ** min(deferrals, 32)) * (1 + jitter) / 2
    return Halt("deferred", reason, min(deadline, now + max(wait_s, soonest_s)), deadline)
