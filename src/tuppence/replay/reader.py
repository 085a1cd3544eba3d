"""Reads recorded runs: JSON Lines of OpenAI-style chat messages."""

import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from tuppence.core.errors import InvalidRequest
from tuppence.core.journal.events import ToolStatus
from tuppence.core.messages import AssistantMessage, Json, ToolCall, ToolSpec
from tuppence.core.text import shorten, well_formed

MAX_LINE_CHARS = 64_000_000
NOT_RECORDED = "(not recorded)"
STATUS_CHARS = 200

_GZIP_MAGIC = b"\x1f\x8b"
_EXIT_CODE = re.compile(r"(?:exit|return) ?(?:code|status)\W{0,3}?(-?\d{1,9})", re.IGNORECASE)
_ERROR_WORD = re.compile(
    r"\b(?:error|exception|traceback|failed|failing|failure|invalid|timed out)\b", re.IGNORECASE
)


@dataclass(slots=True)
class Turn:
    """One model call, the results of its tool calls, and what people said next."""

    message: AssistantMessage
    results: dict[str, str] = field(default_factory=dict)
    said: list[str] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Recording:
    id: str
    system: str
    request: str
    tools: tuple[ToolSpec, ...]
    turns: list[Turn]


def read_runs(path: Path, problems: list[str]) -> Iterator[Recording]:
    """One at a time. A line that cannot be used is added to `problems`, and the rest go on."""
    number = 0
    try:
        with path.open("rb") as raw:
            data = gzip.GzipFile(fileobj=raw) if raw.peek(2).startswith(_GZIP_MAGIC) else raw
            file = io.TextIOWrapper(data, "utf-8-sig", "surrogateescape", newline="\n")
            for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS), ""), 1):
                if len(line) == MAX_LINE_CHARS and not line.endswith("\n"):
                    raise InvalidRequest(f"{path}: line {number} has over {MAX_LINE_CHARS:,} characters")
                try:
                    if line.strip():
                        yield _recording(_parsed(line), f"line {number}")
                except ValueError as error:
                    problems.append(f"line {number}: {error}")
    except (EOFError, zlib.error, gzip.BadGzipFile):
        problems.append(f"after line {number}: the gzip data is damaged or cut short")
    except OSError as error:
        raise InvalidRequest(f"{path} cannot be read: {error.strerror}") from None


def status_of(content: str) -> ToolStatus:
    """Recordings carry no status: take the exit code where one is stated, else look for an error word."""
    if code := _EXIT_CODE.search(content[:STATUS_CHARS]) or _EXIT_CODE.search(content[-STATUS_CHARS:]):
        return "error" if int(code[1]) else "ok"
    return "error" if _ERROR_WORD.search(content[:STATUS_CHARS]) else "ok"


def _parsed(line: str) -> object:
    if "\0" in line or well_formed(line) != line:
        raise ValueError("it is not UTF-8 text; save the file as UTF-8")
    try:
        return json.loads(line, strict=False)
    except json.JSONDecodeError as error:
        raise ValueError(
            f"it is not JSON ({error.msg}, column {error.colno}); each run takes one line"
        ) from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _recording(row: object, place: str) -> Recording:
    run = row if isinstance(row, dict) else {"messages": row}
    if not isinstance(messages := run.get("messages"), list):
        raise ValueError("it should be a list of messages, or an object with `messages`")
    system: list[str] = []
    request: list[str] = []
    turns: list[Turn] = []
    waiting: list[tuple[object, str]] = []
    for number, message in enumerate(messages, 1):
        try:
            role = _text(_object(message, "it").get("role")).strip().lower()
            text = _text(message.get("content"))
            if role == "assistant":
                calls = _calls(message, len(turns) + 1)
                waiting = [(recorded_id, call.id) for recorded_id, call in calls]
                turns.append(Turn(AssistantMessage(text, tuple(call for _, call in calls))))
            elif role in ("tool", "function"):
                call_id = _answered(waiting, message.get("tool_call_id"))
                turns[-1].results[call_id] = text
            elif role not in ("system", "developer", "user"):
                raise ValueError(
                    f"its role is {shorten(role, 40)!r}, not system, developer, user, assistant or tool"
                )
            elif text.strip():
                (turns[-1].said if turns else request if role == "user" else system).append(text)
        except ValueError as error:
            raise ValueError(f"message {number}: {error}") from None
    if not turns:
        raise ValueError("it has no assistant message, and so no model call")
    name = shorten(_text(run.get("id")), 100) or place
    return Recording(
        name, "\n\n".join(system), "\n\n".join(request) or NOT_RECORDED, _tools(run, turns), turns
    )


