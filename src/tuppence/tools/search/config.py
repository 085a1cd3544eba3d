"""The config of the tool search."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from tuppence.config.values import Count, Seconds, Share, config_folder, model_source
from tuppence.core.requests import Strict


def _folder_beside_config(model: str, info: ValidationInfo) -> str:
    return model_source(model, config_folder(info))


class SearchConfig(Strict):
    model: (
        Annotated[str, Field(min_length=1, max_length=250), AfterValidator(_folder_beside_config)] | None
    ) = "Xenova/all-MiniLM-L6-v2"
    """The sentence model that finds tools and facts: a Hugging Face name or a folder; null goes by words alone."""
    wait_s: Seconds = 15
    """How long a search waits for the model to load and embed the tools; then it goes by words until ready."""
    retry_s: Seconds = 300
    """The wait before a model that failed to load is tried again."""
    word_share: Share = 0.17
    """The share of a score that comes from shared words (BM25); the rest comes from meaning."""
    token_share: Share = 0.35
    """The share of the score for meaning that comes from the query's closest single token."""
    clause_share: Share = 0.25
    """The share of a score that comes from the query's closest clause."""
    task_weight: Share = 0.15
    """The weight of the task's request in a score, where the query counts 1."""
    latest_weight: Share = 0.1
    """The weight of the words of the latest tool result, where the query counts 1."""
    uses_per_tool: Count = 30
    """How many recent queries that led to a successful call are kept for each tool; 0 turns learning off."""
