"""Feedback, and what the service tells of its routing."""

from typing import Annotated

from pydantic import Field

from tuppence.core.requests import Strict, Tier, Words
from tuppence.core.views import Dollars, View

MAX_COMMENT_CHARS = 2000


class FeedbackRequest(Strict):
    good: Annotated[bool, Field(strict=True)]
    comment: Annotated[Words, Field(max_length=MAX_COMMENT_CHARS)] | None = None


class ModelRecord(View):
    kind: str
    model: str
    tier: Tier
    tasks: int
    outcomes: int
    """The tasks that were checked or rated."""
    accepted: int
    passed: int
    """Outcomes that were accepted with no help from a stronger model."""
    quality: float
    usd_per_accepted: Dollars | None
    proven: bool


class RungRecord(View):
    """As counted. A later rung sees only the harder tasks, which a quote's `chance` allows for."""

    kind: str
    model: str
    effort: str | None
    outcomes: int
    passed: int
    mean_usd: Dollars


class Suggestion(View):
    kind: str
    tier: Tier
    reason: str


class RouterStats(View):
    records: list[ModelRecord]
    rungs: list[RungRecord]
    suggestions: list[Suggestion]
    exploration_usd: Dollars
    """Spent on today's trials, or set aside for them."""
    exploration_cap_usd: Dollars
