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
    answer_tokens: Positive = 4096
    """Output limit of a step, thinking aside."""
    thinking_tokens: Count = 4096
    """0 turns thinking off where the model allows it."""
    min_output_tokens: Positive = 256
    """A step is not worth paying for with a lower limit than this."""
    closing_tokens: Positive = 400
    """Output limit of the summary by which a stopped task says what it found."""
    closing_share: Share = 0.1
    """The most of a task's budget that is kept back for that summary."""
    attempt_limit_s: Seconds = 900
    """One request, however steadily it streams."""
    max_crashes: Positive = 5
    """Restarts in a row, with no progress between them, before a task fails."""
