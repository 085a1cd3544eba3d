"""One paid call to a model: bounding it, probing a provider that has left calls unanswered, and charging it."""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from decimal import Decimal
from math import ceil
from typing import Protocol

from tuppence.config.settings import Model
from tuppence.core.calls import Failure, Meter, Prompt, Reply
from tuppence.core.holds import ORDINARY, Doubted, Granted, HoldRequest, Refused, Role, Settlement
from tuppence.core.messages import UserMessage
from tuppence.gateway import bounds
from tuppence.gateway.cache_use import ExpectedCache, cache_use
from tuppence.gateway.retry import TRANSIENT
from tuppence.gateway.spend import Payer, spend
from tuppence.gateway.surcharges import Surcharges
from tuppence.providers.base import Attempt, Provider

COUNT_ABOVE_SHARE = 0.02
"""A prompt is counted by its provider if its size in bytes would hold more than this share of the day's cap."""
COUNT_TIMEOUT_S = 10
PROBE = Prompt("Answer in one word.", (UserMessage("Ready?"),))
PROBE_TOKENS = 16
"""The lowest output limit that every protocol accepts."""


class Sender(Protocol):
    """Sends one request to its provider."""

    async def count(self) -> int | None:
        """The provider's own count of the prompt, where it offers one."""

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure: ...


@dataclass(frozen=True, slots=True)
class Bound:
    """The inputs to a call's worst case and to its charge."""

    role: Role
    model: Model
    size: bounds.Size
    output: bounds.Output
    surcharges: Surcharges = field(default_factory=Surcharges)
    keep_back_nanousd: int = 0
    expected_cache: ExpectedCache = field(default_factory=ExpectedCache)
    route: str = ORDINARY
    price_factor: Decimal = Decimal(1)

    def hold(self, attempt_id: str, utc: datetime) -> HoldRequest:
        size = self.surcharges.read(self.size)
        request = bounds.worst_case(attempt_id, self.role, self.model, size, self.output, utc)
        request = self.surcharges.hold(request, self.model, size, utc)
        return replace(
            request,
            fixed_picousd=ceil(request.fixed_picousd * self.price_factor),
            output_rate=ceil(request.output_rate * self.price_factor),
            keep_back_nanousd=self.keep_back_nanousd,
            route=self.route,
            price_factor=float(self.price_factor),
        )


async def call_model(
    payer: Payer, bound: Bound, sender: Sender, provider: Provider
) -> Reply | Failure | Refused:
    """A `barred` failure means that the caller's request was not sent, and says when to try again."""
    is_counted = _is_worth_counting(payer, bound)
    if is_counted:
        bound = await _counted(payer, bound, sender)
    outcome = await _attempt(payer, bound, sender)
    may_count = isinstance(outcome, Refused) and not is_counted and _counting_may_help(bound, outcome)
    if may_count and (tighter := await _counted(payer, bound, sender)) != bound:
        outcome = await _attempt(payer, bound := tighter, sender)
    if isinstance(outcome, Doubted) and not outcome.wait_s:
        outcome = await _probe(payer, bound.model, provider) or await _attempt(payer, bound, sender)
    if isinstance(outcome, Doubted):
        detail = "its last calls went unanswered, and it has yet to answer a probe"
        return Failure("barred", detail, retry_after_s=outcome.wait_s)
    return outcome


async def tightened(payer: Payer, bound: Bound, sender: Sender) -> Bound:
    """For a call that is held later, when nobody could ask for a count."""
    return await _counted(payer, bound, sender) if _is_worth_counting(payer, bound) else bound


