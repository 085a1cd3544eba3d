"""The tier that the operator's overrides, or a person's choice, hold a task to."""

from tuppence.core.controls import Overrides
from tuppence.core.journal.routing import Planned
from tuppence.core.requests import Tier


def stays_local(plan: Planned, asked: Tier | None, overrides: Overrides) -> bool:
    """A local tier that was only guessed may hand over. One that a person chose may not, whatever else is forced."""
    return plan.stays_local or "local" in (asked, overrides.tier)


def forced_tier(overrides: Overrides) -> Tier | None:
    return overrides.tier or ("budget" if overrides.surge else None)
