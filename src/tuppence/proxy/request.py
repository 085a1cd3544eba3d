"""Parsing a caller's request, in any of the three protocols, into protocol-neutral messages."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from tuppence.config.values import Api
from tuppence.core.keys import Key
from tuppence.core.messages import AssistantMessage, Json, Message, ToolCall, ToolResult, UserMessage
from tuppence.core.text import mended
from tuppence.proxy.errors import bad_request

PATHS: dict[Api, str] = {
    "openai-chat": "/v1/chat/completions",
    "openai-responses": "/v1/responses",
    "anthropic": "/v1/messages",
}
LIMIT_FIELDS = ("max_tokens", "max_completion_tokens", "max_output_tokens")
SYSTEM_ROLES = ("system", "developer")
MAX_CHOICES = 128
SHAPE_ERRORS = (TypeError, AttributeError, LookupError, ValueError)
"""What reading a body raises where it is not of the protocol's shape."""

_CLIENT_NOTES = re.compile(r"(?:\s*<([\w-]{1,40})>.*?</\1>)*\s*", re.DOTALL)


@dataclass(frozen=True, slots=True)
class ProxyRequest:
    api: Api
    body: Json
    items: list[Json]
    """Its messages, or for Responses its input."""
    messages: list[Message]
    """The same without system text or media."""
    model: str
    output_tokens: int | None
    choices: int
    key: Key | None
    headers: Mapping[str, str]

    @property
    def history_field(self) -> str:
        return _history_field(self.api)

    @property
    def streams(self) -> bool:
        return bool(self.body.get("stream"))

    @property
    def wants_usage(self) -> bool:
        return bool((self.body.get("stream_options") or {}).get("include_usage"))

    @property
    def opening(self) -> str:
        return next((each.text for each in self.messages if isinstance(each, UserMessage)), "")

    @property
    def title(self) -> str:
        """The user's first words. Coding agents put tagged notes of their own before them."""
        texts = (each.text for each in self.messages if isinstance(each, UserMessage))
        words = (text[match.end() :] for text in texts if (match := _CLIENT_NOTES.match(text)))
        return next(filter(None, words), self.opening)

    @property
    def has_tools(self) -> bool:
        return any(part.get("tools") for part in (self.body, *self.items))

    @property
    def tools(self) -> list[Json]:
        """Every tool that is declared, in the request or later in its history, and those in a namespace."""
        declared = [*(self.body.get("tools") or ())]
        for block in self.blocks:
            if block.get("type") == "configuration_update":
                changes = block.get("tools") or {}
                declared += [*(changes.get("add") or ()), *(changes.get("replace") or ())]
            elif block.get("type") == "tool_addition" and block["tool"]["type"] != "tool_reference":
                declared.append(block["tool"].get("definition") or block["tool"])
            else:
                declared += block.get("tools") or ()
        for tool in declared:
            declared += tool.get("tools") or ()
        return declared

    @property
    def blocks(self) -> tuple[Json, ...]:
        """Those of the system prompt, and of the history."""
        system = (*blocks_in(self.body.get("system")), *blocks_in(self.body.get("instructions")))
        return (*system, *blocks_in(self.items))

    @property
    def markable(self) -> tuple[Json, ...]:
        """Every part that can carry a cache mark, the body included."""
        return (self.body, *blocks_in(self.body.get("tools")), *self.blocks)

    def digest_of(self, reply: AssistantMessage) -> str:
        """Identifies a reply when it comes back as history. Clients rewrite arguments and spacing, but not ids."""
        said = [call.id for call in reply.tool_calls] or reply.text.rpartition("</think>")[2].split()
        return digest([self.key and self.key.id, self.opening, said])


def read_body(raw: bytes) -> Json:
    """Half an emoji, as left by a client that cut a text short, is replaced. It would fail every later request."""
    try:
        body = mended(json.loads(raw))
    except (ValueError, RecursionError):
        raise bad_request("the body should be JSON, in UTF-8, with finite numbers") from None
    if not isinstance(body, dict) or not isinstance(body.get("model"), str):
        raise bad_request("model: is required; GET /v1/models lists them")
    return body


