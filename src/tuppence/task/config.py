"""The settings of a profile. The packaged profiles are in configs/profiles.yaml."""

from typing import Annotated

from pydantic import AfterValidator

from tuppence.config.values import Amount, Names, Prose, StepLimit, TierName
from tuppence.core.goals import Goal
from tuppence.core.messages import Json
from tuppence.core.requests import Effort, Name, Strict


def _folded(words: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(" ".join(word.lower().split()) for word in words if word.strip()))


Folded = Annotated[Names, AfterValidator(_folded)]


class ProfileConfig(Strict):
    extends: Name | None = None
    """The packaged profile that supplies the keys which this one leaves out."""
    description: Prose = ""
    """What the profile is for, as `tuppence profiles` shows it."""
    tools: Names | None = None
    """Its tools, as names or globs; null is the [usual ones](config.md#profiles), and `[]` makes tasks text-only."""
    tier: TierName | None = None
    """The tier of its tasks, in place of their kind's. A tier in the request overrides it."""
    effort: Effort | None = None
    """How hard its tasks' models think, in place of their kind's effort. An effort in the request overrides it."""
    kind: Name | None = None
    """The kind of its tasks, in place of the guessed one. A kind in the request overrides it."""
    max_steps: StepLimit | None = None
    """The step limit of its tasks, in place of their kind's. A step limit in the request overrides it."""
    budget_usd: Amount | None = None
    """The budget of its tasks, in place of their kind's. A budget in the request overrides it."""
    instructions: Prose = ""
    """Text that is added to its tasks' system prompt."""
    lessons: Folded = ()
    """The domains whose lessons it gets, beside `general` and its own name."""
    keywords: Folded = ()
    """A request with no profile that holds two of these words gets this one's instructions and lessons only."""
    split: bool = False
    """Whether a task is split into parts when it falls back to a cheaper model."""
    goals: tuple[Goal, ...] = ()
    """Its tasks' [goals](checks.md#goals). Each has a `text`, and may have a `tool` and a `pattern`."""


def lay_profiles(packaged: Json, written: Json) -> Json:
    """A written profile replaces a packaged one whole, so that it has no tool that its author did not ask for."""
    profiles = dict(packaged)
    for name, profile in written.items():
        base = profile.get("extends") if isinstance(profile, dict) else None
        profiles[name] = packaged[base] | profile if isinstance(base, str) and base in packaged else profile
    return profiles
