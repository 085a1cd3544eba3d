"""A tool call's result before it is journalled, and the id by which it can be recalled."""

from typing import NamedTuple

from tuppence.core.journal.events import ToolStatus
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import Image


class Result(NamedTuple):
    content: str
    status: ToolStatus
    shown: str | None = None
    shows: tuple[str, ...] = ()
    final: bool = False
    """It is shown to the model as it is, and not shortened."""
    seconds: float | None = None
    """How long the tool took, if one ran."""
    bad_call: bool = False
    in_doubt: bool = False
    files: dict[str, str] | None = None
    images: tuple[Image, ...] = ()


def result_id(state: TaskState, call_id: str) -> str:
    """The id of a result in the last step: the step's number, and the call's."""
    calls = [call.id for call in state.all_steps[-1].message.tool_calls]
    return f"{len(state.all_steps)}.{calls.index(call_id) + 1}"
