"""The tier that the operator's overrides, or a person's choice, force on a task."""

from tuppence.core.controls import Overrides
from tuppence.core.journal.routing import Planned
from tuppence.core.requests import Tier


def stays_local(plan: Planned, asked: Tier | None, overrides: Overrides) -> bool:
    """True if a person chose the local tier, whatever else is forced. A guessed local tier may fall back."""
    return plan.stays_local or "local" in (asked, overrides.tier)


def forced_tier(overrides: Overrides) -> Tier | None:
    return overrides.tier or ("budget" if overrides.surge else None)
