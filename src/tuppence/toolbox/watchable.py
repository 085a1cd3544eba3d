"""Which calls a schedule may watch."""

import json

from tuppence.config.schema import Config
from tuppence.core.messages import Json, ToolCall
from tuppence.schedules.config import Watch
from tuppence.tools.base import Tool
from tuppence.tools.call import check_call
from tuppence.tools.registry import Registry
from tuppence.tools.toolset import DEFAULT_TOOLS, permitted


def watchable(
    registry: Registry, config: Config, watch: Watch, profile: str | None, workspace: str | None
) -> tuple[Tool, Json]:
    """The tool and its arguments, if a task of this profile could make the call and it only reads. Else ValueError."""
    if profile is not None and profile not in config.profiles:
        raise ValueError(f"there is no profile {profile!r}.")
    tools = permitted(registry, config.profiles[profile].tools if profile else None)
    if watch.tool in registry.tools and watch.tool not in tools:
        raise ValueError(f"its task may not use {watch.tool}; name a profile that has it.")
    checked = check_call(ToolCall("", watch.tool, json.dumps(watch.arguments)), tools)
    if isinstance(checked, str):
        raise ValueError(checked)
    if checked[0].effect != "read" or checked[0].run is None:
        raise ValueError(f"only a tool that reads can be watched, and {watch.tool} is not declared as one.")
    if watch.tool in DEFAULT_TOOLS and workspace is None:
        raise ValueError(f"{watch.tool} looks only in a workspace, so give its task one.")
    return checked
