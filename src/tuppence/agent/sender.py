"""Sending one of a task's requests through the gateway, with live progress and the repetition guard."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from tuppence.agent.session import Session
from tuppence.config.modes import applies
from tuppence.core.calls import Bill, Failure, Meter, Progress, Reply, TextDelta
from tuppence.core.holds import Granted, Refused
from tuppence.core.journal.events import Decided
from tuppence.core.messages import AssistantMessage
from tuppence.features.guards.stream import RepetitionWatch
from tuppence.gateway import bounds
from tuppence.gateway.model_calls import Bound, call_model, tightened
from tuppence.gateway.spend import Overridden
from tuppence.providers.base import Attempt, Provider
from tuppence.task.model_request import ModelRequest


async def send_request(task: Session, request: ModelRequest) -> Reply | Failure | Refused:
    if request.model.name not in task.settings.models:
        raise Overridden  # The local tier was forced after this call was planned.
    provider = await task.services.provider_for(request.model)
    outcome = await call_model(task, request.bound, _TaskSender(task, request, provider), provider)
    if isinstance(outcome, Reply) and outcome.bill is None and not request.model.price.is_free:
        task.alert(
            "no_usage",
            f"{request.model.name} sent no usage with a reply, which is charged its worst case",
            ("models", request.model.name),
        )
    return outcome


async def bound_of(task: Session, request: ModelRequest) -> Bound:
    provider = await task.services.provider_for(request.model)
    return await tightened(task, request.bound, _TaskSender(task, request, provider))


class _TaskSender:
    """Passes a reply's progress on, and cuts the reply when it starts to repeat itself."""

    def __init__(self, task: Session, request: ModelRequest, provider: Provider) -> None:
        self._task, self._request, self._provider = task, request, provider
        is_watched = request.role == "main" and task.config.mode("repetition") != "off"
        self._watch = RepetitionWatch(task.config.guards) if is_watched else None
        self._pieces: list[str] = []
        self._cut = asyncio.timeout(None)

    async def count(self) -> int | None:
        return await self._provider.count_tokens(Attempt(self._request.model, self._request.prompt, 0, 0))

    async def send(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        self._task.feed.clear()
        outcome = None
        with suppress(TimeoutError):
            async with self._cut:
                outcome = await self._complete(size, hold, meter)
        if self._cut.when() is not None:
            return Failure("repetition", "".join(self._pieces), True, outcome.bill if outcome else None)
        return outcome or Failure("timeout", "no reply in time", maybe_billed=True)

    async def _complete(self, size: bounds.Size, hold: Granted, meter: Meter) -> Reply | Failure:
        task, request, model = self._task, self._request, self._request.model
        if request.job is None:
            thinking = bounds.thinking_within(hold.output_tokens, request.output, model, hold.is_reduced)
            attempt = Attempt(
                model, request.prompt, size.bound, hold.output_tokens, thinking, {}, request.sampling, meter
            )
            return await self._provider.complete(attempt, self._put)
        job = replace(request.job, max_output_tokens=hold.output_tokens)
        if isinstance(best := await task.services.local.refine(model.name, job, self._put), Failure):
            return best
        task.record(Decided("refine", task.scrub(" ".join(best.trace))))
        return Reply(
            AssistantMessage(best.text), best.stop, Bill(best.usage), () if best.passed else best.issues
        )

    def _put(self, progress: Progress) -> None:
        self._task.feed.put(progress)
        if self._watch and isinstance(progress, TextDelta):
            self._pieces.append(progress.text)
            if self._watch.feed(progress.text):
                self._watch = None
                if applies(self._task, "repetition", "the reply repeated a sentence", has_own_event=True):
                    self._cut.reschedule(0)
