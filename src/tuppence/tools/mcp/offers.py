"""Turns one MCP server's raw list of tools into tools that tasks may call. Imports no SDK."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from tuppence.config.mcp_servers import McpServer, with_digest
from tuppence.core.messages import Json, ToolSpec
from tuppence.core.text import shorten
from tuppence.tools.base import Effect
from tuppence.tools.mcp.config import McpConfig
from tuppence.tools.mcp.schemas import MAX_NAME_CHARS, portable_schema
from tuppence.tools.mcp.tool_list import RemoteTool
from tuppence.tools.output import truncate

MARGIN_S = 2
"""The hub must time out before its caller does, because only the hub knows whether a call was sent."""


@dataclass(frozen=True, slots=True)
class OfferedTool:
    tool: RemoteTool
    renamed: dict[str, str]
    """The server's own names for arguments, by those that a model is shown."""


def prefix_of(server: McpServer) -> str:
    return f"mcp__{server.label}__"


def offers_of(
    server: McpServer, listed: Sequence[object], config: McpConfig
) -> tuple[dict[str, OfferedTool], list[str]]:
    """The tools by name, and a line for each fault. Neither depends on the order of the list."""
    named = [
        raw for raw in listed if isinstance(raw, dict) and raw.get("name") and isinstance(raw["name"], str)
    ]
    problems = ["a tool with no name was skipped"] if len(named) < len(listed) else []
    by_name = {raw["name"]: raw for raw in named}
    ambiguous = {raw["name"] for raw in named if raw != by_name[raw["name"]]}
    offers = {}
    for own_name, name in _names(server, by_name).items():
        if not _matches(own_name, server.only) or _matches(own_name, server.without):
            continue
        try:
            if own_name in ambiguous:
                raise ValueError("two different tools have that name")
            offers[name] = _offer(server, name, by_name[own_name], config)
        except (ValueError, RecursionError) as error:
            problems.append(f"{json.dumps(shorten(own_name, 80))} was skipped: {error}")
    unused = [each for each in server.effects if not any(fnmatchcase(name, each) for name in by_name)]
    return offers, [*(f"effects: it has no tool that matches {each!r}" for each in unused), *problems]


def _names(server: McpServer, own_names: Iterable[str]) -> dict[str, str]:
    prefix = prefix_of(server)
    plain = {own: re.sub(r"[^a-zA-Z0-9_-]", "_", own) for own in sorted(own_names)}
    uses, room = Counter(plain.values()), MAX_NAME_CHARS - len(prefix)
    return {
        own: prefix
        + (name if len(name) <= room and (name == own or uses[name] == 1) else with_digest(name, own, room))
        for own, name in plain.items()
    }


def _matches(name: str, patterns: Iterable[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)


def _offer(server: McpServer, name: str, raw: Json, config: McpConfig) -> OfferedTool:
    schema, renamed = portable_schema(raw.get("inputSchema"), config.max_schema_chars)
    texts = (raw.get(key) for key in ("description", "title", "name"))
    description = next((text.strip() for text in texts if isinstance(text, str) and text.strip()), name)
    effect, idempotent = _effect(server, raw)
    timeout_s = config.connect_timeout_s + server.timeout_s + MARGIN_S
    spec = ToolSpec(name, truncate(description, config.max_description_chars), schema)
    return OfferedTool(RemoteTool(spec, server.name, raw["name"], effect, idempotent, timeout_s), renamed)


def _effect(server: McpServer, raw: Json) -> tuple[Effect, bool]:
    """The effect, and whether it is idempotent. An effect set in the config overrides all of the server's hints."""
    ruled = [effect for pattern, effect in server.effects.items() if fnmatchcase(raw["name"], pattern)]
    if effect := ruled[-1] if ruled else server.effect:
        return effect, effect == "read"
    hints = raw["annotations"] if isinstance(raw.get("annotations"), dict) else {}
    if hints.get("readOnlyHint") is True:
        return "read", True
    return "write", hints.get("idempotentHint") is True
