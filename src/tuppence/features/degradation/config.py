"""The config of degradation."""

from typing import Self

from pydantic import model_validator

from tuppence.config.values import Positive, Seconds, Share
from tuppence.core.requests import Strict


class DegradationConfig(Strict):
    window: Positive = 20
    """How many calls are looked at."""
    min_calls: Positive = 10
    """With fewer, a profile is not restrained."""
    task_errors: Positive = 3
    """The most that one task adds, so that a runaway cannot pause the rest."""
    cautious_from: Share = 0.3
    """The share at which guessed budgets stop growing."""
    supervised_above: Share = 0.5
    """The share that also leaves only the read tools."""
    paused_above: Share = 0.75
    """The share that pauses the profile."""
    quiet_s: Seconds = 3600
    """Without a broken call, after which the profile is back to full."""

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if self.min_calls > self.window:
            raise ValueError("min_calls is above window, so it is never reached; lower it")
        return self
