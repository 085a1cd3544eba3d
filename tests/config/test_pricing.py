import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fnmatch import fnmatchcase

import genai_prices
import pytest

from tuppence.config.loader import packaged
from tuppence.config.price_lookup import listed_names, look_up
from tuppence.core.calls import Usage
from tuppence.core.errors import ConfigError
from tuppence.core.money import to_usd

NOW = datetime(2026, 12, 25, 12, tzinfo=UTC)


@pytest.mark.parametrize(
    ("provider", "typed", "meant"),
    [
        ("anthropic", "claude-sonet-5-5", "claude-sonnet-5-5"),
        ("anthropic", "claude-haiku-4-55", "claude-haiku-4-5"),
        ("anthropic", "claude-opus-4-8x", "claude-opus-4-8"),
        ("anthropic", "claude-sonnet-4-6-", "claude-sonnet-4-6"),
        ("openai", "gpt-6-lunaa", "gpt-6-luna"),
        ("openrouter", "anthropic/claude-haiku-5.55", "anthropic/claude-haiku-5.5"),
    ],
)
def test_a_mistyped_model_is_refused_with_its_near_match(load, provider, typed, meant):
    with pytest.raises(ConfigError) as caught:
        load(f"models: {{m: {{provider: {provider}, id: {typed}}}}}")
    for part in ("models.m", repr(typed), f"Did you mean {meant!r}", "usd_per_mtok"):
        assert part in str(caught.value)


def test_the_local_tier_makes_no_model_free(load):
    settings = load("tiers: {local: [gpt-6-luna]}", OPENAI_API_KEY="key")
    assert settings.models["gpt-6-luna"].price.rates(0, NOW).output == 500_000


@pytest.mark.parametrize(
    ("model", "usage", "usd"),
    [
        ("claude-sonnet-5-5", Usage(input=10_000, output=1000), "0.03"),
        ("claude-sonnet-5-5", Usage(cache_write=10_000, output=1000), "0.035"),
        ("claude-haiku-5-5", Usage(input=100_000, output=1000), "0.0105"),
        ("claude-haiku-5-5", Usage(input=100_001, output=1000), "0.0525005"),
        ("claude-haiku-4-5-20251001", Usage(input=10_000, output=1000), "0.015"),
        ("claude-opus-5-6", Usage(1000, 1000, 1000, 1000), "0.0292"),
        ("gpt-6-luna", Usage(input=300_000, output=1000), "0.06075"),
    ],
)
def test_published_prices(model, usage, usd):
    rates = look_up(model, ["anthropic", "openai"]).price.rates(usage.prompt, NOW)
    assert to_usd(rates.cost_nanousd(usage)) == Decimal(usd)


@pytest.mark.parametrize(
    "table", ["anthropic", "openai", "deepseek", "google", "mistral", "x-ai", "openrouter"]
)
def test_prices_agree_with_genai_prices_at_any_length_and_time(table):
    rng = random.Random(table)
    names = listed_names([table])
    compared, redirected = 0, packaged("prices")["redirected"].get(table, ())
    for name in rng.choices(names, k=200):
        if (listing := look_up(name, [table])) is None:
            continue
        usage = Usage(*(rng.randrange(rng.choice([100, 50_000, 200_000])) for _ in range(4)))
        when = NOW + timedelta(minutes=rng.randrange(-600_000, 200_000))
        theirs = genai_prices.Usage(
            input_tokens=usage.prompt,
            cache_write_tokens=usage.cache_write,
            cache_read_tokens=usage.cache_read,
            output_tokens=usage.output,
        )
        try:
            expected = genai_prices.calc_price(theirs, name, provider_id=table, genai_request_timestamp=when)
        except LookupError:
            continue
        if expected.model.id != name or any(fnmatchcase(name, pattern) for pattern in redirected):
            continue
        ours = listing.price.rates(usage.prompt, when).cost_nanousd(usage)
        # Each rate is rounded up to a picodollar a token.
        assert -1e-15 <= to_usd(ours) - expected.total_price <= 1e-6, (name, usage, when)
        assert ours <= listing.price.dearest(usage.prompt + 5000, when - timedelta(minutes=20)).cost_nanousd(
            usage
        )
        compared += 1
    assert compared > 50
