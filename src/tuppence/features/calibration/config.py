"""Defaults and their meanings are in configs/calibrating.yaml."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import Amount, Count, Positive, Seconds, Share
from tuppence.core.requests import Strict


class CalibrationConfig(Strict):
    slow_s: Seconds
    usd_per_s: Amount
    usd_per_failure: Amount
    min_calls: Positive
    kept_calls: Positive
    record_s: Seconds
    min_cost_usd: Amount
    check_multiple: Count
    context_chars: Annotated[Positive, Field(ge=200)]
    alternatives: Count
    fresh_steps: Count
    necessary: Share
    min_benefit: Share
    ask_share: Share
    phase_shares: Annotated[tuple[Share, ...], Field(min_length=1)]
    stall_steps: Positive
    fruitless_calls: Positive
