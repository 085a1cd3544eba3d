"""The API's models for listing and searching tools."""

from typing import Annotated, Literal

from pydantic import Field

from tuppence.core.messages import Json
from tuppence.core.requests import Name, Strict, Words
from tuppence.core.views import View


class ToolQuery(Strict):
    query: Words
    limit: Annotated[int, Field(ge=1, le=1000, strict=True)] = 10
    profile: Name | None = None


class ToolInfo(View):
    name: str
    """As the agent calls it."""
    description: str
    parameters: Json
    effect: Literal["read", "write", "dangerous"]
    resident: bool
    """Sent in full with every request. The others are deferred."""
    source: Literal["built-in", "python", "mcp"]
    server: str | None = None
    own_name: str
    """What its MCP server calls it, or else `name`."""


class ToolList(View):
    tools: list[ToolInfo]
    problems: list[str]
    """MCP servers that are down, and tools of theirs that were skipped."""


class ToolMatch(ToolInfo):
    score: float
    """Comparable within one answer only."""


class ToolMatches(View):
    tools: list[ToolMatch]
    """Best first."""
    problems: list[str]
    """As for a list, and why the search went by words alone."""
