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
    payback: Annotated[float, Field(ge=0, le=10**6)] = 1
    """Compact when re-reading has cost this many times what rebuilding the cache would."""
    min_saving_tokens: Positive = 1000
    """Never compact only for money unless each later request is this much shorter."""
    keep_messages: Positive = 6
    """This many of the latest messages are never compacted, rounded up to whole steps."""
    large_result_tokens: Annotated[Positive, Field(ge=100)] = 2500
    """Of a longer tool result only the start and the end are shown. It is also the size of a page of Recall."""
    shown_result_tokens: Annotated[Positive, Field(ge=100)] = 2500
    """The most that is shown of a large result, and never over three quarters of it."""
    result_share: Annotated[Share, Field(gt=0)] = 0.125
    """The most of a model's window that one result may take; on a small model it lowers the limits on results."""
    log_chars: Count = 1500
    """The length of a snapshot's list of calls and their results."""
    writes_chars: Count = 8000
    """The room in a snapshot for listing older writes. Those that do not fit are only counted."""
    names_chars: Count = 4000
    """The length of a snapshot's index of paths, ids and names."""
    snapshot_share: Share = 0.1
    """The most of a model's window that a snapshot may take; on a small model it lowers the snapshot's limits."""
    summary: bool = False
    """Whether a helper model adds a summary to each snapshot, paid for from the task's budget."""
    summary_tokens: Positive = 300
    """The output limit of a snapshot's summary."""
    summary_input_chars: Positive = 24_000
    """The most that the helper reads to write a snapshot's summary."""
    wait_s: Seconds = 5
    """How long a loop waits for the Compressor before it makes the snapshot itself."""
    chatter: Names
    """A person's message is dropped only if it holds nothing but these phrases."""
    rule_words: Names
    """A sentence of a summary that holds one of these is left out, since only people set rules."""
