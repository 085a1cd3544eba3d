"""Defaults and their meanings are in configs/classifying.yaml."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import Positive
from tuppence.core.requests import Strict


class QuotesConfig(Strict):
    history: Annotated[Positive, Field(le=2000)]
    min_tasks: Positive
    overhead_tokens: Positive
    step_tokens: Positive
    tool_steps: Positive
