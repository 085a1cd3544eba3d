"""What a task is likely to cost, and the past costs that this rests on."""

from dataclasses import dataclass
from decimal import Decimal

from pydantic import Field

from tuppence.core.holds import OFF_PEAK
from tuppence.core.money import show_usd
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


class QuotedRung(View):
    model: str
    effort: str | None
    tier: Tier
    chance: float = Field(description="That it passes, if the rungs before it have failed.")
    expected_usd: Dollars = Field(description="What it costs if it is reached.")
    outcomes: int = Field(description="How many checked tasks these figures rest on.")


class QuotedWait(View):
    route: str
    saving_usd: Dollars
    is_taken: bool = Field(
        description="The task's deadline allows it, and `expected_usd` is the lower for it."
    )

    def sentence(self, saving_usd: Decimal) -> str:
        route = "off-peak hours" if self.route == OFF_PEAK else f"the {self.route} route"
        if self.is_taken:
            return f"Waiting for {route} saves about {show_usd(saving_usd)}."
        return f"With --deadline 24h, waiting for {route} would save about {show_usd(saving_usd)}."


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
    waiting: QuotedWait | None = Field(default=None, description="A slower route that would be cheaper.")
    obstacle: str | None = Field(
        default=None, description="Why it could not start now. The note says it too."
    )
    ladder: list[QuotedRung] = Field(default=[], description="What a task with evidence would try, in turn.")
    suggested_verify: str | None = Field(
        default=None, description="The workspace's own test command, for a task that has no `verify`."
    )
