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
    """A Hugging Face name or a folder; null searches by words alone, and downloads nothing."""
    wait_s: Seconds = 15
    """For the model to be fetched and to read the tools; then tasks go on by words until it is ready."""
    retry_s: Seconds = 300
    """Before a model that could not be had is tried again."""
    word_share: Share = 0.17
    """Of a score that comes from shared words (BM25); the rest comes from meaning."""
    token_share: Share = 0.35
    """Of the meaning that comes from the query's closest single token."""
    clause_share: Share = 0.25
    """Of a score that comes from the query's closest clause."""
    task_weight: Share = 0.15
    """Of the task's request in a score, where the query counts 1."""
    latest_weight: Share = 0.1
    """Of the words of the latest tool result, where the query counts 1."""
    uses_per_tool: Count = 30
    """The newest queries after which a tool worked; 0 learns nothing and stores nothing."""
