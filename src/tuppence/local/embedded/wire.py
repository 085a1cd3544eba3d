"""The messages between the embedded engine and its worker process: one JSON value a line."""

import json
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias, get_args

from tuppence.core.calls import Cause, Loading, TextDelta

Chat: TypeAlias = list[dict[str, str]]
"""Messages with a `role` and a `content`, for the model's own chat template."""


@dataclass(frozen=True, slots=True)
class Load:
    model: str
    quantize: str | None
    context_tokens: int
    cache_dir: str


@dataclass(frozen=True, slots=True)
class Ready:
    pass


@dataclass(frozen=True, slots=True)
class Generate:
    chat: Chat
    max_tokens: int
    temperature: float = 0.0
    top_p: float | None = None
    repetition_penalty: float = 1.0
    grammar: str | None = None
    """In llguidance's dialect of Lark."""


@dataclass(frozen=True, slots=True)
class Generated:
    text: str
    cut_short: bool
    input_tokens: int
    output_tokens: int


@dataclass
class EngineError(Exception):
    """A failure with a cause that the user can act on."""

    cause: Cause
    detail: str


Frame: TypeAlias = Load | Loading | Ready | Generate | TextDelta | Generated | EngineError
_FRAMES: dict[str, Any] = {kind.__name__: kind for kind in get_args(Frame)}


def encode(frame: Frame) -> bytes:
    return json.dumps([type(frame).__name__, asdict(frame)]).encode() + b"\n"


def decode(line: bytes) -> Frame:
    kind, fields = json.loads(line)
    frame: Frame = _FRAMES[kind](**fields)
    return frame


def first_line(error: BaseException) -> str:
    """The first line of an error, without the backtraces and advice that libraries append."""
    return str(error).strip().partition("\n")[0].rstrip(".")[:300] or type(error).__name__
