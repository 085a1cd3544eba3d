"""The config of the embedded engine."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import Positive, Seconds
from tuppence.core.requests import Strict


class EmbeddedConfig(Strict):
    model: Annotated[str, Field(min_length=1)] = "HuggingFaceTB/SmolLM2-360M-Instruct"
    """The chat model, as a Hugging Face name or a folder."""
    quantize: str | None = None
    """A mistral.rs quantisation type such as Q4K; null is full precision."""
    context_tokens: Positive = 4096
    """The model's context window."""
    max_output_tokens: Positive = 512
    """The output limit of one reply."""
    write_tools: bool = False
    """Whether the model may call tools that write; otherwise it gets only read-only ones."""
    idle_unload_s: Seconds = 600
    """The idle time after which the model is unloaded from memory."""


EMBEDDED = "embedded"
"""The name by which tiers refer to the embedded engine."""
