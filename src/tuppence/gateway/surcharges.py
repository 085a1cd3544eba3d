"""Surcharges: all that makes a request cost more than its tokens at the usual rates."""

from dataclasses import dataclass, replace
from datetime import datetime
from decimal import Decimal
from math import ceil, prod

from tuppence.config.settings import Model
from tuppence.core.calls import Bill
from tuppence.core.holds import HoldRequest
from tuppence.core.prices import PICO_PER_NANO
from tuppence.gateway import bounds


@dataclass(frozen=True, slots=True)
class Surcharges:
    choices: int = 1
    dearer: tuple[tuple[str, str], ...] = ()
    """The fields that raise its rates, such as its service tier, each with its value."""
    long_write: Decimal | None = None
    extra_nanousd: int = 0
    """The configured worst cases of its features. Unless the provider reports a cost, they are charged in full."""

    def hold(self, request: HoldRequest, model: Model, size: bounds.Size, utc: datetime) -> HoldRequest:
        factor = prod(model.traits.surcharges[term][value] for term, value in self.dearer)
        fixed = request.fixed_picousd
        if self.long_write:
            rates = model.price.rates(size.bound, utc)
            fixed = max(
                fixed, ceil(fixed * self.long_write * rates.input / max(1, rates.input, rates.cache_write))
            )
        return replace(
            request,
            fixed_picousd=ceil(fixed * factor) + self.fees_nanousd(model) * PICO_PER_NANO,
            output_rate=ceil(request.output_rate * factor) * self.choices,
        )

    def fees_nanousd(self, model: Model) -> int:
        return self.extra_nanousd + model.search_nanousd

    def cost_nanousd(self, bill: Bill, model: Model, held_nanousd: int, utc: datetime) -> int:
        """The surcharges that were asked for are charged, unless the provider reports otherwise."""
        if bill.reported_nanousd is not None and model.traits.reports_cost:
            return bill.reported_nanousd
        bill = replace(bill, terms=dict(self.dearer) | bill.terms)
        if self.long_write:
            long = bill.usage.cache_write if bill.long_write_tokens is None else bill.long_write_tokens
            bill = replace(bill, long_write_tokens=long, long_write_factor=self.long_write)
        cost = bounds.cost_nanousd(bill, model, utc)
        # A feature's price covers the tokens that it adds, so the hold is the most that is charged for both.
        return max(cost, min(cost + self.fees_nanousd(model), held_nanousd))
