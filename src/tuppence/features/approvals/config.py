"""The config of approvals."""

from tuppence.config.values import Positive, Seconds
from tuppence.core.requests import Strict


class ApprovalsConfig(Strict):
    timeout_s: Seconds = 3600
    """A request for approval that has no answer after this long is denied."""
    max_unanswered: Positive = 3
    """After this many unanswered requests, a task's calls that need approval are refused."""
