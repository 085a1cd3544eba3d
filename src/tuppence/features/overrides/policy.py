"""Applies the operator's pause and disabled tools to a running task."""

from tuppence.task.situation import Intent, Situation
from tuppence.task.verdicts import Halt, Refuse


def pause(now: Situation, *_: Intent) -> Halt | None:
    return Halt("deferred", "the operator has paused everything") if now.overrides.paused else None


def disabled_tool(now: Situation, intent: Intent) -> Refuse | None:
    """The tool stays in the request, since taking it out would lose the cache."""
    if intent.name in now.overrides.disabled_tools:
        return Refuse(f"Not run: the operator has disabled {intent.name}. Do without it.")
    return None
