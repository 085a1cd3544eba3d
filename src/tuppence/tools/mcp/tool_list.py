"""What the MCP servers offer, as values that pass between actors. Imports no SDK."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from tuppence.config.home import Home
from tuppence.config.mcp_servers import McpServer
from tuppence.core.messages import ToolSpec
from tuppence.tools.base import Effect

NOT_CONNECTED = "not connected: "
"""The prefix of the problem that is reported for a server that is down."""
LOG_IN = "tuppence mcp login"
"""It stands in every problem that a sign-in mends."""


@dataclass(frozen=True, slots=True)
class RemoteTool:
    spec: ToolSpec
    server: str
    own_name: str
    """What its server calls it."""
    effect: Effect
    idempotent: bool
    timeout_s: float


@dataclass(frozen=True, slots=True)
class Listing:
    version: str
    """A digest of the tools, whatever order their servers list them in."""
    tools: tuple[RemoteTool, ...]
    """Sorted by name."""
    problems: dict[str, str]
    """By server: why it is down, or which of its tools were skipped."""


def listing_of(tools: Iterable[RemoteTool]) -> Listing:
    ordered = tuple(sorted(tools, key=lambda tool: tool.spec.name))
    content = json.dumps([asdict(tool) for tool in ordered], sort_keys=True)
    return Listing(hashlib.sha256(content.encode()).hexdigest()[:16], ordered, {})


def log_of(server: McpServer, home: Home) -> Path:
    return home.path / "mcp" / f"{server.label}.log"
