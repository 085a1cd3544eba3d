"""The config of retries, deferral and breakers."""

from tuppence.config.values import Count, Positive, Seconds
from tuppence.core.requests import Strict


class RetriesConfig(Strict):
    model: Count = 3
    """Further attempts after a busy or broken reply."""
    read_tool: Count = 3
    """After a read tool breaks or times out."""
    write_tool: Count = 1
    """Only if the write is idempotent, or raised NotRun."""
    base_s: Seconds = 1
    """The first back-off, which then doubles, with full jitter."""
    max_s: Seconds = 30
    """The longest back-off."""
    max_in_flight: Positive = 10
    """Retries at once, across the cluster."""
    max_waiting: Positive = 200
    """Calls waiting for a turn; any more are deferred."""
    max_wait_s: Seconds = 60
    """For a turn, or for a Retry-After, before the task is deferred."""
    backup_wait_s: Seconds = 10
    """In place of max_wait_s when another model can stand in."""
    lease_s: Seconds = 15
    """A loop that is silent for this long loses its turns."""


class DeferralConfig(Strict):
    first_s: Seconds = 15
    """The first wait, which then doubles."""
    max_s: Seconds = 300
    """The longest wait."""
    deadline_s: Seconds = 21_600
    """A task fails after this long without a reply."""
    max_parts: Positive = 5
    """Into which a profile with `split: true` divides a task for a cheaper model."""


class BreakersConfig(Strict):
    failures: Positive = 3
    """Infrastructure failures in a row that open one."""
    open_s: Seconds = 300
    """Until its one probe."""
    health_every_s: Seconds = 1800
    """Between checks of the tools that declare one."""
