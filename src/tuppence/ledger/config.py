"""The config of the budget."""

from tuppence.config.values import (
    Amount,
    Count,
    Positive,
    Seconds,
    Share,
    Zone,
)
from tuppence.core.holds import Caps
from tuppence.core.money import to_nanousd
from tuppence.core.requests import Strict
from tuppence.task.config import ProfileConfig as ProfileConfig


class BudgetConfig(Strict):
    daily_usd: Amount
    monthly_usd: Amount | None
    timezone: Zone | None
    economy_share: Share
    daily_calls: Count | None
    surge_calls: Positive
    surge_s: Seconds

    @property
    def caps(self) -> Caps:
        monthly_usd = self.daily_usd * 31 if self.monthly_usd is None else self.monthly_usd
        return Caps(
            to_nanousd(self.daily_usd),
            to_nanousd(monthly_usd),
            self.timezone,
            self.daily_calls,
            self.surge_calls,
            self.surge_s,
        )
