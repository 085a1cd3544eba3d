"""Requests for holds, the ledger's verdicts on them, and their settlements."""

from dataclasses import dataclass, field, replace
from math import ceil
from typing import Literal, TypeAlias

from tuppence.core.calls import CacheUse, Usage
from tuppence.core.prices import pico_to_nano

Role: TypeAlias = Literal["main", "helper", "judge", "extract", "tool", "probe", "embedding"]
ORDINARY, OFF_PEAK = "ordinary", "off_peak"
"""The routes of a call that is answered at once. A provider's traits name its slow ones."""


@dataclass(frozen=True, slots=True)
class Caps:
    daily_nanousd: int
    monthly_nanousd: int
    timezone: str | None = None
    """Left out, the zone stays what it was: at first, the machine's."""
    daily_calls: int | None = None
    surge_calls: int | None = None
    """This many paid calls within `surge_s` are an unusual rate."""
    surge_s: float = 0


@dataclass(frozen=True, slots=True)
class HoldRequest:
    """The worst case of one attempt: a fixed part, and a part that shrinks with the output limit."""

    attempt_id: str
    role: Role
    model: str
    fixed_picousd: int
    output_rate: int = 0
    max_output_tokens: int = 0
    min_output_tokens: int = 0
    basis: str = ""
    """Names the settings that the worst case rests on. Correcting them ends a widening."""
    keep_back_nanousd: int = 0
    """The part of the task's own limit that this attempt must leave for the closing summary."""
    provider: str = ""
    """Of a paid model. Its calls share a limit on what one outage can make the ledger presume."""
    route: str = ORDINARY
    price_factor: float = 1
    """The route's price, as a share of the ordinary one. The worst case already includes it."""

    def worst_nanousd(self, output_tokens: int) -> int:
        return pico_to_nano(self.fixed_picousd + self.output_rate * output_tokens)

    def widened(self, factor: float) -> "HoldRequest":
        if factor == 1:
            return self
        return replace(
            self, fixed_picousd=ceil(self.fixed_picousd * factor), output_rate=ceil(self.output_rate * factor)
        )


@dataclass(frozen=True, slots=True)
class Granted:
    output_tokens: int
    nanousd: int
    is_reduced: bool = False
    """The limit is low because calls have gone unanswered, and not for want of money."""
    type: Literal["granted"] = "granted"


Limit: TypeAlias = Literal["month", "day", "key", "batch", "schedule", "hook", "task", "parent", "calls"]


@dataclass(frozen=True, slots=True)
class Refused:
    """Not even the smallest form of the attempt fits under `limit`, whatever becomes of calls in flight."""

    limit: Limit
    cap_nanousd: int
    room_nanousd: int
    needed_nanousd: int
    resets_at: float | None = field(default=None, compare=False)
    """When the limit next makes room by itself, if it ever does."""
    for_waves: bool = False
    """The attempt would fit but for what waves hold, which may take hours to be settled."""
    period: Literal["day", "month"] | None = field(default=None, compare=False)
    """What the limit is for, unless it is for good."""
    type: Literal["refused"] = "refused"


@dataclass(frozen=True, slots=True)
class Blocked:
    """The attempt would fit but for other holds. `shared` if they are on a limit that binds every task."""

    shared: bool
    queue: str = field(default="", compare=False)
    """What it waits for. While a hold is blocked, so is a larger one in the same queue."""
    after: int = field(default=0, compare=False)
    """The number of the last attempt that was granted before it began to wait."""
    recheck_s: float | None = field(default=None, compare=False)
    """Where time alone will make room."""
    type: Literal["blocked"] = "blocked"


@dataclass(frozen=True, slots=True)
class Doubted:
    """The model has left calls unanswered, and must first answer a probe. With no wait, one may be sent now."""

    wait_s: float = 0
    type: Literal["doubted"] = "doubted"


Verdict: TypeAlias = Granted | Refused | Blocked | Doubted


Outcome: TypeAlias = Literal["settled", "released", "presumed"]


@dataclass(frozen=True, slots=True)
class Settlement:
    attempt_id: str
    outcome: Outcome
    cost_nanousd: int = 0
    """For a presumed attempt, the most that it can have cost, where that is known. Otherwise it costs its hold."""
    usage: Usage | None = None
    cache: CacheUse = field(default_factory=CacheUse)
    answered: bool | None = None
    """False where the provider failed to say what it billed. None where the attempt says nothing of the provider."""
