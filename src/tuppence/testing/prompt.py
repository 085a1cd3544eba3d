"""A request's content as one flat list of blocks, the same for every protocol."""

import base64
import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any, Literal, TypeVar

from .billing import PAGE_TOKENS, count_tokens, text_of_tokens

Json = dict[str, Any]
T = TypeVar("T")

MARK_FIELDS = ("cache_control", "prompt_cache_breakpoint")
MARK_TTLS_S = {"5m": 300, "1h": 3600}
MAX_MARKS = 4
IMAGE_TYPES = ("image", "image_url", "input_image")
IMAGE_TOKENS = 4784
"""The most that Anthropic bills for one."""


class RejectedError(Exception):
    """A request that a real provider would refuse, unbilled."""

    def __init__(self, reason: str, status: int = 400, error_code: str | None = None) -> None:
        super().__init__(reason)
        self.status = status
        self.error_code = error_code


@dataclass(frozen=True)
class Block:
    """The unit of counting and of caching."""

    role: str
    """`tools` and `preamble` (the system prompt), then the roles of the messages."""
    kind: Literal["tool", "text", "call", "result", "thinking", "other"]
    text: str
    """What is counted."""
    data: Json
    """What is compared: the block as it was sent, less its cache marks."""
    name: str = ""
    id: str = ""
    mark_ttl_s: int | None = None
    """The lifetime that a `cache_control` mark asks for."""
    breakpoint: bool = False
    """Whether it has a `prompt_cache_breakpoint`."""
    images: tuple[Json, ...] = ()

    @property
    def tokens(self) -> int:
        return count_tokens(self.text) + IMAGE_TOKENS * len(self.images)

    @property
    def in_messages(self) -> bool:
        return self.role not in ("tools", "preamble")

    @property
    def identity(self) -> str:
        return compact([self.role, self.data])


def compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"), sort_keys=True)


def digest(*parts: str) -> str:
    return hashlib.blake2b("\0".join(parts).encode(), digest_size=16).hexdigest()


def required(parent: Json, key: str, kind: type[T]) -> T:
    value = parent.get(key)
    if value is None:
        raise RejectedError(f"{key}: field required")
    if not isinstance(value, kind) or (kind is int and isinstance(value, bool)):
        raise RejectedError(f"{key}: expected {kind.__name__}, got {type(value).__name__}")
    return value


def optional(parent: Json, key: str, kind: type[T]) -> T | None:
    return None if parent.get(key) is None else required(parent, key, kind)


def objects(parent: Json, key: str) -> list[Json]:
    items = optional(parent, key, list) or []
    if not all(isinstance(item, dict) for item in items):
        raise RejectedError(f"{key}: expected a list of objects")
    return items


def parts(parent: Json, key: str, text_type: str = "text") -> list[Json]:
    """Content in its long form, so that a string and a single text part are the same prompt."""
    content = parent.get(key)
    return [{"type": text_type, "text": content}] if isinstance(content, str) else objects(parent, key)


def unmarked(part: Json) -> Json:
    return {key: value for key, value in part.items() if key not in MARK_FIELDS and value is not None}


def mark_ttl_s(part: Json) -> int | None:
    mark = optional(part, "cache_control", dict)
    if mark is None:
        return None
    ttl = optional(mark, "ttl", str) or "5m"
    if mark.get("type") != "ephemeral" or ttl not in MARK_TTLS_S:
        raise RejectedError("cache_control: type must be 'ephemeral', and ttl '5m' or '1h'")
    return MARK_TTLS_S[ttl]


def marks_of(*marked: Json) -> Json:
    """The cache fields of a block that is made of these parts."""
    return {
        "mark_ttl_s": max(filter(None, map(mark_ttl_s, marked)), default=None),
        "breakpoint": any(part.get("prompt_cache_breakpoint") for part in marked),
    }


def tool_block(tool: Json, name: str) -> Block:
    return Block("tools", "tool", compact(unmarked(tool)), unmarked(tool), name=name, **marks_of(tool))


