"""One task's client for the GPU engine, which sends concurrent calls as one batch."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing
from dataclasses import dataclass, field
from typing import TypeAlias

from tuppence.config.settings import Model
from tuppence.core.calls import GREEDY, Failure, OnProgress, Prompt, Reply, Sampling, TextDelta
from tuppence.core.messages import Json
from tuppence.core.text import well_formed
from tuppence.providers import openai_chat
from tuppence.providers.client import outcome_of, request_body
from tuppence.serve.engines.server_engine import sampled

Send: TypeAlias = Callable[[list[Json]], AsyncGenerator[list[tuple[int, Json | None]] | Failure, None]]
"""Takes a batch to one replica. It ends with a `Failure` if the replica is lost."""


@dataclass(slots=True)
class _Request:
    body: Json
    reader: openai_chat.ChatReader
    on_progress: OnProgress
    outcome: asyncio.Future[Reply | Failure] = field(default_factory=asyncio.Future)

    def feed(self, event: Json | None) -> None:
        if self.outcome.done():
            return
        if event is None:
            self.outcome.set_result(outcome_of(self.reader))
        elif text := self.reader.feed(event):
            self.on_progress(TextDelta(well_formed(text)))


class VllmEngine:
    """Concurrent calls go to one replica as a batch. Make one for each task, so that tasks spread over replicas."""

    batches = True

    def __init__(self, model: Model, send: Send) -> None:
        self._model = model
        self._send = send
        self._open_batch: tuple[list[_Request], asyncio.Task[None]] | None = None

    async def complete(
        self, prompt: Prompt, max_output_tokens: int, on_progress: OnProgress, sampling: Sampling = GREEDY
    ) -> Reply | Failure:
        body = request_body(openai_chat.WIRE, sampled(self._model, prompt, max_output_tokens, sampling))
        outcome = await self._ask(body, on_progress)
        if isinstance(outcome, Failure) and outcome.cause == "too_long":
            # vLLM refuses a limit that the context has no room for. Without one, it allows what room there is.
            body = {name: value for name, value in body.items() if name != self._model.traits.output_field}
            shorter = await self._ask(body, on_progress)
            if isinstance(shorter, Reply) and shorter.stop == "length":
                return Failure("too_long", "the answer does not fit after the prompt", bill=shorter.bill)
            return shorter
        return outcome

    async def _ask(self, body: Json, on_progress: OnProgress) -> Reply | Failure:
        if self._open_batch is None:
            # The task starts only after the callers that are already runnable have had their turn.
            requests: list[_Request] = []
            self._open_batch = requests, asyncio.create_task(self._run(requests))
        batch, call = self._open_batch
        batch.append(request := _Request(body, openai_chat.ChatReader(self._model), on_progress))
        try:
            return await request.outcome
        except asyncio.CancelledError:
            if all(other.outcome.done() for other in batch):
                call.cancel()
                if self._open_batch == (batch, call):
                    self._open_batch = None
            raise

    async def _run(self, batch: list[_Request]) -> None:
        self._open_batch = None
        failure = Failure("malformed", "the engine stopped without a reply")
        try:
            async with aclosing(self._send([request.body for request in batch])) as stream:
                async for events in stream:
                    if isinstance(events, Failure):
                        failure = events
                        break
                    for index, event in events:
                        batch[index].feed(event)
                    outcomes = [request.outcome for request in batch]
                    if all(o.done() for o in outcomes) and any(o.cancelled() for o in outcomes):
                        break
        except Exception as error:
            # Nobody awaits this task, so the callers are the only ones who can be told.
            failure = Failure("malformed", f"the engine's reply cannot be read: {error!r:.300}")
        finally:
            for request in batch:
                if not request.outcome.done():
                    request.outcome.set_result(failure)
