"""The config of calibration. A call's cost is its price, plus what its slowness and its failures count for."""

from decimal import Decimal
from typing import Annotated

from pydantic import Field

from tuppence.config.values import Amount, Count, Positive, Seconds, Share
from tuppence.core.requests import Strict


class CalibrationConfig(Strict):
    slow_s: Seconds = 5
    """A tool's mean latency counts above this."""
    usd_per_s: Amount = Decimal("0.0005")
    """Counted for each second above slow_s, and never charged."""
    usd_per_failure: Amount = Decimal("0.02")
    """Counted times the tool's failure rate, and never charged."""
    min_calls: Positive = 5
    """A tool's record of fewer calls says nothing."""
    kept_calls: Positive = 50
    """In each tool's record."""
    record_s: Seconds = 604_800
    """Older calls are forgotten, so that a tool that was mended gets another chance."""
    min_cost_usd: Amount = Decimal("0.002")
    """A cheaper call passes unexamined, even if the helper is free."""
    check_multiple: Count = 10
    """A call that costs less than this many checks passes unexamined."""
    context_chars: Annotated[Positive, Field(ge=200)] = 1200
    """Of the task and its log, as the helper reads them."""
    alternatives: Count = 5
    """Cheaper tools that it is told of."""
    fresh_steps: Count = 5
    """How long its rating of a call is reused."""
    necessary: Share = 0.7
    """A call with this necessity is never downgraded, deferred or skipped."""
    min_benefit: Share = 0.35
    """Any other is skipped if its benefit, times its success rate, is lower."""
    ask_share: Share = 0.5
    """A call that takes more than this of what is left waits for a person."""
    phase_shares: Annotated[tuple[Share, ...], Field(min_length=1)] = (0.5, 0.75, 1.0)
    """Of the task's budget that may be gone in each equal part of its steps."""
    stall_steps: Positive = 2
    """Steps without progress that reopen what was skipped or deferred."""
    fruitless_calls: Positive = 3
    """Cheaper calls in a row that find nothing, and so admit a dearer one."""
