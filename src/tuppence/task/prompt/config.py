"""The config of what a model is sent."""

from tuppence.config.values import Count, Positive
from tuppence.core.requests import Strict


class PromptConfig(Strict):
    block_chars: Positive = 4000
    """The size limit of each of SOUL.md, AGENTS.md, TOOLS.md, CONTEXT.md, the lessons and the two catalogues."""
    memory_chars: Positive = 8000
    """The size limit of MEMORY.md in the system prompt."""
    total_chars: Positive = 16_000
    """The size limit of the notes, memory, lessons and catalogues together; the longest are cut first."""
    resident_tools: Count | None = None
    """How many tools are sent in full; with null, tools are deferred only where that saves money or room."""
    catalogue_lines: Positive = 50
    """How many deferred tools are named in the system prompt."""
    revealed_tools: Count = 3
    """How many of the deferred tools that best match a task are sent in full with its first message."""
    search_results: Positive = 10
    """The most tools that one search returns."""
    schema_chars: Positive = 12_000
    """The size limit of the schemas from one tool search; later results get a line and no schema."""
