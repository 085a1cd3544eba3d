"""A profile. The packaged ones are in configs/profiles.yaml."""

from typing import Annotated

from pydantic import AfterValidator

from tuppence.config.values import Amount, Names, Prose, StepLimit, TierName
from tuppence.core.goals import Goal
from tuppence.core.messages import Json
from tuppence.core.requests import Name, Strict


def _folded(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join(word.lower().split()) for word in words if word.strip()))


Folded = Annotated[Names, AfterValidator(_folded)]


class ProfileConfig(Strict):
    extends: Name | None = None
    """A packaged profile, which supplies the keys that are left out."""
    description: Prose = ""
    """Shown by `tuppence profiles`."""
    tools: Names | None = None
    """Names or glob patterns; null is the [usual ones](config.md#profiles), and `[]` makes tasks text-only."""
    tier: TierName | None = None
    """In place of the kind's. The caller's own wins."""
    kind: Name | None = None
    """In place of the guessed one. The caller's own wins."""
    max_steps: StepLimit | None = None
    """In place of the kind's. The caller's own wins."""
    budget_usd: Amount | None = None
    """In place of the kind's. The caller's own wins."""
    instructions: Prose = ""
    """Added to the system prompt."""
    lessons: Folded = ()
    """The domains whose lessons it gets, beside `general` and its own name."""
    keywords: Folded = ()
    """A request that names no profile and holds two of these gets the instructions and lessons, and no more."""
    split: bool = False
    """Whether a cheaper model that stands in takes the task in parts."""
    goals: tuple[Goal, ...] = ()
    """Its tasks' [goals](evaluator.md#goals). Each has a `text`, and may have a `tool` and a `pattern`."""


def lay_profiles(packaged: Json, written: Json) -> Json:
    """A written profile replaces a packaged one whole, so that it has no tool that its author did not ask for."""
    profiles = dict(packaged)
    for name, profile in written.items():
        base = profile.get("extends") if isinstance(profile, dict) else None
        profiles[name] = packaged[base] | profile if isinstance(base, str) and base in packaged else profile
    return profiles
