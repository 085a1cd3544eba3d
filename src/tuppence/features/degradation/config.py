"""The config of degradation."""

from typing import Self

from pydantic import model_validator

from tuppence.config.values import Positive, Seconds, Share
from tuppence.core.requests import Strict


class DegradationConfig(Strict):
    window: Positive
    min_calls: Positive
    task_errors: Positive
    cautious_from: Share
    supervised_above: Share
    paused_above: Share
    quiet_s: Seconds

    @model_validator(mode="after")
    def _can_be_reached(self) -> Self:
        if self.min_calls > self.window:
            raise ValueError("min_calls is above window, so it is never reached; lower it")
        return self
