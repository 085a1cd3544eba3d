"""A task's own request to a model, as the gateway sends it."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import datetime

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Failure, Meter, Progress, Prompt, Reply, Sampling, TextDelta
from tuppence.core.events import Decided
from tuppence.core.holds import Granted, HoldRequest, Refused, Role
from tuppence.core.messages import AssistantMessage
from tuppence.gateway.model_calls import Bound, call_model
from tuppence.gateway.spending import Overridden
from tuppence.local.job import Job
from tuppence.loop.run import Run
from tuppence.policies import bounds
from tuppence.policies.caching import Warmth
from tuppence.policies.guard_stream import RepetitionWatch
from tuppence.providers.base import Attempt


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

    @property
    def bound(self) -> Bound:
        kept, warmth = self.keep_back_nanousd, self.warmth
        return Bound(self.role, self.model, self.size, self.output, keep_back_nanousd=kept, warmth=warmth)

    def hold(self, attempt_id: str, utc: datetime) -> HoldRequest:
        return self.bound.hold(attempt_id, utc)


async def send_order(run: Run, order: Order) -> Reply | Failure | Refused:
    if order.model.name not in run.settings.models:
        raise Overridden  # The local tier was forced after this call was planned.
    outcome = await call_model(run, order.bound, _Carrier(run, order), run.services.provider_for(order.model))
    if isinstance(outcome, Reply) and outcome.bill is None and not order.model.price.is_free:
        run.alert(
            "no_usage", f"{order.model.name} sent no usage with a reply, which is charged its worst case"
        )
    return outcome


class _Carrier:
    """Passes a reply's progress on, and cuts the reply when it starts to repeat itself."""

    def __init__(self, run: Run, order: Order) -> None:
        self._run, self._order = run, order
        self._provider = run.services.provider_for(order.model)
        self._mode = run.config.mode("repetition") if order.role == "main" else "off"
        self._watch = None if self._mode == "off" else RepetitionWatch(run.config.guards)
        self._pieces: list[str] = []
        self._cut = asyncio.timeout(None)

    async def count(self) -> int | None:
        return await self._provider.count_tokens(Attempt(self._order.model, self._order.prompt, 0, 0))

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        self._run.feed.clear()
        outcome = None
        with suppress(TimeoutError):
            async with self._cut:
                outcome = await self._complete(size, hold, meter)
        if self._cut.when() is not None:
            return Failure("repetition", "".join(self._pieces), True, outcome.bill if outcome else None)
        return outcome or Failure("timeout", "no reply in time", maybe_billed=True)

    async def _complete(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        run, order, model = self._run, self._order, self._order.model
        if order.job is None:
            thinking = bounds.thinking_within(hold.output_tokens, order.output, model, hold.is_lessened)
            attempt = Attempt(
                model, order.prompt, size.bound, hold.output_tokens, thinking, {}, order.sampling, meter
            )
            return await self._provider.complete(attempt, self._put)
        job = replace(order.job, max_output_tokens=hold.output_tokens)
        if isinstance(best := await run.services.local.refine(model.name, job, self._put), Failure):
            return best
        run.record(Decided("refine", run.scrub(" ".join(best.trace))))
        return Reply(
            AssistantMessage(best.text), best.stop, Bill(best.usage), () if best.passed else best.issues
        )

    def _put(self, progress: Progress) -> None:
        self._run.feed.put(progress)
        if self._watch and isinstance(progress, TextDelta):
            self._pieces.append(progress.text)
            if self._watch.feed(progress.text):
                self._watch = None
                if self._mode == "on":
                    self._cut.reschedule(0)
                else:
                    self._run.record(Decided("repetition", "the reply repeated a sentence", applied=False))
