"""What the end of a task says of its model. Without evidence it says nothing, until a person rates it."""

from tuppence.core.journal.events import Ended
from tuppence.core.journal.state import TaskState
from tuppence.features.routing.history.values import BEST, WORST, Outcome

MENDED = 4.0
"""For work that evidence refused at first."""
RESCUED = 2.0
"""For a model whose task a stronger one had to finish."""


def outcome(state: TaskState, ended: Ended) -> Outcome | None:
    """None where no one model answers for it: it was cut short, was a subagent, or changed model for another cause."""
    if state.plan.delegation or not state.routes or ended.status not in ("done", "needs_human", "stopped"):
        return None
    escalated = any(route.move == "up" for route in state.routes)
    models = [*dict.fromkeys(step.model for step in state.steps if step.model)] or state.routes[-1].models[:1]
    if len(models) != 1 + escalated:
        return None
    was_refuted = any(each.by_evidence for each in state.evaluations)
    if ended.status != "done":
        return Outcome(models[0], False, escalated, WORST, was_refuted and not _met_broken_tools(state))
    quality = RESCUED if escalated else MENDED if was_refuted else BEST
    return Outcome(models[0], True, escalated, quality, ended.verified)


def _met_broken_tools(state: TaskState) -> bool:
    """Whether the last calls that it made could not work, whichever model had made them."""
    results = next((step.results for step in reversed(state.steps) if step.results), {})
    return any(result.status in ("broken", "refused") for result in results.values())
