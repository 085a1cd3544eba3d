"""How the simulated provider counts tokens and prices them."""

from dataclasses import astuple, dataclass
from decimal import Decimal, InvalidOperation

BYTES_PER_TOKEN = 4
PAGE_TOKENS = 2000
SEARCH_USD = Decimal("0.01")

Usd = Decimal | int | float | str


def count_tokens(text: str) -> int:
    """Tokens in one block: its UTF-8 size over four, rounded up. A prompt is the sum of its blocks."""
    return -(-len(text.encode()) // BYTES_PER_TOKEN)


def text_of_tokens(tokens: int, start: str = "") -> str:
    """Text of exactly `tokens` tokens. Texts with different `start`s do not share a cache entry."""
    missing_bytes = tokens * BYTES_PER_TOKEN - len(start.encode())
    if missing_bytes < 0:
        raise ValueError(f"{start!r} does not fit in {tokens} tokens")
    return start + ("tok " * tokens)[:missing_bytes]


def usd(amount: Usd) -> Decimal:
    """An exact amount; a float is taken as it is written."""
    try:
        exact = Decimal(str(amount))
    except InvalidOperation:
        raise ValueError(f"{amount!r} is not an amount of dollars") from None
    if not exact.is_finite() or exact < 0:
        raise ValueError(f"an amount of dollars must be finite and not negative, not {amount!r}")
    return exact


@dataclass(frozen=True)
class Tokens:
    """The four disjoint parts of a bill. `output` includes thinking."""

    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0
    cache_write_1h: int = 0
    """The part of `cache_write` that is kept for an hour."""

    def __post_init__(self) -> None:
        if min(astuple(self)) < 0 or self.cache_write_1h > self.cache_write:
            raise ValueError(f"counts cannot be negative, nor cache_write_1h above cache_write: {self}")

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read


class Price:
    """Dollars per million tokens. Cache rates default to `input`, and one-hour writes to twice that."""

    def __init__(
        self,
        input: Usd,
        output: Usd,
        cache_read: Usd | None = None,
        cache_write: Usd | None = None,
        cache_write_1h: Usd | None = None,
    ) -> None:
        self.input = usd(input)
        self.output = usd(output)
        self.cache_read = self.input if cache_read is None else usd(cache_read)
        self.cache_write = self.input if cache_write is None else usd(cache_write)
        self.cache_write_1h = 2 * self.input if cache_write_1h is None else usd(cache_write_1h)

    def cost_usd(self, tokens: Tokens) -> Decimal:
        return (
            tokens.input * self.input
            + (tokens.cache_write - tokens.cache_write_1h) * self.cache_write
            + tokens.cache_write_1h * self.cache_write_1h
            + tokens.cache_read * self.cache_read
            + tokens.output * self.output
        ) / 1_000_000
