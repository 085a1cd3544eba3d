"""Pauses a degraded profile, or refuses its writes. An error that a tool reports does not count as broken."""

from tuppence.task.situation import Intent, Situation
from tuppence.task.verdicts import Halt, Refuse


def pause(now: Situation) -> Halt | None:
    if now.level.name != "paused":
        return None
    return Halt("deferred", f"its profile is paused, because {now.level.reason}", now.level.until)


def no_effects(now: Situation, intent: Intent) -> Refuse | None:
    """A person's approval of this very call outranks the level."""
    if now.level.name in ("supervised", "paused") and intent.tool.effect != "read":
        answer = now.state.answers.get(intent.key)
        if not (answer and answer.approved):
            return Refuse(f"Not run: only read tools may be used for now, because {now.level.reason}.")
    return None
