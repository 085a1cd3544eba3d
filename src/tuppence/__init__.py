"""A runtime for LLM agents that cannot overspend."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tuppence.checks.decorator import check
    from tuppence.client import AsyncClient, Client
    from tuppence.core.errors import TuppenceError
    from tuppence.core.views import Task
    from tuppence.tools.base import NotRun, ToolError
    from tuppence.tools.python.decorator import current_call, tool

__all__ = [
    "AsyncClient",
    "Client",
    "NotRun",
    "Task",
    "ToolError",
    "TuppenceError",
    "check",
    "current_call",
    "tool",
]

# Imported on first use, because every process that touches the package runs this file.
_MODULES = {
    "AsyncClient": "client",
    "Client": "client",
    "NotRun": "tools.base",
    "Task": "core.views",
    "ToolError": "tools.base",
    "TuppenceError": "core.errors",
    "check": "checks.decorator",
    "current_call": "tools.python.decorator",
    "tool": "tools.python.decorator",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'tuppence' has no attribute {name!r}")
    return getattr(import_module(f"tuppence.{_MODULES[name]}"), name)
