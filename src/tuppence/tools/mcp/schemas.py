"""A server's input schema, rebuilt so that every provider accepts it and checking a call cannot fail.

Only well-formed keywords are carried over, with references inlined. What is left out makes the schema looser,
never stricter: the server checks its own arguments too.
"""

import json
import math
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Any
from urllib.parse import unquote

from tuppence.config.mcp_servers import with_digest
from tuppence.core.messages import Json
from tuppence.core.text import shorten

DEPTHS = (12, 8, 6, 4, 3, 2, 1)
"""Tried in turn, until the schema fits."""
MAX_PARTS = 1_500
MAX_DESCRIPTION_CHARS = 1_000
SHORT_DESCRIPTION_CHARS = 100
MAX_NAME_CHARS = 64

_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")
_BRANCHES = ("anyOf", "oneOf", "allOf")
_NOT_IN_NAMES = re.compile(r"[^a-zA-Z0-9_.-]")


def _is_plain(value: object, depth: int = 4) -> bool:
    """Whether a value is shallow enough, and its numbers small enough, for JSON and the journal."""
    if isinstance(value, list | dict):
        items = value.values() if isinstance(value, dict) else value
        return depth > 0 and all(_is_plain(item, depth - 1) for item in items)
    return abs(value) < 2**63 and math.isfinite(value) if isinstance(value, int | float) else True


def _is_number(value: object) -> bool:
    return type(value) in (int, float) and _is_plain(value)


def _is_count(value: Any) -> bool:
    return type(value) is int and 0 <= value < 2**63


def _is_pattern(value: Any) -> bool:
    try:
        return len(value) <= MAX_DESCRIPTION_CHARS and re.compile(value) is not None
    except (re.error, TypeError, OverflowError, RecursionError):
        return False


_KEPT: dict[str, Callable[[Any], bool]] = {
    "enum": lambda value: isinstance(value, list) and bool(value) and _is_plain(value),
    "examples": lambda value: isinstance(value, list) and _is_plain(value),
    "pattern": _is_pattern,
    "uniqueItems": lambda value: value is True,
    **dict.fromkeys(("const", "default"), _is_plain),
    "format": lambda value: isinstance(value, str),
    **dict.fromkeys(("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"), _is_number),
    **dict.fromkeys(("minLength", "maxLength", "minItems", "maxItems"), _is_count),
}


class _TooLarge(Exception):
    pass


def portable_schema(schema: object, max_chars: int) -> tuple[Json, dict[str, str]]:
    """The schema, and the server's own names for arguments that had to be renamed. Raises `ValueError`."""
    schema = {} if schema is None else schema
    if not isinstance(schema, dict) or "object" not in (_types(schema) or ["object"]):
        raise ValueError("its inputSchema does not describe an object")
    tries = [*((depth, MAX_DESCRIPTION_CHARS) for depth in DEPTHS), (1, SHORT_DESCRIPTION_CHARS)]
    for depth, description_chars in tries:
        with suppress(_TooLarge):
            root = _Rebuilder(schema, description_chars).part(schema, depth)
            rebuilt, renamed = _with_portable_names(_flat(root))
            if len(json.dumps(rebuilt, ensure_ascii=False)) <= max_chars:
                return rebuilt, renamed
    raise ValueError(f"its inputSchema is over mcp.max_schema_chars ({max_chars:,})")