def _answered(waiting: list[tuple[object, str]], recorded_id: object) -> str:
    """The id of the waiting call that a result answers. Without ids, results answer the calls in order."""
    for index, (asked_id, _) in enumerate(waiting):
        if asked_id == recorded_id or not asked_id or not recorded_id:
            return waiting.pop(index)[1]
    raise ValueError("it answers no call of the assistant message before it")


def _calls(message: Json, step: int) -> list[tuple[object, ToolCall]]:
    """The message's tool calls, each with its recorded id, which need not be unique."""
    listed = _list(message.get("tool_calls"), "tool_calls") or filter(None, [message.get("function_call")])
    calls = []
    for at, call in enumerate(listed, 1):
        function = _function(call, "a tool call")
        arguments = function.get("arguments") or {}
        text = _text(arguments) if isinstance(arguments, str) else _json(arguments)
        calls.append((call.get("id"), ToolCall(f"c{step}_{at}", function["name"], text)))
    return calls


def _tools(run: Json, turns: list[Turn]) -> tuple[ToolSpec, ...]:
    """A tool that is called and not defined counts by its name alone."""
    specs = {
        call.name: ToolSpec(call.name, "", {"type": "object"})
        for turn in turns
        for call in turn.message.tool_calls
    }
    for tool in _list(run.get("tools") or run.get("functions"), "tools"):
        function = _function(tool, "a tool")
        schema = json.loads(_json(_object(function.get("parameters") or {"type": "object"}, "`parameters`")))
        _object(schema.setdefault("properties", {}), "`properties`")
        _list(schema.get("required", []), "required")
        specs[function["name"]] = ToolSpec(function["name"], _text(function.get("description")), schema)
    return tuple(specs[name] for name in sorted(specs))


def _function(value: object, what: str) -> Json:
    outer = _object(value, what)
    function = _object(outer.get("function", outer), what)
    name = _text(function.get("name") or (outer.get("type") != "function" and outer.get("type")) or None)
    if not name:
        raise ValueError(f"{what} has no name")
    return function | {"name": name}


def _text(content: object) -> str:
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "\n".join(map(_part, content))
    return "" if content is None else well_formed(content) if isinstance(content, str) else _json(content)


def _part(part: Json) -> str:
    """A picture or a sound is not billed by its bytes, so it counts as a word."""
    if part["type"] in ("tool_use", "tool_result"):
        raise ValueError(
            "it is in Anthropic's format; give calls as `tool_calls`, and results the role `tool`"
        )
    text = part.get("text", part.get("refusal"))
    if isinstance(text, str):
        return well_formed(text)
    is_media = part["type"] in ("image_url", "image", "input_image", "input_audio", "file")
    return f"[{part['type']}]" if is_media else _json(part)


def _json(value: object) -> str:
    try:
        return well_formed(json.dumps(value, ensure_ascii=False))
    except RecursionError:
        raise ValueError("it is nested too deeply") from None


def _object(value: object, what: str) -> Json:
    if not isinstance(value, dict):
        raise ValueError(f"{what} should be an object")
    return value


def _list(value: object, name: str) -> list[Json]:
    if not isinstance(value, list) and (value is not None or name == "required"):
        raise ValueError(f"`{name}` should be a list")
    return value or []
