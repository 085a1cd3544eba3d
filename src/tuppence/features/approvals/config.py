"""The config of approvals."""

from tuppence.config.values import Positive, Seconds
from tuppence.core.requests import Strict


class ApprovalsConfig(Strict):
    timeout_s: Seconds = 3600
    """Silence for this long denies."""
    max_unanswered: Positive = 3
    """After so many requests meet silence, a task asks no more."""