def read_request(api: Api, raw: bytes, key: Key | None, headers: Mapping[str, str]) -> ProxyRequest:
    body = read_body(raw)
    items = body.get(field := _history_field(api))
    if api == "openai-responses" and isinstance(items, str):
        items = [{"role": "user", "content": items}]
    if not (items and isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise bad_request(f"{field}: should be a list of messages")
    if not isinstance(body.get("stream"), bool | None):
        raise bad_request("stream: should be true or false")
    try:
        messages = _joined([message for item in items for message in _messages(item)])
    except SHAPE_ERRORS:
        raise bad_request(f"{field}: does not follow the protocol") from None
    # To Anthropic a limit of 0 warms the cache. Other servers may take it for no limit.
    limits = [_integer(body, name, int(api != "anthropic"), 10**9) for name in LIMIT_FIELDS]
    limit = min((each for each in limits if each is not None), default=None)
    choices = max(_integer(body, name, 1, MAX_CHOICES) or 1 for name in ("n", "best_of"))
    return ProxyRequest(api, body, items, messages, body["model"], limit, choices, key, headers)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def text_of(content: Any) -> str:
    if content is None or isinstance(content, str):
        return content or ""
    return "\n".join(block["text"] for block in content if isinstance(block.get("text"), str))


def blocks_in(value: Any) -> Iterator[Json]:
    """Messages and their blocks, at any depth, but nothing within a call's arguments or a schema."""
    for block in value if isinstance(value, list) else [value]:
        if isinstance(block, dict):
            yield block
            yield from blocks_in(block.get("content") or block.get("output"))
            if isinstance(source := block.get("source"), dict):
                yield from blocks_in(source.get("content"))


def is_file(block: Json) -> bool:
    """Whether it holds a file, such as a PDF, whose size says nothing of its tokens."""
    if block.get("type") == "document":
        return bool(block["source"]["type"] == "base64")
    is_elsewhere = block.get("file_id") or block.get("file_url")
    return block.get("type") == "input_file" and bool(block.get("file_data")) and not is_elsewhere


def as_history(output: Sequence[Json]) -> AssistantMessage:
    """A reply of Responses, as it will be read when its items come back."""
    joined = _joined([message for item in output for message in _messages(item)])
    return next((each for each in joined if isinstance(each, AssistantMessage)), AssistantMessage(""))


def _history_field(api: Api) -> str:
    return "input" if api == "openai-responses" else "messages"


def _integer(body: Json, name: str, least: int, most: int) -> int | None:
    value = body.get(name)
    if value is not None and (type(value) is not int or not least <= value <= most):
        raise bad_request(f"{name}: should be a whole number from {least} to {most:,}")
    return value


def _messages(item: Json) -> Iterator[Message]:
    role, kind, content = item.get("role"), item.get("type") or "", item.get("content")
    blocks = content if isinstance(content, list) else ()
    if kind.endswith("_call_output") or kind == "tool_search_output":
        yield _result(item.get("call_id"), item.get("output") or item.get("tools"))
    elif kind.endswith("_call") and item.get("call_id"):  # The provider's own calls have no id.
        arguments = item.get("arguments") or item.get("input") or item.get("action")
        yield AssistantMessage("", (_call(item.get("call_id"), item.get("name") or kind, arguments),))
    elif role == "tool":
        yield _result(item["tool_call_id"], content)
    elif role == "assistant":
        calls = [_call(b["id"], b["name"], b.get("input")) for b in blocks if b.get("type") == "tool_use"]
        for call in item.get("tool_calls") or ():
            called = call.get("function") or call["custom"]
            calls.append(_call(call["id"], called["name"], called.get("arguments") or called.get("input")))
        yield AssistantMessage(text_of(content), tuple(calls))
    elif role == "user":
        results = [block for block in blocks if block.get("type") == "tool_result"]
        yield from (_result(b["tool_use_id"], b.get("content"), bool(b.get("is_error"))) for b in results)
        if (text := text_of(content)) or not results:
            yield UserMessage(text)


def _call(call_id: object, name: object, arguments: object) -> ToolCall:
    return ToolCall(
        str(call_id), str(name), arguments if isinstance(arguments, str) else json.dumps(arguments or {})
    )


def _result(call_id: object, content: Any, is_error: bool = False) -> ToolResult:
    """Two screenshots are the same result only if they are the same picture."""
    is_text = (
        not content
        or isinstance(content, str)
        or (isinstance(content, list) and all("text" in b for b in content))
    )
    return ToolResult(str(call_id), text_of(content or "") if is_text else digest(content), is_error)


def _joined(messages: Sequence[Message]) -> list[Message]:
    """Responses lists each part of one reply as an item of its own."""
    joined: list[Message] = []
    for _, group in groupby(messages, type):
        run = [*group]
        if replies := [each for each in run if isinstance(each, AssistantMessage)]:
            calls = tuple(call for reply in replies for call in reply.tool_calls)
            run = [AssistantMessage("".join(reply.text for reply in replies), calls)]
        joined += run
    return joined
