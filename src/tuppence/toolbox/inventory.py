"""The tools of a profile, as an operator is shown them."""

from tuppence.config.settings import Settings
from tuppence.core.errors import InvalidRequest, suggest
from tuppence.toolbox.views import ToolInfo
from tuppence.tools.agent_tools import ASK, TASK
from tuppence.tools.builtin.web_search import WEB_SEARCH
from tuppence.tools.mcp.tool_list import Listing
from tuppence.tools.registry import Registry
from tuppence.tools.toolset import pack, permitted


def describe_tools(
    registry: Registry, listing: Listing, settings: Settings, profile_name: str | None
) -> list[ToolInfo]:
    config = settings.config
    if (profile := settings.profile(profile_name)) is None:
        fix = suggest(profile_name or "", config.profiles)
        raise InvalidRequest(f"profile: there is no profile {profile_name!r:.200}; {fix}")
    tools = permitted(registry, profile.tools)
    if not config.subagents.max_depth:
        tools.pop(TASK, None)
    tools.pop(ASK, None)
    toolset = pack(tools, profile.tools or (), config.prompt.resident_tools)
    if tools or ASK in (profile.tools or ()):
        tools[ASK] = registry.tools[ASK]
        toolset = toolset.with_resident(tools[ASK])
    own_names = {tool.spec.name: tool.own_name for tool in listing.tools}
    custom = set(registry.custom) - ({WEB_SEARCH} if config.web.search.api else set())
    return [
        ToolInfo(
            name=name,
            description=tool.spec.description,
            parameters=tool.spec.parameters,
            effect=tool.effect,
            resident=name in toolset.resident,
            source="mcp" if tool.server else "python" if name in custom else "built-in",
            server=tool.server or None,
            own_name=own_names.get(name, name),
        )
        for name, tool in sorted(tools.items())
    ]
