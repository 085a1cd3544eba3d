"""The config of MCP servers' limits."""

from pathlib import Path
from typing import Annotated, TypeAlias

from pydantic import BeforeValidator, Field, ValidationInfo

from tuppence.config.values import Positive, Seconds, beside_config
from tuppence.core.requests import Strict


def _servers_or_file(value: object, info: ValidationInfo) -> object:
    if isinstance(value, str):
        return beside_config(Path(value), info)
    if not isinstance(value, dict):
        raise ValueError("should hold servers by name, or be the path of a JSON file")
    return {str(name): entry for name, entry in value.items()}


class McpConfig(Strict):
    connect_timeout_s: Seconds = 20
    """The longest that the first task, or a call, waits for a server to connect."""
    start_timeout_s: Seconds = 180
    """Until a start is given up; npx and uvx may first download the server."""
    timeout_s: Seconds = 60
    """For a call, unless its server sets its own."""
    reconnect_s: Seconds = 1
    """The first back-off, which then doubles."""
    max_reconnect_s: Seconds = 60
    """The longest back-off."""
    refresh_s: Seconds = 300
    """Tools are listed again this often, besides when a server announces a change."""
    max_pages: Positive = 100
    """Of one server's list."""
    max_tools: Positive = 2000
    """From one server."""
    max_description_chars: Positive = 2000
    """A tool's description is cut at this length."""
    max_schema_chars: Positive = 16_000
    """A larger schema loses its deepest levels, which the server still checks."""
    max_message_bytes: Positive = 16_000_000
    """Of one message from a server."""
    max_log_bytes: Positive = 1_000_000
    """Of a server's stderr; one older file is kept."""


McpServers: TypeAlias = Annotated[
    dict[str, object] | Path, BeforeValidator(_servers_or_file), Field(repr=False)
]
"""As written, so it may hold secrets. config/mcp_servers.py reads it."""
