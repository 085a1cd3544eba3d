"""Turns a guard's count into a verdict: nothing, then a nudge, then a stop."""

from collections.abc import Sequence

from tuppence.core.journal.conversation import Step
from tuppence.core.text import shorten
from tuppence.features.guards.config import GuardsConfig, Ladder
from tuppence.task.progress import CANNOT, is_fruitless, recent
from tuppence.task.verdicts import Halt, Nudge

WAY_OUT = f"If the task cannot be done, that is a fine answer: start your reply with {CANNOT} and say why."
CALL_CHARS = 100


def verdict_for(
    count: int, ladder: Ladder, reason: str, advice: str, steps: Sequence[Step], config: GuardsConfig
) -> Nudge | Halt | None:
    if count >= ladder.stop_at:
        return Halt("stopped", reason)
    return nudge(reason, advice, steps, config) if count >= ladder.nudge_at else None


def nudge(reason: str, advice: str, steps: Sequence[Step], config: GuardsConfig) -> Nudge:
    tried = _tried(steps, config)
    lines = [f"No progress: {reason}. {advice}", *(["Already tried:", *tried] if tried else []), WAY_OUT]
    return Nudge("\n".join(lines), reason)


def _tried(steps: Sequence[Step], config: GuardsConfig) -> list[str]:
    """The latest distinct calls. Results are not quoted, since a nudge speaks with the user's authority."""
    outcomes: dict[str, str] = {}
    for step in reversed(recent(steps, config)):
        for call in reversed(step.message.tool_calls):
            status = step.results[call.id].status
            outcome = "empty" if status == "ok" and is_fruitless(step, call, config) else status
            outcomes.setdefault(shorten(f"{call.name} {call.arguments}", CALL_CHARS), outcome)
        if len(outcomes) >= config.tried_calls:
            break
    return [f"- {call} ({outcome})" for call, outcome in outcomes.items()][: config.tried_calls][::-1]
