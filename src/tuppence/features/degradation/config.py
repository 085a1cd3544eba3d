"""The config of degradation."""

from typing import Self

from pydantic import model_validator

from tuppence.config.values import Positive, Seconds, Share
from tuppence.core.requests import Strict


class DegradationConfig(Strict):
    window: Positive = 20
    """How many of a profile's latest tool calls are looked at."""
    min_calls: Positive = 10
    """A profile with fewer recorded tool calls is never degraded."""
    task_errors: Positive = 3
    """The most broken calls that count from one task, so that a runaway cannot pause the rest."""
    cautious_from: Share = 0.3
    """The share of broken calls at which guessed budgets stop growing."""
    supervised_above: Share = 0.5
    """Above this share of broken calls, only read tools may be used."""
    paused_above: Share = 0.75
    """Above this share of broken calls, the profile is paused."""
    quiet_s: Seconds = 3600
    """After this long without a broken call, the profile is no longer degraded."""

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if self.min_calls > self.window:
            raise ValueError("min_calls is above window, so it is never reached; lower it")
        return self