class _Rebuilder:
    def __init__(self, root: Json, description_chars: int) -> None:
        self._root, self._description_chars = root, description_chars
        self._parts = 0

    def part(self, schema: object, depth: int, within: tuple[str, ...] = ("#",)) -> Json:
        self._parts += 1
        if self._parts > MAX_PARTS:
            raise _TooLarge
        if not isinstance(schema, dict):
            return {}
        while isinstance(reference := schema.get("$ref"), str):
            target = self._target(reference)
            if reference in within or len(within) > max(DEPTHS):
                target = {"type": target.get("type")}
            schema = target | {key: value for key, value in schema.items() if key != "$ref"}
            within = (*within, reference)
        part: Json = {}
        if types := _types(schema):
            part["type"] = types[0] if len(types) == 1 else types
        if isinstance(description := schema.get("description"), str) and description:
            part["description"] = shorten(description, self._description_chars)
        part |= {key: value for key, value in schema.items() if key in _KEPT and _KEPT[key](value)}
        if "array" in types:
            part["items"] = {}  # OpenAI refuses an array without it.
        return part | self._children(schema, depth - 1, within) if depth else part

    def _children(self, schema: Json, depth: int, within: tuple[str, ...]) -> Json:
        part: Json = {}
        if isinstance(properties := schema.get("properties"), dict):
            part["properties"] = {name: self.part(each, depth, within) for name, each in properties.items()}
        if isinstance(required := schema.get("required"), list):
            part["required"] = [*dict.fromkeys(name for name in required if isinstance(name, str))]
        if "patternProperties" not in schema:
            if (others := schema.get("additionalProperties")) is False:
                part["additionalProperties"] = False
            elif isinstance(others, dict):
                part["additionalProperties"] = self.part(others, depth, within)
        if isinstance(schema.get("items"), dict) and "prefixItems" not in schema:
            part["items"] = self.part(schema["items"], depth, within)
        for key in _BRANCHES:
            if isinstance(branches := schema.get(key), list) and branches:
                # Once loosened, several branches of a oneOf may match.
                part[key.replace("one", "any")] = [self.part(each, depth, within) for each in branches]
        return part

    def _target(self, reference: str) -> Json:
        """The schema that a `$ref` points to. Empty, so that anything passes, if it is external or missing."""
        start, *steps = unquote(reference).split("/")
        target: Any = self._root if start == "#" else None
        try:
            for step in steps:
                key = step.replace("~1", "/").replace("~0", "~")
                target = target[int(key) if isinstance(target, list) else key]
        except (LookupError, TypeError, ValueError):
            return {}
        return target if isinstance(target, dict) else {}


def _types(schema: Json) -> list[str]:
    given = schema.get("type")
    listed = given if isinstance(given, list) else [given or ""]
    types = [*dict.fromkeys(str(each).lower() for each in listed)]
    if not all(each in _TYPES for each in types):
        return []
    return [*types, "null"] if types and schema.get("nullable") is True and "null" not in types else types


def _flat(root: Json) -> Json:
    """One object with every branch's properties, since providers refuse branches at the top."""
    properties, required = dict(root.get("properties", {})), [*root.get("required", ())]
    for branch in map(_flat, root.get("allOf", ())):
        properties = branch["properties"] | properties
        required += branch.get("required", ())
    branches = [_flat(branch)["properties"] for branch in root.get("anyOf", ())]
    for name in dict.fromkeys(name for branch in branches for name in branch if name not in properties):
        options = [*{json.dumps(b[name]): b[name] for b in branches if name in b}.values()]
        properties[name] = options[0] if len(options) == 1 else {"anyOf": options}
    flat: Json = {"type": "object", "properties": properties}
    if required:
        flat["required"] = [*dict.fromkeys(required)]
        properties |= {name: {} for name in required if name not in properties}
    if "additionalProperties" in root:
        flat["additionalProperties"] = root["additionalProperties"]
    return flat


def _with_portable_names(schema: Json) -> tuple[Json, dict[str, str]]:
    """Anthropic refuses the whole request over one argument named like `$filter` or `tags[]`."""
    names: dict[str, str] = {}
    taken = set(schema["properties"])
    for own in schema["properties"]:
        name = _NOT_IN_NAMES.sub("_", own)
        if not 0 < len(name) <= MAX_NAME_CHARS or (name != own and name in taken):
            name = with_digest(name, own, MAX_NAME_CHARS)
        taken.add(names.setdefault(own, name))
    schema["properties"] = {names[own]: part for own, part in schema["properties"].items()}
    if "required" in schema:
        schema["required"] = [names[own] for own in schema["required"]]
    return schema, {name: own for own, name in names.items() if name != own}
