"""The engine for a server that the user already runs: Ollama, llama.cpp, vLLM or any like them."""

import asyncio

from tuppence.config.settings import Model
from tuppence.core.calls import GREEDY, Failure, OnProgress, Prompt, Reply, Sampling
from tuppence.gateway import bounds
from tuppence.providers.base import Attempt, Provider

MIN_OUTPUT_TOKENS = 64


class ServerEngine:
    def __init__(self, model: Model, provider: Provider, limit_s: float) -> None:
        self._model = model
        self._provider = provider
        self._limit_s = limit_s

    @property
    def batches(self) -> bool:
        return self._model.batches

    async def complete(
        self, prompt: Prompt, max_output_tokens: int, on_progress: OnProgress, sampling: Sampling = GREEDY
    ) -> Reply | Failure:
        model = self._model
        # Some servers silently cut a prompt that is too long.
        tokens = bounds.measure(prompt, model).estimate
        if (room := model.context_tokens - tokens) < min(max_output_tokens, MIN_OUTPUT_TOKENS):
            return Failure("too_long", f"about {tokens:,} tokens, of {model.context_tokens:,}")
        attempt = sampled(model, prompt, min(max_output_tokens, room), sampling)
        try:
            async with asyncio.timeout(self._limit_s):
                return await self._provider.complete(attempt, on_progress)
        except TimeoutError:
            return Failure("timeout", "the reply went on too long")


def sampled(model: Model, prompt: Prompt, max_output_tokens: int, sampling: Sampling) -> Attempt:
    return Attempt(model, prompt, bounds.measure(prompt, model).bound, max_output_tokens, sampling=sampling)
