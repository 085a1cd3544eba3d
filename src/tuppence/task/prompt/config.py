"""The config of what a model is sent."""

from tuppence.config.values import Count, Positive
from tuppence.core.requests import Strict


class PromptConfig(Strict):
    block_chars: Positive = 4000
    """For each of SOUL.md, AGENTS.md, TOOLS.md, CONTEXT.md, the lessons and the two catalogues."""
    memory_chars: Positive = 8000
    """For MEMORY.md."""
    total_chars: Positive = 16_000
    """For those blocks and the memory together; the longest give way first."""
    resident_tools: Count | None = None
    """How many are sent in full; with null, tools are deferred only where that saves money or room."""
    catalogue_lines: Positive = 50
    """Deferred tools that are named in the system prompt."""
    revealed_tools: Count = 3
    """The best matches for the task, sent in full with its first message."""
    search_results: Positive = 10
    """The most tools that one search returns."""
    schema_chars: Positive = 12_000
    """Of one search's results; later ones get a line and no schema."""
