"""Tool calls that reach us as text, because the server has no parser for the model's way of writing them."""

import json
import re
from collections.abc import Container, Iterator, Mapping, Sequence
from contextlib import suppress

from tuppence.core.messages import Json, ToolCall

_WRAPPING = re.compile(
    r"(?:\s|[,;]|</?tool(?:s|_calls?)>|<\|/?tool_call\|>|<\|python_tag\|>|\[TOOL_CALLS\]|```(?:json|tool_call)?)*"
)
_NO_THOUGHT = re.compile(r"\A\s*<think>.*?</think>", re.S)
_LIST = re.compile(r"\s*(<\|tool_call\|>|\[TOOL_CALLS\])?\s*\[\s*\{")
_START = re.compile(r"""\{\s*["']name["']\s*:\s*["'][\w.-]+["']\s*,\s*["'](?:arguments|parameters)\b""")
_MARKER = re.compile(
    r"</?tool_(?:calls?|response)>|<\|tool_call\|>|<\|python_tag\|>|\[TOOL_CALLS\]|<function="
)
_NAME_THEN_OBJECT = re.compile(r"(?<![\w/-])(?=([\w-]+)((?:[^\w<{-]|<[^<>]{1,30}>|json){1,12})\{)")
_ARGUMENTS = ("arguments", "parameters")


def calls_in(text: str, offered: Container[str]) -> tuple[ToolCall, ...]:
    """None at all unless the text is nothing but calls of offered tools: prose may only be quoting one."""
    text, values, at = _NO_THOUGHT.sub("", text), [], 0
    while (at := _skip_wrapping(text, at)) < len(text):
        try:
            value, at = json.JSONDecoder(strict=False).raw_decode(text, at)
        except (ValueError, RecursionError):
            return ()
        values += value if isinstance(value, list) else [value]
    calls = [call for value in values if isinstance(value, dict) and (call := _call(value))]
    return tuple(calls) if len(calls) == len(values) and all(call.name in offered for call in calls) else ()


def in_own_form(calls: Sequence[ToolCall], sample: str) -> str | None:
    """The calls as the model wrote `sample`, if that is in a form which a server with a parser would have taken.

    Such a server's template does not show past calls either, so they must go back as text.
    """
    bodies = [f'{{"name": {json.dumps(call.name)}, "arguments": {call.arguments}}}' for call in calls]
    if sample.lstrip().startswith("<tool_call>"):
        return "\n".join(f"<tool_call>\n{body}\n</tool_call>" for body in bodies)
    opening = _LIST.match(sample)
    return f"{opening[1] or ''}[{', '.join(bodies)}]" if opening else None


def calls_quoted(text: str) -> Iterator[ToolCall | None]:
    """Whatever starts like a call, wherever in the text: None for one that cannot be read."""
    for found in _START.finditer(text):
        try:
            yield _call(json.JSONDecoder(strict=False).raw_decode(text, found.start())[0])
        except (ValueError, RecursionError):
            yield None
    if _MARKER.search(text) and not _START.search(text):
        yield None


def calls_by_name(text: str, parameters: Mapping[str, Container[str]]) -> Iterator[ToolCall]:
    """In any syntax at all: a tool's name, then no word but in tags, then an object of that tool's parameters."""
    for found in _NAME_THEN_OBJECT.finditer(text):
        if found[1] in parameters:
            with suppress(ValueError, RecursionError):
                given = json.JSONDecoder(strict=False).raw_decode(text, found.end(2))[0]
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
