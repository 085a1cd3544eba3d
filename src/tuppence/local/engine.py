"""The interface that every local engine implements."""

from typing import Protocol

from tuppence.core.calls import GREEDY, Failure, OnProgress, Prompt, Reply, Sampling


class Engine(Protocol):
    @property
    def batches(self) -> bool:
        """Whether overlapping calls run together. If not, they take turns."""
        ...

    async def complete(
        self, prompt: Prompt, max_output_tokens: int, on_progress: OnProgress, sampling: Sampling = GREEDY
    ) -> Reply | Failure:
        """Answer one prompt. Calls may overlap, and cancelling one leaves the engine usable."""
        ...
