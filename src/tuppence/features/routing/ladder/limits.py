"""How a task's money and steps are shared out, so that its last rung has enough."""

from tuppence.core.journal.events import Planned, Raised, Routed
from tuppence.core.journal.state import TaskState
from tuppence.core.money import show_nanousd
from tuppence.core.text import count
from tuppence.features.routing.ladder.plan import KNOWN_OUTCOMES

WANDERING_STEPS = 100
"""A rung that takes more is taken to be lost, however little it costs."""
FREE_STEPS = 25
"""The same for a free one, which is slower and weaker."""
LEAST_STEPS = 3
"""To look, to mend and to answer."""
USUAL_FACTOR = 2
"""A rung that has cost less than this many times what it usually does is at work, and is left to finish."""


def room_for_ladder(plan: Planned, route: Routed) -> Raised | None:
    """A budget that nobody set is all kept for the last rung, and the others get half as much again."""
    if plan.own_budget or not any(rung.cost_nanousd for rung in route.ladder[:-1]):
        return None
    return Raised(plan.budget_nanousd * 3 // 2, plan.ceiling_nanousd and plan.ceiling_nanousd * 3 // 2)


def steps_anew(state: TaskState) -> Raised | None:
    """For the next rung, if nobody set the limit."""
    if _has_own_steps(state) or not state.steps_stated:
        return None
    return Raised(state.budget_nanousd, max_steps=state.steps_taken + state.plan.max_steps)


def early_nanousd(state: TaskState) -> int:
    """What the rungs before the last may spend between them."""
    is_default = not state.plan.own_budget and state.most_nanousd <= state.plan.most_nanousd * 3 // 2
    return min(state.plan.most_nanousd if is_default else state.most_nanousd, state.most_nanousd) // 2


def has_used_its_steps(state: TaskState) -> bool:
    """Of a limit that a person set, the last rung gets half to start clean, or a third to go on with the work."""
    half = (state.max_steps + 1) // 2
    kept = half if state.evaluations else min(half, max(LEAST_STEPS, state.max_steps // 3))
    return _has_own_steps(state) and state.steps_left <= kept


def why_wandering(state: TaskState, spent_nanousd: int) -> str | None:
    rung, steps = state.climb.rungs[0], state.steps_taken - state.climb.from_step
    if steps >= (WANDERING_STEPS if rung.cost_nanousd else FREE_STEPS):
        return f"it has not finished in {count(steps, 'step')}"
    usual = USUAL_FACTOR * rung.cost_nanousd if rung.outcomes >= KNOWN_OUTCOMES else 0
    if rung.cost_nanousd and spent_nanousd >= max(early_nanousd(state), usual):
        return (
            f"it has not finished for {show_nanousd(spent_nanousd)}, and the rest is kept for the last rung"
        )
    return None


def _has_own_steps(state: TaskState) -> bool:
    """Set in the request or the config, or on resuming."""
    is_changed = state.max_steps != state.climb.from_step + state.plan.max_steps
    return state.plan.own_steps or (state.steps_stated and is_changed)
