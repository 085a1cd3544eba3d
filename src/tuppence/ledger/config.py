"""The config of the budget."""

from decimal import Decimal

from tuppence.config.values import Amount, Count, Positive, Seconds, Share, Zone
from tuppence.core.holds import Caps
from tuppence.core.money import to_nanousd
from tuppence.core.requests import Strict


class BudgetConfig(Strict):
    daily_usd: Amount = Decimal("2.00")
    """The cap on each day's spending."""
    monthly_usd: Amount | None = None
    """The cap on each month's spending; null is 31 times daily_usd."""
    timezone: Zone | None = None
    """The time zone in which budget days and months begin; null is the machine's, stored on first use."""
    economy_share: Share = 0.5
    """Past this share of the day's cap, new work goes to the budget tier."""
    daily_calls: Count | None = None
    """A limit on paid calls a day."""
    surge_calls: Positive = 300
    """This many paid calls within surge_s, a batch's aside, force the budget tier for as long, and raise an alert."""
    surge_s: Seconds = 600
    """The span over which surge_calls are counted."""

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
