"""The interfaces of a provider, a wire protocol and a reply's reader, and the attempt that they are given."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from tuppence.config.settings import Model
from tuppence.core.calls import Bill, Failure, Meter, OnProgress, Prompt, Reply, Sampling
from tuppence.core.messages import Json


@dataclass(frozen=True, slots=True)
class Attempt:
    """One request, with the limits that its hold paid for."""

    model: Model
    prompt: Prompt
    prompt_bound: int
    output_tokens: int
    """The limit on all output, thinking included."""
    thinking_tokens: int = 0
    """The part of it meant for thinking. 0 turns thinking off, or as far down as the model allows."""
    fields: Json = field(default_factory=dict)
    """More for the request, as a client of the compatible endpoints gave it. They cannot change the limits."""
    sampling: Sampling | None = None
    """None leaves it to the provider."""
    meter: Meter = field(default_factory=Meter, compare=False)


class Provider(Protocol):
    """Makes exactly one request a call, and reports faults as values."""

    async def complete(self, attempt: Attempt, on_progress: OnProgress) -> Reply | Failure: ...

    async def count_tokens(self, attempt: Attempt) -> int | None:
        """The provider's own count of the prompt, where it offers one."""


class ReplyReader(Protocol):
    """Builds one reply from a stream's events, or from a whole body."""

    model: Model
    error: Json | None
    """An error that arrived under status 200."""
    begun: Bill | None
    """The count of the prompt, where the protocol gives it before the reply."""

    def feed(self, event: Json) -> str:
        """Take one event, and return the answer text that it adds."""

    def feed_whole(self, body: Json) -> None: ...

    def end(self) -> None:
        """The server has marked the end of its stream with `[DONE]`."""

    def bill(self) -> Bill | None:
        """The final usage, if it has arrived."""

    def reply(self) -> Reply | None:
        """The reply, if it has ended properly."""


class NewReader(Protocol):
    def __call__(self, model: Model, attempt: Attempt | None = None) -> ReplyReader: ...


@dataclass(frozen=True, slots=True)
class Wire:
    """One protocol."""

    path: str
    count_path: str | None
    render: Callable[[Attempt], Json]
    """The model, the system prompt, the history and the tools."""
    stream_fields: Json
    reader: NewReader
