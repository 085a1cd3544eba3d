"""What a test can tell the simulated provider to do with a request."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from .billing import Tokens, Usd, usd
from .request import Request


@dataclass(frozen=True)
class Call:
    """A tool call. Arguments given as a string are sent as they are, valid JSON or not."""

    name: str
    arguments: Mapping[str, Any] | str = field(default_factory=dict)
    id: str | None = None


@dataclass(frozen=True)
class Say:
    """An answer. It is billed in full when accepted, whether or not the client stays for it."""

    text: str = ""
    calls: Sequence[Call] = ()
    thinking: str = ""
    thinking_tokens: int = 0
    """Defaults to the size of `thinking`; real models think more than they show."""
    output_tokens: int | None = None
    """The whole output, thinking included. Defaults to the size of the content."""
    tokens: Tokens | None = None
    """Replaces all counting and caching. The output limit still applies."""
    delay_s: float = 0
    """The wait before the response starts."""
    stop: str | None = None
    """A stop reason as Anthropic or Chat names it, such as `refusal` or `length`."""
    cost_usd: Usd | None = None
    """Billed in place of the price, and reported in `usage.cost` as OpenRouter does."""
    gap_s: float = 0
    """The wait between the events of a stream."""
    searches: Sequence[int] = ()
    """The tokens that each use of the provider's web search finds. It makes as many as the request allows."""

    def __post_init__(self) -> None:
        output_tokens = self.tokens.output if self.tokens else self.output_tokens
        if output_tokens is not None and output_tokens < self.thinking_tokens:
            raise ValueError(
                f"output includes thinking, so {output_tokens} output tokens "
                f"cannot hold {self.thinking_tokens} thinking tokens"
            )
        if self.cost_usd is not None:
            usd(self.cost_usd)


DEFAULT_SAY = Say("This is a simulated answer.")


@dataclass(frozen=True)
class Status:
    """An HTTP error. If billed, it costs the prompt and the full output limit."""

    code: int
    type: str | None = None
    """Defaults to the protocol's usual type for `code`."""
    message: str = ""
    retry_after_s: float | None = None
    billed: bool = False
    error_code: str | None = None
    """The finer cause beside the type, such as `enforced_spend_limit_reached`."""


@dataclass(frozen=True)
class Hang:
    """Silence, then a dropped connection. Billed on arrival: `say`, or else the full output limit."""

    seconds: float = 3600
    billed: bool = True
    after_headers: bool = False
    say: Say | str | None = None


@dataclass(frozen=True)
class CutOff:
    """The response ends cleanly before its stop reason and usage. Billed in full."""

    say: Say | str = DEFAULT_SAY


@dataclass(frozen=True)
class Reset:
    """The connection drops half-way through the response. Billed in full."""

    say: Say | str = DEFAULT_SAY


@dataclass(frozen=True)
class StreamError:
    """An error half-way through a response that began with status 200."""

    type: str = "overloaded_error"
    message: str = "The simulated provider failed while answering."
    say: Say | str = DEFAULT_SAY
    billed: bool = True


Reply = str | Say | Status | Hang | CutOff | Reset | StreamError
Respond = Callable[[Request], Reply | Awaitable[Reply]]


def script(*replies: Reply | Respond) -> Respond:
    """Answer with each reply in turn, and repeat the last. A function is called with the request.

    A probe uses up a fault, but not an answer, which is meant for the agent.
    """
    if not replies:
        raise ValueError("a script needs at least one reply")
    remaining = [*reversed(replies)]

    def respond(request: Request) -> Reply | Awaitable[Reply]:
        reply = remaining[-1]
        if (callable(reply) or isinstance(reply, str | Say)) and request.is_probe:
            return "Yes."
        if len(remaining) > 1:
            remaining.pop()
        return reply(request) if callable(reply) else reply

    return respond
