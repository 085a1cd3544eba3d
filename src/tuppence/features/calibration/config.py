"""The config of calibration. A call's cost is its price, plus what its slowness and its failures count for."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from tuppence.config.values import Amount, Count, Positive, Seconds, Share
from tuppence.core.requests import Strict


class CalibrationConfig(Strict):
    slow_s: Seconds = 5
    """A tool's mean latency above this adds to the cost of calling it."""
    usd_per_s: Amount = Decimal("0.0005")
    """Counted for each second above slow_s, and never charged."""
    usd_per_failure: Amount = Decimal("0.02")
    """Counted times the tool's failure rate, and never charged."""
    min_calls: Positive = 5
    """A tool's latency and failure rate are ignored until it has this many recorded calls."""
    kept_calls: Positive = 50
    """How many of each tool's latest calls are recorded."""
    record_s: Seconds = 604_800
    """Older recorded calls are ignored, so that a tool that was fixed gets another chance."""
    min_cost_usd: Amount = Decimal("0.002")
    """A call that costs less than this is not rated, even if the helper is free."""
    check_multiple: Count = 10
    """A call that costs less than this many ratings is not rated."""
    context_chars: Annotated[Positive, Field(ge=200)] = 1200
    """How much of the task and its log the helper reads to rate a call."""
    alternatives: Count = 5
    """How many cheaper tools the helper is told of."""
    fresh_steps: Count = 5
    """For how many steps the rating of a call is reused."""
    necessary: Share = 0.7
    """A call rated at least this necessary is never downgraded, deferred or skipped."""
    min_benefit: Share = 0.35
    """A call that is not necessary is skipped if its benefit times its success rate is below this."""
    ask_share: Share = 0.5
    """A call that would take more than this share of the money left waits for a person."""
    phase_shares: Annotated[tuple[Share, ...], Field(min_length=1)] = (0.5, 0.75, 1.0)
    """The share of the task's budget that may be spent by the end of each equal part of its steps."""
    stall_steps: Positive = 2
    """After this many steps without progress, skipped and deferred calls are allowed again."""
    fruitless_calls: Positive = 3
    """After this many cheaper calls in a row find nothing, a costly one is allowed."""
