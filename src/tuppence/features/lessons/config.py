"""The config of lessons."""

from tuppence.config.values import Count, Positive, Share
from tuppence.core.requests import Strict


class LessonsConfig(Strict):
    in_prefix: Count = 10
    """How many lessons go into the system prompt."""
    advice_per_result: Count = 3
    """The most lessons that are added to one tool result."""
    fixed_within_steps: Positive = 3
    """An error proposes a lesson if a similar call succeeds within this many steps."""
    alike: Share = 0.5
    """How much of their arguments a failed call and its correction must share."""
    proposals_per_task: Count = 3
    """The most lessons that one task proposes."""
    max_proposed: Positive = 100
    """The most proposed lessons that wait for a person; beyond this the rarest are deleted."""
