"""Defaults and their meanings are in configs/search.yaml."""

from typing import Annotated

from pydantic import AfterValidator, Field, ValidationInfo

from tuppence.config.values import Count, Seconds, Share, config_folder, model_source
from tuppence.core.requests import Strict


def _folder_beside_config(model: str, info: ValidationInfo) -> str:
    return model_source(model, config_folder(info))


class SearchConfig(Strict):
    model: Annotated[str, Field(min_length=1, max_length=250), AfterValidator(_folder_beside_config)] | None
    wait_s: Seconds
    retry_s: Seconds
    word_share: Share
    token_share: Share
    clause_share: Share
    task_weight: Share
    latest_weight: Share
    uses_per_tool: Count
