"""Defaults and their meanings are in configs/compaction.yaml."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import Count, Names, Positive, Seconds, Share
from tuppence.core.requests import Strict


class CompactionConfig(Strict):
    window_share: Annotated[Share, Field(gt=0)]
    degraded_replies: Positive
    payback: Annotated[float, Field(ge=0, le=10**6)]
    min_saving_tokens: Positive
    keep_messages: Positive
    large_result_tokens: Annotated[Positive, Field(ge=100)]
    shown_result_tokens: Annotated[Positive, Field(ge=100)]
    result_share: Annotated[Share, Field(gt=0)]
    log_chars: Count
    writes_chars: Count
    names_chars: Count
    snapshot_share: Share
    summary: bool
    summary_tokens: Positive
    summary_input_chars: Positive
    wait_s: Seconds
    chatter: Names
    rule_words: Names
