"""The operator's switches."""

from tuppence.core.controls import Overrides
from tuppence.core.requests import Tier
from tuppence.core.routes import Planned
from tuppence.policies.situation import Intent, Situation
from tuppence.policies.verdicts import Halt, Refuse


def pause(now: Situation, *_: Intent) -> Halt | None:
    return Halt("deferred", "the operator has paused everything") if now.overrides.paused else None


def disabled_tool(now: Situation, intent: Intent) -> Refuse | None:
    """The tool stays in the request, since taking it out would lose the cache."""
    if intent.name in now.overrides.disabled_tools:
        return Refuse(f"Not run: the operator has disabled {intent.name}. Do without it.")
    return None


def stays_local(plan: Planned, asked: Tier | None, overrides: Overrides) -> bool:
    """A local tier that was only guessed may hand over. One that a person chose may not, whatever else is forced."""
    return plan.stays_local or "local" in (asked, overrides.tier)


def forced_tier(overrides: Overrides) -> Tier | None:
    return overrides.tier or ("budget" if overrides.surge else None)
