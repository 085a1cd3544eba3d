"""Each protocol's usage, as four disjoint counts."""

import math
from typing import Any

from tuppence.core.calls import Bill, Usage
from tuppence.core.messages import Json
from tuppence.core.money import MAX_USD, to_nanousd

MAX_TOKENS = 10**9


def anthropic_bill(usage: Json) -> Bill | None:
    """Anthropic's `input_tokens` leaves the cache out."""
    if usage.get("input_tokens") is None or usage.get("output_tokens") is None:
        return None
    names = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
    thinking = (usage.get("output_tokens_details") or {}).get("thinking_tokens")
    terms = {name: usage[name] for name in ("service_tier", "speed", "inference_geo") if usage.get(name)}
    # The totals leave out a compaction's and an advisor's tokens, which only the iterations list.
    rounds = usage.get("iterations") or ()
    counts = Usage(
        *(max(_tokens(usage.get(name)), sum(_tokens(each.get(name)) for each in rounds)) for name in names)
    )
    reports_cache = usage.get("cache_read_input_tokens") is not None
    long = (usage.get("cache_creation") or {}).get("ephemeral_1h_input_tokens")
    return _unless_zero(Bill(counts, thinking, _cost(usage), terms, reports_cache, long and _tokens(long)))


def openai_bill(usage: Json, prompt_name: str, output_name: str, service_tier: str | None) -> Bill | None:
    """OpenAI's prompt count includes the cache, and its output count includes thinking."""
    if usage.get(prompt_name) is None or usage.get(output_name) is None:
        return None
    prompt = _tokens(usage[prompt_name])
    # Some servers count thinking in the total alone.
    output = max(_tokens(usage[output_name]), _tokens(usage.get("total_tokens")) - prompt)
    details = usage.get(f"{prompt_name}_details") or {}
    read = _tokens(details.get("cached_tokens") or usage.get("prompt_cache_hit_tokens"))
    write = _tokens(details.get("cache_write_tokens") or details.get("cache_creation_input_tokens"))
    thinking = (usage.get(f"{output_name}_details") or {}).get("reasoning_tokens")
    terms = {"service_tier": service_tier} if service_tier else {}
    counts = Usage(max(0, prompt - read - write), write, read, output)
    reports_cache = (details.get("cached_tokens"), usage.get("prompt_cache_hit_tokens")) != (None, None)
    return _unless_zero(Bill(counts, thinking, _cost(usage), terms, reports_cache))


def _unless_zero(bill: Bill) -> Bill | None:
    """A usage of all zeros is a server's placeholder. Taken for a bill, it would make every call free."""
    return None if bill.usage == Usage() else bill


def _tokens(value: Any) -> int:
    tokens = int(value or 0)
    if not 0 <= tokens <= MAX_TOKENS:
        raise ValueError(f"{tokens} is not a count of tokens")
    return tokens


def _cost(usage: Json) -> int | None:
    """A host's own figure, which counts only where its traits say so."""
    parts = [usage.get("cost")]
    if usage.get("is_byok"):  # With the user's own upstream key, that bill comes on top.
        parts.append((usage.get("cost_details") or {}).get("upstream_inference_cost"))
    amounts = [
        usd for usd in parts if isinstance(usd, int | float) and math.isfinite(usd) and 0 <= usd <= MAX_USD
    ]
    # Rounded first, so that a float's last digit does not add a nanodollar.
    return sum(to_nanousd(f"{usd:.12f}") for usd in amounts) if len(amounts) == len(parts) else None
