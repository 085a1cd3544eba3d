"""Turns the end of a task into an outcome for its model. One without evidence counts only once it is rated."""

from tuppence.core.journal.events import Ended
from tuppence.core.journal.state import TaskState
from tuppence.features.routing.history.values import BEST, WORST, Outcome

REPAIRED = 4.0
"""The quality of work that failed a check at first."""
ESCALATED = 2.0
"""The quality of work that a stronger model had to finish."""


def outcome(state: TaskState, ended: Ended) -> Outcome | None:
    """None for a task that was cut short, was a subagent, or changed model other than by escalation."""
    if state.plan.delegation or not state.routes or ended.status not in ("done", "needs_human", "stopped"):
        return None
    escalated = any(route.move == "up" for route in state.routes)
    models = [*dict.fromkeys(step.model for step in state.steps if step.model)] or state.routes[-1].models[:1]
    was_refuted = any(each.by_evidence for each in state.evaluations)
    if first := next(iter(state.climb.failed), None):
        if first.model is None:
            return None
        models, was_refuted = [first.model], was_refuted or first.refuted
    elif len(models) != 1 + escalated:
        return None
    if ended.status != "done":
        return Outcome(models[0], False, escalated, WORST, was_refuted and not _met_broken_tools(state))
    quality = ESCALATED if escalated else REPAIRED if was_refuted else BEST
    return Outcome(models[0], True, escalated, quality, ended.verified)


def _met_broken_tools(state: TaskState) -> bool:
    """Whether the last calls that it made could not work, whichever model had made them."""
    results = next((step.results for step in reversed(state.steps) if step.results), {})
    return any(result.status in ("broken", "refused") for result in results.values())
