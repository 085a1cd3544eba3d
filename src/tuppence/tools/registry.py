"""Loads all of a service's tools, and selects among them by name or pattern."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from tuppence.tools.agent_tools import AGENT_TOOL_NAMES, ASK, SCHEDULE, TASK
from tuppence.tools.base import Tool, ToolLimits, ToolLoadError
from tuppence.tools.builtin.files import file_tools
from tuppence.tools.builtin.search import search_tools
from tuppence.tools.builtin.shell.bash import bash_tool
from tuppence.tools.memory import MEMORY_TOOLS
from tuppence.tools.python.functions import load_functions
from tuppence.tools.python.modules import Importer

OPT_IN = frozenset({"Bash", "WebFetch"})
"""Selected only by their exact names, never by a pattern."""
CONFIGURED, CONFIGURED_READS = "configured/all", "configured/read"
"""Patterns for the operator's own tools, whatever their names."""
RESERVED = AGENT_TOOL_NAMES - {TASK, ASK}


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
    """Import the files into this process, where their tools then run. Raises ToolLoadError."""
    importer = Importer()
    functions = load_functions(python_files, importer)
    custom = [(each.description.where, each.as_tool(limits, importer.sources)) for each in functions]
    return with_built_ins(custom, limits, more)


def with_built_ins(custom: Sequence[tuple[str, Tool]], limits: ToolLimits, more: Sequence[Tool]) -> Registry:
    """`custom` has the operator's tools, each after its file and line. Raises ToolLoadError."""
    tools = {
        tool.spec.name: tool
        for tool in (*file_tools(limits), *search_tools(limits), bash_tool(limits), *more)
    }
    # An operator who keeps memories or a diary elsewhere may put their own tools in the place of these.
    owners = dict.fromkeys({*tools, *RESERVED} - {*MEMORY_TOOLS, SCHEDULE}, "a built-in tool")
    for where, tool in custom:
        if (name := tool.spec.name) in owners:
            raise ToolLoadError(
                f"{where}: duplicate tool name {name!r}, taken by {owners[name]}; "
                "rename the function or pass name="
            )
        tools[name], owners[name] = tool, where
    return Registry(dict(sorted(tools.items())), tuple(sorted(tool.spec.name for _, tool in custom)))
