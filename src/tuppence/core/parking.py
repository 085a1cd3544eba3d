"""A call that is parked to go by a slower, cheaper route, and the wave in which it goes."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from tuppence.core.calls import Reply
from tuppence.core.holds import HoldRequest, Settlement


@dataclass(frozen=True, slots=True)
class ParkedCall:
    id: str
    hold: HoldRequest
    """Taken when the call joins a wave."""
    body: str
    """The request's JSON, in ASCII. It is sent with the output limit that its hold pays for."""
    at: float
    send_by: float
    """After this it is too late to join a wave."""
    give_up_at: float
    """Its wave is then cancelled, which leaves time for the ordinary route."""


@dataclass(frozen=True, slots=True)
class CallEnd:
    """What a task finds when it wakes."""

    reason: str
    reply: Reply | None = None
    hurry: bool = True
    """Without a reply: whether the step goes by the ordinary route, or may try another slow one."""


@dataclass(frozen=True, slots=True)
class CallResult:
    settlement: Settlement
    end: CallEnd
    may_repeat: bool = False
    """It was not billed, and another wave may answer it."""


WaveOutcome: TypeAlias = Literal["collected", "late", "unsent", "refused", "lost"]


@dataclass(frozen=True, slots=True)
class Wave:
    """Calls to one model that are sent together."""

    id: str
    provider: str
    model: str
    route: str
    size: int
    made_at: float
    mark: str | None
    """What finds it again at the provider. It is stored before the wave is sent, so None means that it was not."""
    remote_ids: tuple[str, ...]
    """The provider's id for it or, unless `is_sure`, those of the batches that it may be."""
    is_sure: bool
    trouble_since: float | None
    """Since when the provider has not been able to say how it stands."""
    outcome: WaveOutcome | None
