"""The tools that a task may use with one model."""

from dataclasses import replace

from tuppence.config.settings import Model
from tuppence.task.context import WithTools
from tuppence.task.later import may_schedule, speaks_of_later
from tuppence.task.profiles import is_local, profile_of
from tuppence.task.prompt.notes import MEMORY as MEMORY_INDEX
from tuppence.tools.agent_tools import ASK, MEMORY, SCHEDULE, SKILL, TASK
from tuppence.tools.memory import MEMORY_TOOLS, memory_order, mentions_memory
from tuppence.tools.toolset import (
    DEFAULT_TOOLS,
    RESIDENT,
    Toolset,
    pack,
    permitted,
    without_optional_arguments,
)


def toolset_of(task: WithTools, model: Model | None) -> Toolset:
    """Ask comes in full with any other tools, and takes none of their room."""
    if task.state.plan.text_only or (model and not model.tools):
        return Toolset()
    toolset, is_named = _without_ask(task, model), ASK in (profile_of(task).tools or ())
    # The embedded model would ask for what it should look up.
    is_wanted = is_named or (toolset.tools and not (model and model.is_floor))
    if not is_wanted or not task.state.may_ask:
        return toolset
    return replace(toolset, resident={**toolset.resident, ASK: task.catalogue.registry.tools[ASK]})


def _without_ask(task: WithTools, model: Model | None) -> Toolset:
    plan, patterns = task.state.plan, profile_of(task).tools
    tools = permitted(task.catalogue.registry, patterns)
    tools.pop(ASK, None)
    given = plan.delegation
    # A small model delegates what it should do itself, and its subagent would be no cheaper.
    unasked = patterns is None and model is not None and is_local(task, model)
    if unasked or (given.depth if given else 0) >= task.config.subagents.max_depth:
        tools.pop(TASK, None)
    on_floor = model is not None and model.is_floor
    is_withheld = on_floor or not may_schedule(task.state) or (unasked and not speaks_of_later(task.state))
    if is_withheld and SCHEDULE not in task.catalogue.registry.custom:
        tools.pop(SCHEDULE, None)
    request = task.state.request
    of_memory = {name for name in MEMORY_TOOLS if name in tools and tools[name].run is None}
    if on_floor and not given and (order := memory_order(request.prompt)) and order[0] in of_memory:
        return Toolset({order[0]: tools[order[0]]})
    # A small model uses every tool that it sees, and a row's words are not the user's.
    if on_floor or (unasked and not mentions_memory(request.prompt)) or (request.batch and patterns is None):
        tools = {name: tool for name, tool in tools.items() if name not in of_memory}
    if (given and given.read_only) or (on_floor and not task.config.embedded.write_tools):
        tools = {name: tool for name, tool in tools.items() if tool.effect == "read"}
    if model is not None and is_local(task, model) and not on_floor:
        tools |= {name: without_optional_arguments(tools[name]) for name in DEFAULT_TOOLS if name in tools}
    room = task.config.prompt.resident_tools
    if on_floor:
        # The embedded model can neither search for a tool nor brief a subagent.
        plain = [name for name in tools if name != TASK and plan.needs_tools]
        return Toolset({name: tools[name] for name in plain[: room or RESIDENT]})
    extras = [SKILL] * bool(task.catalogue.skills) + [MEMORY] * bool(
        task.notes.memory and MEMORY_INDEX in task.notes.texts
    )
    return pack(tools, patterns or (), room, extras, model.context_tokens if model else None)
