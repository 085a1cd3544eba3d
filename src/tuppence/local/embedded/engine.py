"""The embedded engine: a small model on this machine's CPU, used when no other model can answer."""

import asyncio
import json
import logging
from dataclasses import replace
from pathlib import Path

from tuppence.core.calls import (
    GREEDY,
    Bill,
    Failure,
    Loading,
    OnProgress,
    Progress,
    Prompt,
    Reply,
    Sampling,
    Usage,
)
from tuppence.core.messages import AssistantMessage, Json
from tuppence.local.embedded import chat, labels, tool_choice
from tuppence.local.embedded.process import WorkerProcess
from tuppence.local.embedded.wire import EngineError, Generate, Generated, Load
from tuppence.tools.memory import MEMORY_TOOLS
from tuppence.tools.search.embedder import Embedder, EmbedderUnavailable

log = logging.getLogger(__name__)

_REPORT_EVERY_S = 0.25
_REPETITION_PENALTY = 1.05
"""For free text only. It counts the prompt's words too, so it spoils facts that have to be copied."""
_MAX_CHARS_PER_TOKEN = 16
"""Far above any real text, so that a huge prompt is refused without loading a tokenizer."""


class EmbeddedEngine:
    """Loads its model on first use and serves callers in turn, all on one event loop."""

    batches = False

    def __init__(
        self,
        model: str,
        *,
        quantize: str | None,
        context_tokens: int,
        cache_dir: Path,
        sentence_model: str | None = None,
    ) -> None:
        self._load = Load(model, quantize, context_tokens, str(cache_dir))
        self._embedder = Embedder(sentence_model) if sentence_model else None
        self._worker: WorkerProcess | None = None
        self._starting: asyncio.Task[WorkerProcess | EngineError] | None = None
        self._loading = Loading(f"Loading {model}")
        self._turn = asyncio.Lock()

    async def complete(
        self, prompt: Prompt, max_output_tokens: int, on_progress: OnProgress, sampling: Sampling = GREEDY
    ) -> Reply | Failure:
        try:
            self._check(prompt, max_output_tokens)
            if sampling.schema is not None:
                schema = await self._with_labels_chosen(sampling.schema, prompt)
                if schema != sampling.schema and "enum" in schema:
                    return Reply(AssistantMessage(json.dumps(schema["enum"][0])), "end", Bill(Usage()))
                sampling = replace(sampling, schema=schema)
            await self._ready(on_progress)
            async with self._turn:
                # The caller before this one may have been cancelled, which ends the worker.
                worker = await self._ready(on_progress)
                return await _reply(worker, prompt, max_output_tokens, on_progress, sampling)
        except EngineError as error:
            return Failure(error.cause, error.detail)

    async def close(self) -> None:
        """Free the model's memory once running calls have ended. A later call loads it again."""
        async with self._turn:
            if self._starting:
                self._starting.cancel()
                await asyncio.wait([self._starting])
            if self._worker:
                await self._worker.close()

    async def _with_labels_chosen(self, schema: Json, prompt: Prompt) -> Json:
        if self._embedder is None or not labels.has_topics(schema):
            return schema
        try:
            return await asyncio.to_thread(
                labels.narrowed, schema, chat.turns(prompt.messages)[-1], self._embedder
            )
        except EmbedderUnavailable as error:
            log.warning("labels are left to the language model, which chooses badly: %s", error)
            return schema

    def _check(self, prompt: Prompt, max_output_tokens: int) -> None:
        if max_output_tokens < 1:
            raise EngineError("bad_request", f"The output limit must be positive, not {max_output_tokens}.")
        if not prompt.messages:
            raise EngineError("bad_request", "The prompt has no messages.")
        chars = chat.size_chars(prompt)
        if chars > self._load.context_tokens * _MAX_CHARS_PER_TOKEN:
            raise EngineError(
                "too_long",
                f"The prompt has {chars:,} characters and the embedded model reads "
                f"{self._load.context_tokens:,} tokens. Shorten it, or use a larger model.",
            )

    async def _ready(self, on_progress: OnProgress) -> WorkerProcess:
        if self._worker and self._worker.alive:
            return self._worker
        if self._starting is None or self._starting.done():
            self._loading = Loading(f"Loading {self._load.model}")
            # A task of its own, so that one caller's cancellation does not end the download for the rest.
            self._starting = asyncio.create_task(self._start())
        starting = self._starting
        while not starting.done():
            on_progress(self._loading)
            await asyncio.wait([starting], timeout=_REPORT_EVERY_S)
        if starting.cancelled():
            raise EngineError("unreachable", "The embedded engine was closed while it was loading.")
        outcome = starting.result()
        if isinstance(outcome, EngineError):
            raise outcome
        return outcome

    async def _start(self) -> WorkerProcess | EngineError:
        def note(progress: Progress) -> None:
            assert isinstance(progress, Loading)
            self._loading = progress

        if self._worker:
            await self._worker.close()
        try:
            self._worker = await WorkerProcess.start(self._load, note)
        except EngineError as error:
            return error
        return self._worker


async def _reply(
    worker: WorkerProcess, prompt: Prompt, max_tokens: int, on_progress: OnProgress, sampling: Sampling
) -> Reply:
    """Ask which tool to call, if any, and only then for text: a small model does one thing at a time."""
    turns = chat.turns(prompt.messages)
    if sampling.schema is None and (
        told := [r for call, r in turns[-1].results if call.name in MEMORY_TOOLS]
    ):
        # The result says what became of the order, and the model would only garble it.
        return Reply(AssistantMessage(told[-1].content), "end", Bill(Usage()))
    passes: list[Generated] = []
    offered = tool_choice.offer(prompt.tools, turns)
    if offered.tools:
        question = Generate(
            tool_choice.render(offered.tools, turns), max_tokens, grammar=tool_choice.grammar(offered)
        )
        choice = await worker.generate(question, lambda _: None)
        passes.append(choice)
        max_tokens -= choice.output_tokens
        if not choice.cut_short and (call := tool_choice.parse(choice.text)):
            return Reply(AssistantMessage(tool_calls=(call,)), "end", _bill(passes))
        if choice.cut_short or max_tokens < 1:
            return Reply(AssistantMessage(), "length", _bill(passes))
    request = Generate(chat.render(prompt.system, turns), max_tokens, sampling.temperature, sampling.top_p)
    if sampling.schema is not None:
        request = replace(request, grammar=f"start: {tool_choice.json_rule(sampling.schema)}")
    elif not turns[-1].results:
        request = replace(request, repetition_penalty=_REPETITION_PENALTY)
    answer = await worker.generate(request, on_progress)
    return Reply(
        AssistantMessage(answer.text), "length" if answer.cut_short else "end", _bill([*passes, answer])
    )


def _bill(passes: list[Generated]) -> Bill:
    return Bill(Usage(input=sum(p.input_tokens for p in passes), output=sum(p.output_tokens for p in passes)))
