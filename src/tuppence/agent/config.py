"""The config of the agent loop."""

from tuppence.config.values import (
    Count,
    Positive,
    Seconds,
    Share,
)
from tuppence.core.requests import Strict
from tuppence.task.config import ProfileConfig as ProfileConfig


class LoopConfig(Strict):
    answer_tokens: Positive
    thinking_tokens: Count
    min_output_tokens: Positive
    closing_tokens: Positive
    closing_share: Share
    attempt_limit_s: Seconds
    max_crashes: Positive
