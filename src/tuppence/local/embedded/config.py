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
    model: Annotated[str, Field(min_length=1)]
    quantize: str | None
    context_tokens: Positive
    max_output_tokens: Positive
    write_tools: bool
    idle_unload_s: Seconds


EMBEDDED = "embedded"
"""The name by which tiers refer to the embedded engine."""
