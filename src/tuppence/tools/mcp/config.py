"""Defaults and their meanings are in configs/mcp.yaml."""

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
    connect_timeout_s: Seconds
    start_timeout_s: Seconds
    timeout_s: Seconds
    reconnect_s: Seconds
    max_reconnect_s: Seconds
    refresh_s: Seconds
    max_pages: Positive
    max_tools: Positive
    max_description_chars: Positive
    max_schema_chars: Positive
    max_message_bytes: Positive
    max_log_bytes: Positive


McpServers: TypeAlias = Annotated[
    dict[str, object] | Path, BeforeValidator(_servers_or_file), Field(repr=False)
]
"""As written, so it may hold secrets. config/mcp_servers.py reads it."""
