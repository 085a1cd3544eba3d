"""What a call read from the provider's cache, and why it read no more."""

from dataclasses import dataclass

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, CacheUse

HIT_SHARE = 0.8
"""The share of the earlier prompt that counts as a hit. Providers cache in blocks, so a hit can fall short."""


@dataclass(frozen=True, slots=True)
class ExpectedCache:
    """What a request should find in the cache."""

    tokens: int = 0
    sent_at: float = 0
    cold: str | None = "a one-off call, which is not cached"
    """Why it should find little or nothing."""
    new_segment: bool = False


def cache_use(bill: Bill, expected_cache: ExpectedCache, model: Model, now: float) -> CacheUse:
    usage = bill.usage
    if not bill.reports_cache or not usage.prompt:
        return CacheUse()
    hit = (
        usage.cache_read > 0
        and usage.cache_read >= HIT_SHARE * expected_cache.tokens
        and not expected_cache.new_segment
    )
    return CacheUse(usage.cache_read / usage.prompt, None if hit else _cause(expected_cache, model, now))


def _cause(expected_cache: ExpectedCache, model: Model, now: float) -> str:
    traits = model.traits
    if expected_cache.cold:
        return expected_cache.cold
    if expected_cache.tokens < traits.cache_min_tokens:
        return f"the prompt was under the {traits.cache_min_tokens:,} tokens from which the provider caches"
    if now - expected_cache.sent_at > traits.cache_ttl_s:
        return f"the cache had expired, {now - expected_cache.sent_at:,.0f} s after the last call"
    return "the provider did not keep it, although the prefix was unchanged"
