"""Converts the content of an MCP result into text and images."""

import json
import re
from base64 import b64decode
from typing import Any

from mcp import types
from pydantic import TypeAdapter, ValidationError

from tuppence.core.messages import Image, Json
from tuppence.tools.base import ToolOutcome

MAX_IMAGES = 8
MIN_REPEAT_CHARS = 200
"""A shorter value costs little twice, and the data is clearer with it."""
_WRAPPERS = ("result", "content")
"""The keys under which servers' frameworks repeat a tool's plain answer as structured content."""
_BLOCK: TypeAdapter[types.ContentBlock] = TypeAdapter(types.ContentBlock)
_DATA_URI = re.compile(r"data:([\w.+/-]+);base64,([A-Za-z0-9+/]+=*)")
_IMAGE_START = r"(?:iVBORw0KGg|/9j/|R0lGOD|UklGR[A-Za-z0-9+/]{6}XRUJQ)"
"""How PNG, JPEG, GIF and WebP begin in base64."""
_BARE_IMAGE = re.compile(_IMAGE_START + r"[A-Za-z0-9+/]{40,}=*")
_IMAGE_IN_TEXT = re.compile(r"(?<![A-Za-z0-9+/])" + _IMAGE_START + r"[A-Za-z0-9+/]{8000,}=*")
"""A smaller one stays, since it may be part of a file that the model is to edit."""
_TEXT_TYPE = re.compile(r"text/|application/(?:x-)?(?:json|ndjson|xml|yaml|toml|sql)\b|[^;]*\+(?:json|xml)\b")
_NOT_JSON = object()


def mended(result: Json) -> Json:
    """A result as the SDK will take it. It refuses a whole result over one odd part, though the call has run."""
    content, structured = result.get("content"), result.get("structuredContent")
    if content is None and structured is not None:
        content = []
    if not isinstance(content, list):
        return result
    if not isinstance(structured, dict | None):
        result = result | {"structuredContent": {_WRAPPERS[0]: structured}}
    return result | {"content": [_known_block(block) for block in content]}


def _known_block(block: Any) -> Any:
    try:
        if _BLOCK.validate_python(block).type == block.get("type"):
            return block
    except ValidationError:
        pass
    if isinstance(block, dict) and block.get("type") in ("image", "audio", "video"):
        if isinstance(data := block.get("data"), str):
            return {"type": "image", "data": data, "mimeType": str(block.get("mimeType") or "binary")}
    elif isinstance(block, dict) and isinstance(block.get("text"), str):
        block = block["text"]
    return {"type": "text", "text": block if isinstance(block, str) else _compact(block)}


def outcome_of_result(result: types.CallToolResult) -> ToolOutcome:
    """Decodes images, so it is slow."""
    reader, structured = _Reader(), result.structured_content
    parts = [reader.block(block) for block in result.content]
    if structured is not None:
        try:
            parts = reader.with_structured(parts, result.content, structured)
        except RecursionError:
            parts.append("[Structured content: left out, since it is nested too deeply]")
    text = "\n".join(filter(None, parts)) or "[No output.]"
    return ToolOutcome(text, "error" if result.is_error else "ok", images=tuple(reader.images))


