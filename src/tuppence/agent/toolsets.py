"""The tools that a task may use with one model."""

from tuppence.config.settings import Model
from tuppence.task.context import WithTools
from tuppence.task.later import may_schedule, speaks_of_later
from tuppence.task.profiles import is_local, profile_of
from tuppence.task.prompt.notes import MEMORY as MEMORY_INDEX
from tuppence.tools.agent_tools import ASK, MEMORY, SCHEDULE, SKILL, TASK
from tuppence.tools.base import Tool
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
    if task.state.plan.text_only or (model and not model.tools):
        return Toolset()
    registry, patterns = task.catalogue.registry, profile_of(task).tools
    tools = {name: tool for name, tool in permitted(registry, patterns).items() if name != ASK}
    on_floor = model is not None and model.is_floor
    toolset = _for_floor(task, tools) if on_floor else _for_model(task, tools, model)
    # The embedded model would ask for what it should look up.
    may_want_ask = ASK in (patterns or ()) or (toolset.tools and not on_floor)
    return toolset.with_resident(registry.tools[ASK]) if may_want_ask and task.state.may_ask else toolset


def _for_floor(task: WithTools, tools: dict[str, Tool]) -> Toolset:
    """The embedded model can neither search for a tool nor use the loop's own, but for a plain order to remember."""
    plan = task.state.plan
    order = None if plan.delegation else memory_order(task.state.request.prompt)
    if order and order[0] in tools and order[0] not in task.catalogue.registry.custom:
        return Toolset({order[0]: tools[order[0]]})
    tools = _allowed(task, tools, {TASK, SCHEDULE, *MEMORY_TOOLS}, task.config.embedded.write_tools)
    room = (task.config.prompt.resident_tools or RESIDENT) if plan.needs_tools else 0
    return Toolset(dict([*tools.items()][:room]))


def _for_model(task: WithTools, tools: dict[str, Tool], model: Model | None) -> Toolset:
    is_small = model is not None and is_local(task, model)
    tools = _allowed(task, tools, _withheld(task, is_small))
    if is_small:
        tools |= {name: without_optional_arguments(tools[name]) for name in DEFAULT_TOOLS if name in tools}
    has_index = task.notes.memory and MEMORY_INDEX in task.notes.texts
    extras = [SKILL] * bool(task.catalogue.skills) + [MEMORY] * bool(has_index)
    room, window_tokens = task.config.prompt.resident_tools, model.context_tokens if model else None
    return pack(tools, profile_of(task).tools or (), room, extras, window_tokens)


def _withheld(task: WithTools, is_small: bool) -> set[str]:
    """Of the loop's own tools. A small model uses every tool that it sees, so it gets only those called for."""
    state, is_default = task.state, profile_of(task).tools is None
    depth, needs_cue = state.plan.delegation.depth if state.plan.delegation else 0, is_default and is_small
    # A row's words are not the user's.
    is_row = is_default and state.request.batch is not None
    may_remember = not is_row and (not needs_cue or mentions_memory(state.request.prompt))
    is_offered = {
        TASK: depth < task.config.subagents.max_depth and not needs_cue,
        SCHEDULE: may_schedule(state) and (not needs_cue or speaks_of_later(state)),
        **dict.fromkeys(MEMORY_TOOLS, may_remember),
    }
    return {name for name, offered in is_offered.items() if not offered}


def _allowed(
    task: WithTools, tools: dict[str, Tool], withheld: set[str], may_write: bool = True
) -> dict[str, Tool]:
    """An operator's tool that has taken the name of a withheld one stays."""
    given, withheld = task.state.plan.delegation, withheld.difference(task.catalogue.registry.custom)
    may_write = may_write and not (given and given.read_only)
    return {
        name: tool
        for name, tool in tools.items()
        if name not in withheld and (may_write or tool.effect == "read")
    }