async def _attempt(payer: Payer, bound: Bound, sender: Sender) -> Reply | Failure | Refused | Doubted:
    attempt_id, meter, sent_at = payer.new_attempt_id(), Meter(), datetime.fromtimestamp(time.time(), UTC)

    async def send(hold: Granted) -> Reply | Failure:
        nonlocal sent_at
        sent_at = datetime.fromtimestamp(time.time(), UTC)
        with suppress(TimeoutError):
            # A local engine's first call includes a download, which takes as long as it takes.
            async with asyncio.timeout(payer.config.loop.attempt_limit_s if bound.model.endpoint else None):
                return await sender.send(bound.size, hold, meter)
        return Failure("timeout", "the reply went on too long", maybe_billed=True)

    def charge(outcome: Reply | Failure | None, hold: Granted) -> Settlement:
        settlement = settlement_of(attempt_id, bound, outcome, meter, hold, sent_at)
        if isinstance(outcome, Failure) and outcome.cause in TRANSIENT:
            is_lost = settlement.outcome == "presumed" or bound.role == "probe"
            return replace(settlement, answered=False if is_lost else None)
        is_answer = isinstance(outcome, Reply) or (outcome is not None and bound.role == "probe")
        return replace(settlement, answered=is_answer or None)

    return await spend(payer, bound.hold(attempt_id, sent_at), send, charge)


def settlement_of(
    attempt_id: str, bound: Bound, outcome: Reply | Failure | None, meter: Meter, hold: Granted, at: datetime
) -> Settlement:
    model, surcharges = bound.model, bound.surcharges
    if outcome and (bill := outcome.bill):
        cache = cache_use(bill, bound.expected_cache, model, at.timestamp())
        cost = surcharges.cost_nanousd(bill, model, hold.nanousd, at)
        if bill.reported_nanousd is None or not model.traits.reports_cost:
            cost = ceil(cost * bound.price_factor)
        return Settlement(attempt_id, "settled", cost, bill.usage, cache)
    if model.price.is_free or (isinstance(outcome, Failure) and not outcome.maybe_billed):
        return Settlement(attempt_id, "settled" if isinstance(outcome, Reply) else "released")
    begun = meter.begun
    # A provider's own tools add to the prompt later, and some hosts open a stream with a placeholder.
    if begun is None or surcharges.fees_nanousd(model) or begun.usage.prompt <= bound.size.estimate // 8:
        return Settlement(attempt_id, "presumed")
    # Thinking can be hidden, so what arrived says nothing of how much output was billed.
    most = replace(begun, usage=replace(begun.usage, output=hold.output_tokens), reported_nanousd=None)
    return Settlement(attempt_id, "presumed", surcharges.cost_nanousd(most, model, hold.nanousd, at))


@dataclass(frozen=True, slots=True)
class _Probe:
    model: Model
    provider: Provider

    async def count(self) -> int | None:
        return None

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        attempt = Attempt(self.model, PROBE, size.bound, hold.output_tokens, meter=meter)
        return await self.provider.complete(attempt, lambda _: None)


async def _probe(payer: Payer, model: Model, provider: Provider) -> Refused | Doubted | None:
    """Risk a few tokens, and not a whole request, to learn whether the model answers again."""
    output = bounds.Output(PROBE_TOKENS, 0, PROBE_TOKENS, PROBE_TOKENS)
    bound = Bound("probe", model, bounds.measure(PROBE, model), output)
    outcome = await _attempt(payer, bound, _Probe(model, provider))
    return outcome if isinstance(outcome, Refused | Doubted) else None


def _is_worth_counting(payer: Payer, bound: Bound) -> bool:
    if not bound.model.traits.count_tokens or bound.size.bound < 2 * bound.size.estimate:
        return False
    prompt_nanousd = bound.hold("", datetime.now(UTC)).worst_nanousd(0)
    return prompt_nanousd > COUNT_ABOVE_SHARE * payer.config.budget.caps.daily_nanousd


def _counting_may_help(bound: Bound, refusal: Refused) -> bool:
    tight = replace(bound, size=bounds.from_count(bound.size.estimate // 2)).hold("", datetime.now(UTC))
    return (
        bound.model.traits.count_tokens
        and tight.worst_nanousd(tight.min_output_tokens) <= refusal.room_nanousd
    )


async def _counted(payer: Payer, bound: Bound, sender: Sender) -> Bound:
    async def count() -> int | None:
        with suppress(TimeoutError):
            async with asyncio.timeout(COUNT_TIMEOUT_S):
                return await sender.count()
        return None

    tokens = await payer.wait_for(count(), is_paid=False)
    if tokens and (size := bounds.from_count(tokens)).bound < bound.size.bound:
        return replace(bound, size=size)
    return bound
