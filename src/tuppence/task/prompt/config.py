"""The sections on what a model is sent. Defaults and their meanings are in configs/context.yaml."""

from tuppence.config.values import Count, Positive
from tuppence.core.requests import Strict


class PromptConfig(Strict):
    block_chars: Positive
    memory_chars: Positive
    total_chars: Positive
    resident_tools: Count | None
    catalogue_lines: Positive
    revealed_tools: Count
    search_results: Positive
    schema_chars: Positive
