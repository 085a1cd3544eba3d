"""What a task is likely to cost, and the past costs that this rests on."""

from dataclasses import dataclass

from pydantic import Field

from tuppence.core.requests import Tier
from tuppence.core.views import Dollars, Status, View


@dataclass(frozen=True, slots=True)
class PastTask:
    profile: str | None
    model: str
    """The first that it tried, which is all that a quote can know of a new task."""
    status: Status
    steps: int
    max_steps: int
    request_bytes: int
    cost_nanousd: int


class Quote(View):
    tier: Tier
    model: str
    expected_usd: Dollars
    high_usd: Dollars = Field(description="Nine in ten such tasks cost no more.")
    max_usd: Dollars = Field(description="The task's budget, or what is left of today's or the month's.")
    kind: str
    reason: str
    similar_tasks: int
    note: str | None
    obstacle: str | None = Field(
        default=None, description="Why it could not start now. The note says it too."
    )
