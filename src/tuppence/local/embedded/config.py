"""The config of the embedded engine."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import (
    Positive,
    Seconds,
)
from tuppence.core.requests import Strict
from tuppence.task.config import ProfileConfig as ProfileConfig


class EmbeddedConfig(Strict):
    model: Annotated[str, Field(min_length=1)] = "HuggingFaceTB/SmolLM2-360M-Instruct"
    """A Hugging Face name or a folder."""
    quantize: str | None = None
    """A mistral.rs type such as Q4K; null is full precision."""
    context_tokens: Positive = 4096
    """Its window."""
    max_output_tokens: Positive = 512
    """The output limit of one reply."""
    write_tools: bool = False
    """It drives only read-only tools unless this is set."""
    idle_unload_s: Seconds = 600
    """The model leaves memory after so long without work."""


EMBEDDED = "embedded"
"""The name by which tiers refer to the embedded engine."""