def content_block(role: str, part: Json) -> Block:
    if required(part, "type", str) in ("text", "input_text", "output_text"):
        text = required(part, "text", str)
        return Block(role, "text", text, {"text": text}, **marks_of(part))
    if part["type"] in IMAGE_TYPES:
        return Block(role, "other", "", unmarked(part), images=(unmarked(part),), **marks_of(part))
    counted = _pdf_text(part) or compact(unmarked(part))
    return Block(role, "other", counted, unmarked(part), **marks_of(part))


def _pdf_text(part: Json) -> str:
    """A PDF counts by its pages, however small the file is."""
    source = optional(part, "source", dict) if part["type"] == "document" else None
    data = source.get("data") if source and source.get("type") == "base64" else part.get("file_data")
    if not isinstance(data, str):
        return ""
    try:
        pages = len(re.findall(rb"/Type\s*/Page\b", base64.b64decode(data.rpartition(",")[2])))
    except ValueError:
        pages = 0
    if not pages:
        raise RejectedError("The PDF specified was not valid.")
    return text_of_tokens(pages * PAGE_TOKENS)


def call_block(call: Json, call_id: str, name: str, arguments: str) -> Block:
    data = {"id": call_id, "name": name, "arguments": arguments}
    return Block("assistant", "call", name + arguments, data, name=name, id=call_id, **marks_of(call))


def result_block(result: Json, call_id: str, content: list[Json]) -> Block:
    inner = [content_block("user", part) for part in content]
    data = {"id": call_id, "content": [part.data for part in inner], "error": bool(result.get("is_error"))}
    text = "".join(part.text for part in inner)
    images = tuple(image for part in inner for image in part.images)
    if images and result.get("is_error"):
        raise RejectedError("tool_result: all content must be type `text` if `is_error` is true")
    if images and result.get("role") == "tool":
        raise RejectedError("images are allowed only in messages with role 'user'")
    return Block("user", "result", text, data, id=call_id, images=images, **marks_of(result, *content))


def turns(blocks: Iterable[Block]) -> list[list[Block]]:
    """Runs of message blocks with one role. Tool results belong to the user's turn."""
    messages = (block for block in blocks if block.in_messages)
    return [list(turn) for _, turn in groupby(messages, key=lambda block: block.role)]


def check_names(blocks: Sequence[Block], max_length: int) -> None:
    """Tool names and call ids are well formed, and none is defined twice."""
    pattern = re.compile(rf"[a-zA-Z0-9_-]{{1,{max_length}}}")
    tools = [block.name for block in blocks if block.kind == "tool"]
    calls = [block for block in blocks if block.kind == "call"]
    for what, names, unique in (
        ("tool name", tools, True),
        ("tool name", [call.name for call in calls], False),
        ("tool call id", [call.id for call in calls], True),
    ):
        seen = set()
        for name in names:
            if not pattern.fullmatch(name):
                raise RejectedError(f"{what} {name!r} does not match ^{pattern.pattern}$")
            if unique and name in seen:
                raise RejectedError(f"duplicate {what} {name!r}")
            seen.add(name)


def check_pairs(blocks: Sequence[Block]) -> None:
    """Each call has one result, and the results open the turn after the calls."""
    waiting: set[str] = set()
    for turn in [*turns(blocks), []]:
        results = [block for block in turn if block.kind == "result"]
        for result in results:
            if result.id not in waiting:
                raise RejectedError(f"tool result {result.id!r} answers no open call in the turn before it")
            waiting.remove(result.id)
        if waiting:
            raise RejectedError(f"tool calls without a result right after them: {', '.join(sorted(waiting))}")
        if any(block.kind != "result" for block in turn[: len(results)]):
            raise RejectedError("tool results must come first in the turn after their calls")
        waiting = {block.id for block in turn if block.kind == "call"}


def check_marks(blocks: Sequence[Block]) -> None:
    ttls_s = [block.mark_ttl_s for block in blocks if block.mark_ttl_s]
    if len(ttls_s) > MAX_MARKS:
        raise RejectedError(f"at most {MAX_MARKS} blocks may have cache_control; found {len(ttls_s)}")
    if ttls_s != sorted(ttls_s, reverse=True):
        raise RejectedError("a cache_control mark with ttl '1h' cannot follow one with ttl '5m'")
