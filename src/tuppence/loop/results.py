"""A call's result, on its way to the journal."""

from typing import NamedTuple

from tuppence.core.events import ToolStatus


class Result(NamedTuple):
    content: str
    status: ToolStatus
    shown: str | None = None
    shows: tuple[str, ...] = ()
    final: bool = False
    """It is already as the model should get it."""
    seconds: float | None = None
    """How long the tool took, if one ran."""
    bad_call: bool = False
    in_doubt: bool = False
    files: dict[str, str] | None = None
