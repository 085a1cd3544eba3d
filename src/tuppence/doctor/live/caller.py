"""Sending the live checks' requests as a task's are sent, and keeping each one's hold beside its bill."""

import time
from dataclasses import dataclass

from tuppence.config.settings import Model
from tuppence.core.calls import GREEDY, Failure, Meter, Prompt, Reply
from tuppence.core.holds import Granted, Refused
from tuppence.gateway import bounds
from tuppence.gateway.conversation import ConversationPayer
from tuppence.gateway.model_calls import Bound, call_model
from tuppence.gateway.spend import Overridden
from tuppence.providers.base import Attempt, Provider
from tuppence.task.limits import out_of_budget

OVERRIDDEN = "the operator has paused all work, or kept it on this machine", "see `tuppence override`"


class NotSent(Exception):
    """A limit or an override stopped a request. Its arguments are the reason and the fix."""


@dataclass(frozen=True, slots=True)
class Sent:
    check: str
    prompt: Prompt
    size: bounds.Size
    hold: Granted
    outcome: Reply | Failure
    seconds: float
    cost_nanousd: int


class Caller:
    """Nothing is retried, and breakers are not asked, so that the report shows what the provider does now."""

    def __init__(self, model: Model, is_local: bool, payer: ConversationPayer, provider: Provider) -> None:
        self.model, self.is_local = model, is_local
        self.sent: list[Sent] = []
        self._payer, self._provider = payer, provider

    async def send(
        self, check: str, prompt: Prompt, output: bounds.Output, size: bounds.Size | None = None
    ) -> Sent:
        bound = Bound("main", self.model, size or bounds.measure(prompt, self.model), output)
        sender = _Sender(self.model, self.is_local, self._payer, self._provider, prompt, output)
        try:
            outcome = await call_model(self._payer, bound, sender, self._provider)
        except Overridden:
            raise NotSent(*OVERRIDDEN) from None
        if isinstance(outcome, Refused):
            fix = "raise --budget" if outcome.limit == "task" else "see `tuppence budget`"
            raise NotSent(out_of_budget(outcome, may_wait=False).reason, fix)
        if sender.start is None:
            raise NotSent(
                "its last calls went unanswered, and it has yet to answer a probe", "try again later"
            )
        size, hold, began, spent = sender.start
        seconds, cost = time.monotonic() - began, self._payer.cost_nanousd - spent
        self.sent.append(Sent(check, prompt, size, hold, outcome, seconds, cost))
        return self.sent[-1]


@dataclass(slots=True)
class _Sender:
    model: Model
    is_local: bool
    payer: ConversationPayer
    provider: Provider
    prompt: Prompt
    output: bounds.Output
    start: tuple[bounds.Size, Granted, float, int] | None = None
    """The size and the hold that it was sent with, and the time and the spending just before."""

    async def count(self) -> int | None:
        return await self.provider.count_tokens(Attempt(self.model, self.prompt, 0, 0))

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        self.start = size, hold, time.monotonic(), self.payer.cost_nanousd
        thinking = bounds.thinking_within(hold.output_tokens, self.output, self.model)
        sampling = GREEDY if self.is_local else None
        attempt = Attempt(
            self.model, self.prompt, size.bound, hold.output_tokens, thinking, {}, sampling, meter
        )
        return await self.provider.complete(attempt, lambda _: None)
