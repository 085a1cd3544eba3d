"""The config of the agent loop."""

from tuppence.config.values import Count, Positive, Seconds, Share
from tuppence.core.requests import Strict


class LoopConfig(Strict):
    answer_tokens: Positive = 4096
    """The output limit of one step, not counting thinking."""
    thinking_tokens: Count | None = None
    """A step's thinking tokens in place of low effort, where nothing names an `effort`; 0 turns thinking off."""
    min_output_tokens: Positive = 256
    """The lowest output limit worth paying for. A step whose budget allows less is not sent."""
    closing_tokens: Positive = 400
    """The output limit of the closing summary, in which a stopped task says what it found."""
    closing_share: Share = 0.1
    """The largest share of a task's budget that is kept back for its closing summary."""
    attempt_limit_s: Seconds = 900
    """The longest that one request to a model may take, even if it keeps streaming."""
    max_crashes: Positive = 5
    """How many times in a row a task's loop may crash, with no progress between, before the task fails."""
