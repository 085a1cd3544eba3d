"""Surcharges: all that makes a request cost more than its tokens at the usual rates."""

from dataclasses import dataclass, field, replace
from datetime import datetime
from decimal import Decimal
from math import ceil, prod

from tuppence.config.settings import Model
from tuppence.core.calls import Bill
from tuppence.core.holds import HoldRequest
from tuppence.core.prices import PICO_PER_NANO
from tuppence.gateway import bounds


@dataclass(frozen=True, slots=True)
class Searches:
    """A provider's web search. After each use, the model reads all that came before, and may write as much again."""

    fee_nanousd: int
    uses: int = 0
    tokens: int = 0
    """The most that one use adds to the prompt."""
    stated_nanousd: int = 0
    """The config's worst case, which is held where the uses have no limit of ours."""

    @property
    def rereads(self) -> int:
        """How often, in all, the result of a use is read."""
        return self.uses * (self.uses + 1) // 2


@dataclass(frozen=True, slots=True)
class Surcharges:
    choices: int = 1
    dearer: tuple[tuple[str, str], ...] = ()
    """The fields that raise its rates, such as its service tier, each with its value."""
    long_write: Decimal | None = None
    extra_nanousd: int = 0
    """The configured worst cases of its features. Unless the provider reports a cost, they are charged in full."""
    searches: Searches = field(default=Searches(0))

    def read(self, size: bounds.Size) -> bounds.Size:
        """All the input that a prompt can lead to. A model that asks for one search too many reads it once more."""
        if not (searches := self.searches).uses:
            return size
        return replace(size, bound=(searches.uses + 2) * size.bound + searches.rereads * searches.tokens)

    def hold(self, request: HoldRequest, model: Model, size: bounds.Size, utc: datetime) -> HoldRequest:
        factor = prod(model.traits.surcharges[term][value] for term, value in self.dearer)
        fixed = request.fixed_picousd
        if self.long_write:
            rates = model.price.rates(size.bound, utc)
            fixed = max(
                fixed, ceil(fixed * self.long_write * rates.input / max(1, rates.input, rates.cache_write))
            )
        uses, input_rate = self.searches.uses, -(-fixed // max(1, size.bound))
        output_rate = request.output_rate * (uses + 1) + input_rate * self.searches.rereads
        return replace(
            request,
            fixed_picousd=ceil(fixed * factor) + self.fees_nanousd(model) * PICO_PER_NANO,
            output_rate=ceil(output_rate * factor) * self.choices,
        )

    def fees_nanousd(self, model: Model) -> int:
        searches = self.searches.stated_nanousd + self.searches.uses * self.searches.fee_nanousd
        return self.extra_nanousd + model.search_nanousd + searches

    def cost_nanousd(self, bill: Bill, model: Model, held_nanousd: int, utc: datetime) -> int:
        """The surcharges that were asked for are charged, unless the provider reports otherwise."""
        if bill.reported_nanousd is not None and model.traits.reports_cost:
            return bill.reported_nanousd
        bill = replace(bill, terms=dict(self.dearer) | bill.terms)
        if self.long_write:
            long = bill.usage.cache_write if bill.long_write_tokens is None else bill.long_write_tokens
            bill = replace(bill, long_write_tokens=long, long_write_factor=self.long_write)
        cost = bounds.cost_nanousd(bill, model, utc) + bill.searches * self.searches.fee_nanousd
        # A feature's price covers the tokens that it adds, so the hold is the most that is charged for both.
        return max(cost, min(cost + self.extra_nanousd + model.search_nanousd, held_nanousd))