class _Reader:
    def __init__(self) -> None:
        self.images: list[Image] = []
        self._lines: dict[str, str] = {}
        """What stands in the text for each piece of base64, which servers often send twice."""
        self._decoded = 0

    def block(self, block: types.ContentBlock) -> str:
        if block.type == "text":
            uri = _DATA_URI.fullmatch(block.text.strip())
            return self._binary(uri[2], uri[1]) if uri else self._text(block.text)
        if block.type == "resource_link":
            size = block.size is not None and f"{block.size:,} bytes"
            known = (f"{block.name} {block.uri}", block.mime_type, size, block.description)
            return f"[Link: {', '.join(each for each in known if each)}]"
        if block.type != "resource":
            return self._binary(block.data, block.mime_type)
        if isinstance(resource := block.resource, types.TextResourceContents):
            return f"[{resource.uri}]\n{self._text(resource.text)}"
        return f"[{resource.uri}]\n{self._binary(resource.blob, resource.mime_type or 'binary')}"

    def with_structured(self, parts: list[str], blocks: list[types.ContentBlock], data: Any) -> list[str]:
        """Servers are asked to repeat the data as text, which should not be paid for twice. Many send a caption."""
        texts = [block.text for block in blocks if block.type == "text"]
        is_wrapped = isinstance(data, dict) and len(data) == 1 and next(iter(data)) in _WRAPPERS
        answer = next(iter(data.values())) if is_wrapped else data
        if (texts and answer in (texts, *texts, "\n".join(texts))) or _repeats(answer, blocks):
            return parts
        values = [_parsed(block.text) if block.type == "text" else _NOT_JSON for block in blocks]
        is_copy = [value in (data, answer) for value in values]
        is_listed = bool(values) and answer == values
        if not (any(is_copy) or is_listed):
            return [*parts, _compact(self._lightened(data, "\n".join(parts)))]
        if (lightened := self._lightened(data, "")) == data:
            return parts
        return [
            *(part for part, copy in zip(parts, is_copy, strict=True) if not (copy or is_listed)),
            _compact(lightened),
        ]

    def _text(self, text: str) -> str:
        return _IMAGE_IN_TEXT.sub(lambda found: self._binary(found[0], "image"), text)

    def _lightened(self, value: Any, shown: str) -> Any:
        """Without base64, and without long texts that are already `shown`."""
        if isinstance(value, list):
            return [self._lightened(each, shown) for each in value]
        if isinstance(value, dict):
            return {key: self._lightened(each, shown) for key, each in value.items()}
        if not isinstance(value, str):
            return value
        if uri := _DATA_URI.fullmatch(value):
            return self._binary(uri[2], uri[1])
        if (value and value in self._lines) or _BARE_IMAGE.fullmatch(value):
            return self._binary(value, "image")
        # Only a text that is a large part of what is shown is sought, so that many values cannot make this slow.
        is_repeat = len(value) >= max(MIN_REPEAT_CHARS, len(shown) // 4) and value in shown
        return "[The text above]" if is_repeat else self._text(value)

    def _binary(self, base64: str, media_type: str) -> str:
        if uri := _DATA_URI.fullmatch(base64):
            base64 = uri[2]
        if base64 not in self._lines:
            self._lines[base64] = self._read(base64, media_type.lower())
        return self._lines[base64]

    def _read(self, base64: str, media_type: str) -> str:
        """An image is known by its bytes, since servers often give the wrong type."""
        from tuppence.tools.images import UnusableImage, fitted_image

        try:
            data = b64decode(base64 + "==", altchars="-_" if "-" in base64 or "_" in base64 else None)
        except ValueError:
            return f"[{media_type}: left out, since it is not base64]"
        if _TEXT_TYPE.match(media_type):
            return data.decode(errors="replace")
        why = "only text and images are shown"
        if media_type.startswith("image") or _BARE_IMAGE.match(base64[:60]):
            why = f"a result may have {MAX_IMAGES} images"
            if self._decoded < MAX_IMAGES:
                self._decoded += 1
                try:
                    image, line = fitted_image(data)
                except UnusableImage as error:
                    why = str(error)
                else:
                    self.images.append(image)
                    return f"[{line}]"
        return f"[{media_type}, {len(data):,} bytes: left out, since {why}]"


def _repeats(answer: Any, blocks: list[types.ContentBlock]) -> bool:
    """Whether it is the blocks themselves once more."""
    dumped = [block.model_dump(mode="json", by_alias=True, exclude_none=True) for block in blocks]
    return bool(dumped) and answer == dumped


def _parsed(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return _NOT_JSON


def _compact(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
