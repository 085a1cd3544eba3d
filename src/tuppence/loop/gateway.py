"""The only way to spend money: a hold first, then one attempt, then its settlement."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Failure, OnProgress, Progress, Prompt, Reply, Sampling, TextDelta
from tuppence.core.events import Decided
from tuppence.core.holds import HoldRequest, Refused, Role, Settlement
from tuppence.core.messages import AssistantMessage
from tuppence.core.prices import PICO_PER_NANO
from tuppence.local.job import Job
from tuppence.loop.run import Run
from tuppence.policies import bounds
from tuppence.policies.caching import Warmth, cache_use
from tuppence.policies.guard_stream import RepetitionWatch
from tuppence.providers.base import Attempt
from tuppence.tools.base import Tool, ToolOutcome

MAX_LOOSENESS = 8
"""A count of tokens is almost never this many times below their bytes, so past it counting cannot help."""


@dataclass(frozen=True, slots=True)
class Order:
    """A model call that is wanted and not yet paid for."""

    role: Role
    model: Model
    prompt: Prompt
    size: bounds.Size
    output: bounds.Output
    keep_back_nanousd: int = 0
    job: Job | None = None
    """For a free local model: make several tries, and reply with the best."""
    warmth: Warmth = field(default_factory=Warmth)
    sampling: Sampling | None = None

    def hold(self, attempt_id: str, utc: datetime) -> HoldRequest:
        request = bounds.worst_case(attempt_id, self.role, self.model, self.size, self.output, utc)
        return replace(request, keep_back_nanousd=self.keep_back_nanousd)

    def attempt(self, output_tokens: int) -> Attempt:
        thinking_tokens = bounds.thinking_within(output_tokens, self.output, self.model)
        return Attempt(
            self.model, self.prompt, self.size.bound, output_tokens, thinking_tokens, sampling=self.sampling
        )


async def call_model(run: Run, order: Order) -> Reply | Failure | Refused:
    provider = run.services.provider_for(order.model)
    attempt_id = run.new_attempt_id()
    hold = await run.hold(order.hold(attempt_id, datetime.now(UTC)))
    if isinstance(hold, Refused) and _counting_may_help(order, hold):
        async with run.interruptible():
            tokens = await provider.count_tokens(order.attempt(0))
        if tokens is not None and (size := bounds.from_count(tokens)).bound < order.size.bound:
            order = replace(order, size=size)
            hold = await run.hold(order.hold(attempt_id, datetime.now(UTC)))
    if isinstance(hold, Refused):
        return hold

    sent_at = datetime.now(UTC)
    outcome: Reply | Failure = Failure("timeout", "the reply went on too long", maybe_billed=True)
    # A local engine's first call includes a download, which takes as long as it takes.
    stream = _Stream(
        run, order, asyncio.timeout(run.config.loop.attempt_limit_s if order.model.endpoint else None)
    )
    try:
        async with run.interruptible(), stream.deadline:
            if order.job:
                outcome = await _refine(
                    run, order.model, replace(order.job, max_output_tokens=hold.output_tokens), stream.put
                )
            else:
                outcome = await provider.complete(order.attempt(hold.output_tokens), stream.put)
    except TimeoutError:
        pass
    finally:
        run.settle(settlement_of(attempt_id, outcome, order.model, order.warmth, sent_at))
    if stream.cut:
        return Failure("repetition", "".join(stream.pieces))
    if isinstance(outcome, Reply) and outcome.bill is None and not order.model.price.is_free:
        return Failure("malformed", "the stream ended before its usage", maybe_billed=True)
    return outcome


async def call_priced_tool(
    run: Run, tool: Tool, call: Callable[[], Awaitable[ToolOutcome]]
) -> ToolOutcome | Refused:
    attempt_id = run.new_attempt_id()
    name, cost = tool.spec.name, tool.cost_nanousd
    hold = await run.hold(HoldRequest(attempt_id, "tool", name, cost * PICO_PER_NANO, basis=name))
    if isinstance(hold, Refused):
        return hold
    settlement = Settlement(attempt_id, "presumed")
    try:
        outcome = await call()
        if outcome.status in ("ok", "error"):
            settlement = Settlement(attempt_id, "settled", cost)
        elif outcome.status == "not_run":
            settlement = Settlement(attempt_id, "released")
        return outcome
    finally:
        run.settle(settlement)


class _Stream:
    """Passes a reply's progress on, and cuts the reply when it starts to repeat itself."""

    def __init__(self, run: Run, order: Order, deadline: asyncio.Timeout) -> None:
        self.deadline = deadline
        self.cut = False
        self.pieces: list[str] = []
        self._run = run
        self._mode = run.config.mode("repetition") if order.role == "main" else "off"
        self._watch = None if self._mode == "off" else RepetitionWatch(run.config.guards)
        run.feed.clear()

    def put(self, progress: Progress) -> None:
        self._run.feed.put(progress)
        if self._watch and isinstance(progress, TextDelta):
            self.pieces.append(progress.text)
            if self._watch.feed(progress.text):
                self._watch, self.cut = None, self._mode == "on"
                if not self.cut:
                    self._run.record(Decided("repetition", "the reply repeated a sentence", applied=False))
                elif not self.deadline.expired():
                    self.deadline.reschedule(0)


async def _refine(run: Run, model: Model, job: Job, on_progress: OnProgress) -> Reply | Failure:
    refined = await run.services.local.refine(model.name, job, on_progress)
    if isinstance(refined, Failure):
        return refined
    run.record(Decided("refine", run.scrub(" ".join(refined.trace))))
    shortcomings = () if refined.passed else refined.issues
    return Reply(AssistantMessage(refined.text), refined.stop, Bill(refined.usage), shortcomings)


def _counting_may_help(order: Order, refusal: Refused) -> bool:
    tight = replace(order, size=bounds.from_count(order.size.bound // MAX_LOOSENESS)).hold(
        "", datetime.now(UTC)
    )
    return (
        order.model.traits.count_tokens
        and tight.worst_nanousd(tight.min_output_tokens) <= refusal.room_nanousd
    )


def settlement_of(
    attempt_id: str, outcome: Reply | Failure, model: Model, warmth: Warmth, sent_at: datetime
) -> Settlement:
    if outcome.bill is not None:
        cost = bounds.cost_nanousd(outcome.bill, model, sent_at)
        cache = cache_use(outcome.bill, warmth, model, sent_at.timestamp())
        return Settlement(attempt_id, "settled", cost, outcome.bill.usage, cache)
    if isinstance(outcome, Reply):
        return Settlement(attempt_id, "settled" if model.price.is_free else "presumed")
    return Settlement(
        attempt_id, "presumed" if outcome.maybe_billed and not model.price.is_free else "released"
    )
