"""The journal's entries on calibrating costly tool calls. A field may be added with a default but not renamed."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from tuppence.core.messages import Json

Action: TypeAlias = Literal["refuse", "downgrade", "defer", "batch", "skip", "ask", "run", "reopen"]


@dataclass(frozen=True, slots=True)
class ToolRecord:
    """How a tool's latest calls went."""

    calls: int = 0
    failures: int = 0
    mean_s: float = 0

    @property
    def failure_rate(self) -> float:
        return self.failures / self.calls if self.calls else 0


@dataclass(frozen=True, slots=True)
class CheaperCall:
    tool: str
    arguments: Json


@dataclass(frozen=True, slots=True)
class Rating:
    """A helper model's opinion of a call. It decides nothing."""

    benefit: float
    necessity: float
    when: Literal["now", "later", "batch"] = "now"
    cheaper: CheaperCall | None = None
    assumption: str = ""
    """What has to be assumed if the call is not made."""


@dataclass(frozen=True, slots=True)
class Calibrated:
    key: str
    tool: str
    action: Action
    reason: str
    step: int = 0
    call: str = ""
    """The tool and its arguments, cut short for people and models to read."""
    signature: str = ""
    """The same for calls to one tool with equal arguments."""
    price_nanousd: int = 0
    rating: Rating | None = None
    rated_step: int | None = None
    """When the helper was asked. It may have given no rating."""
    applied: bool = True
    type: Literal["calibrated"] = "calibrated"
