"""What a wave's results mean for each of its calls: its charge, and what its task is told."""

from dataclasses import replace
from datetime import UTC, datetime
from decimal import Decimal

from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Meter, Reply
from tuppence.core.holds import Granted, Settlement
from tuppence.core.parking import CallEnd, CallResult, Wave
from tuppence.core.text import shorten
from tuppence.gateway import bounds
from tuppence.gateway.attempts import DETAIL_CHARS
from tuppence.gateway.cache_use import ExpectedCache
from tuppence.gateway.model_calls import Bound, settlement_of
from tuppence.gateway.retry import TRANSIENT
from tuppence.providers.client import whole_reply
from tuppence.providers.slow.base import Row
from tuppence.store.parking import SentCall


def result_of(call: SentCall, row: Row, wave: Wave, model: Model, not_run: str) -> CallResult:
    outcome = row.failure if row.body is None else whole_reply(row.body, model)
    if outcome is None:
        return unbilled(call, not_run)
    bound = Bound(
        *("main", model, bounds.Size(0, 0), bounds.Output(0, 0, 0)),
        expected_cache=ExpectedCache(
            cold=f"it went by the {wave.route} route, where the cache is not to be relied on"
        ),
        price_factor=Decimal(str(call.price_factor)),
    )
    hold, at = Granted(call.output_tokens, call.hold_nanousd), datetime.fromtimestamp(wave.made_at, UTC)
    settlement = settlement_of(call.attempt_id, bound, outcome, Meter(), hold, at)
    if isinstance(outcome, Reply):
        return CallResult(settlement, CallEnd(f"the {wave.route} route has answered", outcome))
    end = CallEnd(f"its call by the {wave.route} route failed ({detail_of(outcome)})")
    return CallResult(settlement, end, settlement.outcome == "released" and outcome.cause in TRANSIENT)


def unbilled(call: SentCall, reason: str) -> CallResult:
    return CallResult(Settlement(call.attempt_id, "released"), CallEnd(reason), may_repeat=True)


def refused(call: SentCall, reason: str) -> CallResult:
    return replace(unbilled(call, reason), end=CallEnd(reason, hurry=False), may_repeat=False)


def presumed(call: SentCall, reason: str) -> CallResult:
    return CallResult(Settlement(call.attempt_id, "presumed"), CallEnd(reason))


def detail_of(failure: Failure) -> str:
    return shorten(failure.detail, DETAIL_CHARS)
