"""The config of lessons."""

from tuppence.config.values import Count, Positive, Share
from tuppence.core.requests import Strict


class LessonsConfig(Strict):
    in_prefix: Count = 10
    """How many go into the system prompt."""
    advice_per_result: Count = 3
    """The most that are added to one tool result."""
    fixed_within_steps: Positive = 3
    """An error proposes a lesson if a like call succeeds this soon after."""
    alike: Share = 0.5
    """How much of their arguments the two must share."""
    proposals_per_task: Count = 3
    """The most that one task proposes."""
    max_proposed: Positive = 100
    """Waiting for a person; beyond this the rarest go."""
