"""Parses tool calls that arrive as text, because the server has no parser for the model's format."""

import json
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress

from tuppence.core.messages import Json, ToolCall

_WRAPPING = re.compile(
    r"(?:\s|[,;]|</?tool(?:s|_calls?)>|<\|/?tool_call\|>|<\|python_tag\|>|\[TOOL_CALLS\]|```(?:json|tool_call)?)*"
)
_THINKING = re.compile(r"\A\s*<think>.*?</think>", re.S)
_LIST = re.compile(r"\s*(<\|tool_call\|>|\[TOOL_CALLS\])?\s*\[\s*\{")
_START = re.compile(r"""\{\s*["']name["']\s*:\s*["'][\w.-]+["']\s*,\s*["'](?:arguments|parameters)\b""")
_MARKER = re.compile(
    r"</?tool_(?:calls?|response)>|<\|tool_call\|>|<\|python_tag\|>|\[TOOL_CALLS\]|<function="
)
_NAME_THEN_OBJECT = re.compile(r"(?<![\w/-])(?=([\w-]+)((?:[^\w<{-]|<[^<>]{1,30}>|json){1,12})\{)")
_ARGUMENTS = ("arguments", "parameters")
_DECODER = json.JSONDecoder(strict=False)


def calls_in(text: str, offered: Container[str]) -> tuple[ToolCall, ...]:
    """The calls, only if the text holds nothing but calls of offered tools: prose may merely quote one."""
    text, values, at = _THINKING.sub("", text), [], 0
    while (at := _skip_wrapping(text, at)) < len(text):
        try:
            value, at = _DECODER.raw_decode(text, at)
        except (ValueError, RecursionError):
            return ()
        values += value if isinstance(value, list) else [value]
    calls = [call for value in values if isinstance(value, dict) and (call := _call(value))]
    return tuple(calls) if len(calls) == len(values) and all(call.name in offered for call in calls) else ()


def in_model_format(calls: Sequence[ToolCall], sample: str) -> str | None:
    """The calls as the model wrote `sample`, if that is in a form which a server with a parser would have taken.

    Such a server's template does not show past calls either, so they must go back as text.
    """
    bodies = [f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}' for call in calls]
    if sample.lstrip().startswith("<tool_call>"):
        return "\n".join(f"<tool_call>\n{body}\n</tool_call>" for body in bodies)
    opening = _LIST.match(sample)
    return f"{opening[1] or ''}[{', '.join(bodies)}]" if opening else None


def calls_quoted(text: str) -> Iterator[ToolCall | None]:
    """Everything in the text that starts like a call, with None for one that cannot be parsed."""
    for found in _START.finditer(text):
        try:
            yield _call(_DECODER.raw_decode(text, found.start())[0])
        except (ValueError, RecursionError):
            yield None
    if _MARKER.search(text) and not _START.search(text):
        yield None


def calls_by_name(text: str, parameters: Mapping[str, Container[str]]) -> Iterator[ToolCall]:
    """Calls in any syntax: a tool's name, then only punctuation or tags, then an object of its parameters."""
    for found in _NAME_THEN_OBJECT.finditer(text):
        if found[1] in parameters:
            with suppress(ValueError, RecursionError):
                given = _DECODER.raw_decode(text, found.end(2))[0]
                if given and all(name in parameters[found[1]] for name in given):
                    yield ToolCall("", found[1], json.dumps(given))


def _skip_wrapping(text: str, at: int) -> int:
    found = _WRAPPING.match(text, at)
    return found.end() if found else at


def _call(value: Json) -> ToolCall | None:
    if isinstance(value.get("function"), dict) and value.keys() <= {"id", "type", "function"}:
        value = value["function"]
    keys = value.keys() - {"id", "type", "name"}
    if not isinstance(value.get("name"), str) or len(keys) != 1 or (key := keys.pop()) not in _ARGUMENTS:
        return None
    given = value[key]
    return ToolCall(
        "", value["name"], given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
    )
