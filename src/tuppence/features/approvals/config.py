"""The config of approvals."""

from tuppence.config.values import Positive, Seconds
from tuppence.core.requests import Strict


class ApprovalsConfig(Strict):
    timeout_s: Seconds
    max_unanswered: Positive
