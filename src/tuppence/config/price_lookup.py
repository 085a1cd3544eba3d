"""Finding a model's price: in the config, then the packaged overrides, then genai-prices."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase

from genai_prices import types as table
from genai_prices.data_snapshot import get_snapshot

from tuppence.config.loader import packaged
from tuppence.core.prices import Price, Rates, Tariff, to_rate
from tuppence.providers.config import PriceOverride, UsdPerMtok

UNSTATED_WRITE_FACTOR = Decimal("1.25")
"""A cache write whose price the config leaves out is taken at the usual premium over plain input."""

_SNAPSHOT_SUFFIX = re.compile(r"-(\d{8}|\d{4}-\d{2}-\d{2}|latest)$")


@dataclass(frozen=True, slots=True)
class ListedPrice:
    price: Price
    context_tokens: int | None
    deprecated: bool = False


def stated_price(usd: UsdPerMtok) -> Price:
    write = usd.input * UNSTATED_WRITE_FACTOR if usd.cache_write is None else usd.cache_write
    read = usd.input if usd.cache_read is None else usd.cache_read
    return Price((Tariff((Rates(*map(to_rate, (usd.input, write, read, usd.output))),)),))


def look_up(model_id: str, tables: Sequence[str]) -> ListedPrice | None:
    """Only exact names count. The table's own prefix matching would price a mistyped name as its neighbour."""
    names = (model_id.lower(), _SNAPSHOT_SUFFIX.sub("", model_id.lower()))
    for name in names:
        for override in _overrides(tables):
            if override.id == name:
                return ListedPrice(stated_price(override.usd_per_mtok), override.context_tokens)
        for model in _models(tables):
            if name == model.id.lower() or name in _exact_names(model.match):
                if successor := _successor(model.id, tables):
                    return look_up(successor, tables)
                price = _convert(model.prices)
                # Tables hold no rates for a model whose price they do not know, or that is not sold by the token.
                if price.is_free:
                    return None
                return ListedPrice(price, model.context_window, bool(model.deprecated))
    return None


def table_at(base_url: str) -> tuple[str, ...]:
    """The price table of the seller at this host. A pattern that matches only part of the host name is no match."""
    for provider in get_snapshot().providers:
        match = re.match(provider.api_pattern, f"{base_url}/")
        if match and re.match(r"https://[^/:]+[/:]", f"{base_url}/"[: match.end() + 1]):
            return (provider.id,)
    return ()


def listed_names(tables: Sequence[str]) -> list[str]:
    return [*(override.id for override in _overrides(tables)), *(model.id for model in _models(tables))]


def _successor(model_id: str, tables: Sequence[str]) -> str | None:
    redirected: dict[str, dict[str, str]] = packaged("prices")["redirected"]
    pairs = (pair for name in tables for pair in redirected.get(name, {}).items())
    return next((successor for pattern, successor in pairs if fnmatchcase(model_id, pattern)), None)


def _overrides(tables: Sequence[str]) -> list[PriceOverride]:
    return [PriceOverride(**entry) for entry in packaged("prices")["overrides"] if entry["table"] in tables]


def _models(tables: Sequence[str]) -> Iterator[table.ModelInfo]:
    providers = {provider.id: provider for provider in get_snapshot().providers}
    for name in tables:
        yield from providers[name].models if name in providers else ()


def _exact_names(match: table.MatchLogic) -> list[str]:
    if isinstance(match, table.ClauseOr):
        return [name for clause in match.or_ for name in _exact_names(clause)]
    return [match.equals.lower()] if isinstance(match, table.ClauseEquals) else []


def _convert(prices: table.ModelPrice | list[table.ConditionalPrice]) -> Price:
    if isinstance(prices, table.ModelPrice):
        return Price((Tariff(_bands(prices)),))
    tariffs = []
    for option in prices:
        when = option.constraint
        starts = when.start_date if isinstance(when, table.StartDateConstraint) else None
        hours = None
        if isinstance(when, table.TimeOfDateConstraint):
            hours = (when.start_time.replace(tzinfo=None), when.end_time.replace(tzinfo=None))
        tariffs.append(Tariff(_bands(option.prices), starts, hours))
    return Price(tuple(tariffs))


def _bands(prices: table.ModelPrice) -> tuple[Rates, ...]:
    plain = prices.input_mtok
    write = plain if prices.cache_write_mtok is None else prices.cache_write_mtok
    read = plain if prices.cache_read_mtok is None else prices.cache_read_mtok
    parts = (plain, write, read, prices.output_mtok)
    starts = {tier.start for part in parts if isinstance(part, table.TieredPrices) for tier in part.tiers}
    bands = []
    for start in sorted({0, *starts}):
        plain_rate, write_rate, read_rate, output_rate = (_rate_above(part, start) for part in parts)
        bands.append(Rates(plain_rate, write_rate, read_rate, output_rate, start))
    return tuple(bands)


def _rate_above(part: Decimal | table.TieredPrices | None, tokens: int) -> int:
    if isinstance(part, table.TieredPrices):
        return to_rate([part.base, *(tier.price for tier in part.tiers if tier.start <= tokens)][-1])
    return to_rate(part or Decimal(0))
