"""A conversation, in no provider's format."""

import json
import re
from collections.abc import Container, Iterable
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, TypeAlias

Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True, slots=True)
class ToolSpec:
    """What a model is told about a tool."""

    name: str
    description: str
    parameters: Json
    """A JSON Schema of type `object`."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    id: str
    name: str
    arguments: str
    """As the model wrote them, so not always valid JSON."""


@dataclass(frozen=True, slots=True)
class Image:
    media_type: str
    width: int
    height: int
    base64: str = field(repr=False)
    digest: str = ""
    """Of an attachment's image, which is stored under it. Its `base64` is empty until it is sent."""


@dataclass(frozen=True, slots=True)
class UserMessage:
    text: str
    images: tuple[Image, ...] = ()


@dataclass(frozen=True, slots=True)
class AssistantMessage:
    text: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    native: tuple[Json, ...] = ()
    """The provider's own blocks, thinking included, to be replayed unaltered within the segment."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    call_id: str
    content: str
    is_error: bool = False
    images: tuple[Image, ...] = ()
    """`content` has a line for each."""


Message: TypeAlias = UserMessage | AssistantMessage | ToolResult

CALL_DEFERRED = "CallDeferredTool"

_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_-]")


def images_dropped(message: UserMessage) -> UserMessage:
    return UserMessage(f"{message.text}\n[Its images are no longer shown.]") if message.images else message


def portable(history: Iterable[Message]) -> list[Message]:
    """A history that any model can take up: no thinking, and call ids that every provider accepts."""
    ids: dict[str, str] = {}
    numbers = count()
    messages: list[Message] = []
    for message in history:
        if isinstance(message, AssistantMessage):
            # Afresh for each reply, since some servers number their calls from zero every time.
            ids = {call.id: f"c{next(numbers):08d}" for call in message.tool_calls}
            calls = [replace(call, id=ids[call.id]) for call in message.tool_calls]
            messages.append(AssistantMessage(message.text, tuple(calls)))
        elif isinstance(message, ToolResult):
            messages.append(replace(message, call_id=ids[message.call_id]))
        else:
            messages.append(message)
    return messages


def replayable(message: AssistantMessage, used_ids: Container[str], step: int) -> AssistantMessage:
    """Mend the ids and names of a reply's calls where a provider would refuse to be sent them back."""
    calls: dict[str, ToolCall] = {}
    for index, call in enumerate(message.tool_calls):
        call_id = call.id
        if not call_id or call_id in used_ids or call_id in calls:
            call_id = f"s{step:05d}{index:03d}"
        calls[call_id] = ToolCall(
            call_id, _NOT_IN_NAMES.sub("_", call.name[:64]) or "unnamed", call.arguments
        )
    return replace(message, tool_calls=tuple(calls.values()))


def unwrapped(message: AssistantMessage) -> AssistantMessage:
    """With the real call in place of each CallDeferredTool, so that permissions and guards meet the real tool."""
    if all(call.name != CALL_DEFERRED for call in message.tool_calls):
        return message
    return replace(message, tool_calls=tuple(map(_real_call, message.tool_calls)))


def _real_call(call: ToolCall) -> ToolCall:
    """A wrapper that cannot be read stays as it is, and is refused like any other bad call."""
    try:
        wrapper = json.loads(call.arguments) if call.name == CALL_DEFERRED else None
        if not isinstance(wrapper, dict) or wrapper.keys() - {"name", "arguments"}:
            return call
        name, arguments = wrapper.get("name"), wrapper.get("arguments")
        if not isinstance(name, str) or name in ("", CALL_DEFERRED):
            return call
        # Models often write the inner arguments as a string of JSON.
        if not isinstance(arguments, str):
            arguments = json.dumps({} if arguments is None else arguments, ensure_ascii=False)
        arguments.encode()
    except (ValueError, RecursionError):
        return call
    return ToolCall(call.id, _NOT_IN_NAMES.sub("_", name[:64]), arguments)
