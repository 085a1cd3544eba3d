"""The config of lessons."""

from tuppence.config.values import Count, Positive, Share
from tuppence.core.requests import Strict


class LessonsConfig(Strict):
    in_prefix: Count
    advice_per_result: Count
    fixed_within_steps: Positive
    alike: Share
    proposals_per_task: Count
    max_proposed: Positive
