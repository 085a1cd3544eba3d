"""The config of compaction. Tokens are estimated as UTF-8 bytes over four."""

from typing import Annotated

from pydantic import Field

from tuppence.config.values import Count, Names, Positive, Seconds, Share
from tuppence.core.requests import Strict


class CompactionConfig(Strict):
    window_share: Annotated[Share, Field(gt=0)] = 0.7
    """Compact when a request would fill this much of the model's window."""
    degraded_replies: Positive = 2
    """Compact when this many replies have been discarded since the last time."""
    payback: Annotated[float, Field(ge=0, le=10**6)] = 1.5
    """Compact when re-reading has cost this many times what rebuilding the cache would."""
    min_saving_tokens: Positive = 1000
    """Never compact only for money unless each later request is this much shorter."""
    keep_messages: Positive = 6
    """The latest stay as they are, in whole steps."""
    large_result_tokens: Annotated[Positive, Field(ge=100)] = 2500
    """A longer result is shown by its two ends; also one page of Recall."""
    shown_result_tokens: Annotated[Positive, Field(ge=100)] = 4000
    """The most of those two ends together; they are never over three quarters of the result."""
    result_share: Annotated[Share, Field(gt=0)] = 0.125
    """On a small model both shrink, so that one result takes at most this much of its window."""
    log_chars: Count = 1500
    """Of a snapshot's list of calls and their results."""
    writes_chars: Count = 8000
    """Writes may make that list this long, and are only counted beyond it."""
    names_chars: Count = 4000
    """Of its index of paths, ids and names."""
    snapshot_share: Share = 0.1
    """On a small model these shrink, so that a snapshot takes at most this much of its window."""
    summary: bool = False
    """A helper model adds a summary, which is paid for from the task's budget."""
    summary_tokens: Positive = 300
    """The output limit of that summary."""
    summary_input_chars: Positive = 24_000
    """The most that the helper reads for it."""
    wait_s: Seconds = 5
    """For the Compressor, after which a loop makes the snapshot itself."""
    chatter: Names
    """A person's message is dropped only if it holds nothing but these."""
    rule_words: Names
    """A sentence of a summary that holds one is left out, since only people set rules."""
