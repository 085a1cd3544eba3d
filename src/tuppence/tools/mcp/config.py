"""The timeouts and limits that apply to all MCP servers."""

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
    """How long a server may take to start; npx and uvx may first download it."""
    timeout_s: Seconds = 60
    """The time limit of a call, unless its server sets its own."""
    reconnect_s: Seconds = 1
    """The first wait before reconnecting, which then doubles."""
    max_reconnect_s: Seconds = 60
    """The longest wait before reconnecting."""
    refresh_s: Seconds = 300
    """Tools are listed again this often, besides when a server announces a change."""
    max_pages: Positive = 100
    """The most pages that are read of one server's list of tools."""
    max_tools: Positive = 2000
    """The most tools that are taken from one server."""
    max_description_chars: Positive = 2000
    """A tool's description is cut at this length."""
    max_schema_chars: Positive = 16_000
    """A larger schema loses its deepest levels, which the server still checks."""
    max_message_bytes: Positive = 16_000_000
    """The largest message that is accepted from a server."""
    max_log_bytes: Positive = 1_000_000
    """The size at which the log of a server's stderr is rotated; one older file is kept."""


McpServers: TypeAlias = Annotated[
    dict[str, object] | Path, BeforeValidator(_servers_or_file), Field(repr=False)
]
"""As written, so it may hold secrets. config/mcp_servers.py reads it."""
