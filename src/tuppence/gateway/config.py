"""The config of retries, deferral and breakers."""

from tuppence.config.values import Count, Positive, Seconds
from tuppence.core.requests import Strict


class RetriesConfig(Strict):
    model: Count = 3
    """How many times a model call is retried after a busy or broken reply."""
    read_tool: Count = 3
    """How many times a read tool is retried after it breaks or times out."""
    write_tool: Count = 1
    """How many times a write tool is retried, and only if it is idempotent or raised NotRun."""
    base_s: Seconds = 1
    """The wait before the first retry, which then doubles, with full jitter."""
    max_s: Seconds = 30
    """The longest back-off before a retry."""
    max_in_flight: Positive = 10
    """How many retries may run at once, across the cluster."""
    max_waiting: Positive = 200
    """How many calls may wait to be retried; any more are deferred."""
    max_wait_s: Seconds = 60
    """The longest that a call waits for a retry slot or a Retry-After, before its task is deferred."""
    backup_wait_s: Seconds = 10
    """Replaces retries.max_wait_s when the task can fall back to another model."""
    lease_s: Seconds = 15
    """A loop that is silent for this long loses its retry slots."""


class DeferralConfig(Strict):
    first_s: Seconds = 15
    """How long a task is first deferred when no model answers. The wait then doubles."""
    max_s: Seconds = 300
    """The longest that a task is deferred at a time when no model answers."""
    deadline_s: Seconds = 21_600
    """A deferred task fails after this long without a reply from any model."""
    max_parts: Positive = 5
    """The most parts into which a profile with `split: true` divides a task for a cheaper model."""


class BreakersConfig(Strict):
    failures: Positive = 3
    """How many infrastructure failures in a row open a breaker."""
    open_s: Seconds = 300
    """How long a breaker stays open before it lets one probe through."""
    health_every_s: Seconds = 1800
    """The time between health checks, for the tools that declare one."""
