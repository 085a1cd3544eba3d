"""Applies the config's `tools.options` to built-in, Python and MCP tools."""

from collections.abc import Mapping
from dataclasses import replace

from tuppence.core.money import to_nanousd
from tuppence.tools.base import Tool
from tuppence.tools.config import ToolOptionsConfig, options_for


def with_options(tool: Tool, options: Mapping[str, ToolOptionsConfig], others: Mapping[str, Tool]) -> Tool:
    """Raises ValueError for an option that the tool cannot take."""
    if tool.run is None and tool.spec.name in options:
        raise ValueError(
            f"{tool.spec.name} takes no options, since it spends and writes only through other calls"
        )
    if tool.run is None or not options:
        return tool
    name, given = tool.spec.name, options_for(tool.spec.name, options)
    tool = replace(
        tool, **given.model_dump(exclude_none=True, exclude={"cost_usd", "timeout_s", "health", "name"})
    )
    if given.cost_usd is not None:
        tool = replace(tool, cost_nanousd=to_nanousd(given.cost_usd))
    if given.timeout_s:
        # A server's own timeout must come first, since only its connection knows whether the call was sent.
        tool = replace(tool, timeout_s=given.timeout_s + (tool.timeout_s if tool.server else 0))
    if tool.effect != "read" and (wrong := {*tool.once_per} - {*tool.spec.parameters.get("properties", ())}):
        raise ValueError(f"once_per: {name} has no argument {min(wrong)!r}")
    if given.health and given.health != name:
        check = others.get(given.health)
        if (
            check is None
            or check.effect != "read"
            or options_for(given.health, options).cost_usd
            or check.cost_nanousd
        ):
            raise ValueError(f"health: {given.health!r} is not a read tool that costs nothing")
        tool = replace(tool, health=check)
    if given.name and (given.name in others or not tool.server):
        raise ValueError(f"name: {given.name!r} is taken, or {name} is not an MCP tool")
    return replace(tool, spec=replace(tool.spec, name=given.name)) if given.name else tool
