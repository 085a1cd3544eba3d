"""One request to a model, and the ways in which it can end."""

from collections.abc import Callable
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Literal, TypeAlias

from tuppence.core.messages import AssistantMessage, Json, Message, ToolSpec


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts in four disjoint parts. `output` includes thinking."""

    input: int = 0
    cache_write: int = 0
    cache_read: int = 0
    output: int = 0

    @property
    def prompt(self) -> int:
        return self.input + self.cache_write + self.cache_read


@dataclass(frozen=True, slots=True)
class CacheUse:
    hit_rate: float | None = None
    """The share of the prompt that was read from the cache. None where the provider does not say."""
    miss: str | None = None
    """Why the part that had been sent before was not read."""


@dataclass(frozen=True, slots=True)
class Prompt:
    """Everything that a model reads."""

    system: str
    messages: tuple[Message, ...]
    tools: tuple[ToolSpec, ...] = ()
    cache: bool = False
    """Whether a later request is likely to extend this one, so that a cache write pays."""


@dataclass(frozen=True, slots=True)
class Sampling:
    temperature: float = 0.0
    top_p: float | None = None
    schema: Json | None = None
    """A JSON Schema to which the text is constrained. A reply cut short by its limit can still break it."""


GREEDY = Sampling()


@dataclass(frozen=True, slots=True)
class Bill:
    """What a provider reported about the cost of one attempt."""

    usage: Usage
    thinking_tokens: int | None = None
    """The part of `usage.output` that was thinking, where the provider says."""
    reported_nanousd: int | None = None
    terms: dict[str, str] = field(default_factory=dict)
    """Reported conditions that can change the rate, such as the service tier."""
    reports_cache: bool = field(default=False, compare=False)
    long_write_tokens: int | None = field(default=None, compare=False)
    """The part of `usage.cache_write` that is kept for longer, and costs more, where the provider says."""
    long_write_factor: Decimal = Decimal(2)
    """The price of such a write, as a multiple of that of plain input."""
    searches: int = 0
    """The uses of the provider's web search."""


@dataclass(slots=True)
class Meter:
    """Holds the counts from the start of a stream, so that they survive a reply that is cut short."""

    begun: Bill | None = None


Stop: TypeAlias = Literal["end", "length", "refusal", "bad_calls"]
"""Why a reply ended. After anything but `end`, none of its tool calls may run."""


@dataclass(frozen=True, slots=True)
class Reply:
    """A reply that arrived whole."""

    message: AssistantMessage
    stop: Stop
    bill: Bill | None
    """None when the usage never came."""
    shortcomings: tuple[str, ...] | None = None
    """For the best of several local tries: what is still wrong with it."""


Cause: TypeAlias = Literal[
    "busy",
    "unreachable",
    "timeout",
    "malformed",
    "no_credit",
    "bad_key",
    "bad_request",
    "too_long",
    "refusal",  # By the provider's filter.
    "bad_call",  # The model wrote a tool call that the provider could not read.
    "barred",  # Not sent, because of a breaker or a shared back-off.
    "repetition",  # Cut short by us.
]


@dataclass(frozen=True, slots=True)
class Failure:
    """An attempt that gave no usable reply."""

    cause: Cause
    detail: str
    maybe_billed: bool = False
    """The provider may have done the work. Without a `bill`, the hold is then presumed spent."""
    bill: Bill | None = None
    retry_after_s: float | None = None
    rate_limited: bool = False
    """A 429: the provider is well, and wants fewer calls."""
    status: int | None = field(default=None, compare=False)
    """Of an HTTP error."""
    excess_tokens: int = 0
    """By how much the prompt and the output limit together were too long, where the provider says."""


@dataclass(frozen=True, slots=True)
class TextDelta:
    text: str


@dataclass(frozen=True, slots=True)
class Loading:
    """Progress while a local model is downloaded or loaded. `total_bytes` is 0 when there is no measure."""

    what: str
    done_bytes: int = 0
    total_bytes: int = 0


Progress: TypeAlias = TextDelta | Loading
OnProgress: TypeAlias = Callable[[Progress], None]
