"""Loads all of a service's tools, and selects among them by name or pattern."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from tuppence.tools.agent_tools import AGENT_TOOL_NAMES, TASK
from tuppence.tools.base import Tool, ToolLimits, ToolLoadError
from tuppence.tools.builtin.files import file_tools
from tuppence.tools.builtin.search import search_tools
from tuppence.tools.builtin.shell.bash import bash_tool
from tuppence.tools.python.decorator import MARK, ToolOptions
from tuppence.tools.python.functions import Function
from tuppence.tools.python.modules import Importer, marked_functions

OPT_IN = frozenset({"Bash"})
"""Selected only by their exact names, never by a pattern."""
CONFIGURED, CONFIGURED_READS = "configured/all", "configured/read"
"""Patterns for the operator's own tools, whatever their names."""
RESERVED = AGENT_TOOL_NAMES - {TASK}


@dataclass(frozen=True)
class Registry:
    tools: Mapping[str, Tool]
    """The built-ins and the operator's, sorted by name so that every request lists them alike."""
    custom: tuple[str, ...]
    """The names of the operator's tools: Python functions first, then MCP tools."""

    @cached_property
    def polling(self) -> frozenset[str]:
        return frozenset(name for name, tool in self.tools.items() if tool.polling)

    def writes_outside(self, tool: Tool) -> bool:
        """Whether its calls go in the record of writes. Bash's never do: uncontained, it needs approval or opt-in."""
        return tool.effect != "read" and tool.spec.name in self.custom

    def adding(self, more: Sequence[Tool]) -> "Registry":
        added = {tool.spec.name: tool for tool in more if tool.spec.name not in self.tools}
        return Registry(dict(sorted({**self.tools, **added}.items())), (*self.custom, *sorted(added)))

    def select(self, patterns: Sequence[str]) -> dict[str, Tool]:
        """The tools that match any of the names or glob patterns, sorted by name."""
        named = {*patterns, *(self.custom if CONFIGURED in patterns else ())}
        if CONFIGURED_READS in patterns:
            named |= {name for name in self.custom if self.tools[name].effect == "read"}
        return {
            name: tool
            for name, tool in self.tools.items()
            if name in named or (name not in OPT_IN and any(fnmatchcase(name, each) for each in patterns))
        }


def load_tools(python_files: Sequence[Path], limits: ToolLimits, more: Sequence[Tool] = ()) -> Registry:
    """Run the files and collect their tools. Blocks while they import; raises ToolLoadError."""
    tools = {
        tool.spec.name: tool
        for tool in (*file_tools(limits), *search_tools(limits), bash_tool(limits), *more)
    }
    custom: dict[str, Function] = {}
    importer = Importer()
    for file in python_files:
        marked = marked_functions(importer.load(file), MARK, ToolOptions)
        if not marked:
            raise ToolLoadError(f"{file}: no function in it is marked with @tool")
        for function in (Function(each, file) for each in marked):
            name = function.options.name
            first = custom.setdefault(name, function)
            if name in tools or name in RESERVED or first.function is not function.function:
                owner = "a built-in tool" if name in tools or name in RESERVED else first.where
                raise ToolLoadError(
                    f"{function.where}: duplicate tool name {name!r}, taken by {owner}; "
                    "rename the function or pass name="
                )
    tools |= {name: function.as_tool(limits) for name, function in custom.items()}
    return Registry(dict(sorted(tools.items())), tuple(sorted(custom)))
