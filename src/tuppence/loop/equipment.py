"""The tools that a task may use, and the folder in which they work."""

import asyncio
import errno
from dataclasses import replace
from pathlib import Path

from tuppence.config.refining import preset_checks
from tuppence.config.schema import Config, ProfileConfig
from tuppence.config.settings import Model, Settings
from tuppence.core.calls import Loading
from tuppence.core.checks import Check
from tuppence.core.errors import ConfigError
from tuppence.core.requests import TaskRequest
from tuppence.core.state import TaskState
from tuppence.loop.run import DISK_PAUSE_S, Run
from tuppence.policies.profiles import effective_profile
from tuppence.prompt.notes import MEMORY as MEMORY_INDEX
from tuppence.prompt.notes import note_paths
from tuppence.tools.base import ToolContext
from tuppence.tools.guarded import digest_of
from tuppence.tools.kit import DEFAULT_TOOLS, RESIDENT, Kit, in_brief, pack, permitted
from tuppence.tools.own import MEMORY, SKILL, TASK
from tuppence.tools.workspace import real


def profile_of(run: Run) -> ProfileConfig:
    name = run.state.request.profile
    if (profile := effective_profile(run.config, name, run.state.plan.profile)) is None:
        raise ConfigError(f"its profile {name!r} is no longer in the config; put it back, then resume")
    return profile


def checks_of(run: Run) -> tuple[Check, ...]:
    return checks_for(run.config, run.state.request, run.state.plan.kind)


def checks_for(config: Config, request: TaskRequest, kind: str) -> tuple[Check, ...]:
    """The caller's, and those of the preset."""
    added = preset_checks(config.refine, request.preset, kind)
    return (*request.checks, *(check for check in added if check not in request.checks))


def is_local(run: Run, model: Model) -> bool:
    """Several tries are worth making only where they cost nothing."""
    return model.endpoint is None or (model.price.is_free and model.name in run.settings.tiers["local"])


def kit_for(run: Run, model: Model | None) -> Kit:
    name = model.name if model else None
    if name not in run.kits:
        run.kits[name] = _kit(run, model)
    return run.kits[name]


def current_kit(run: Run) -> Kit:
    """That of the model which took the last step."""
    return kit_for(run, run.settings.models.get(run.state.segment.model) if run.state.segment else None)


def _kit(run: Run, model: Model | None) -> Kit:
    plan, patterns = run.state.plan, profile_of(run).tools
    if plan.text_only or (model and not model.tools):
        return Kit()
    tools = permitted(run.stock.registry, patterns)
    given = plan.delegation
    # A small model hands over what it should do itself, and its subagent would be no cheaper.
    unasked = patterns is None and model is not None and is_local(run, model)
    if unasked or (given.depth if given else 0) >= run.config.subagents.max_depth:
        tools.pop(TASK, None)
    on_floor = model is not None and model.is_floor
    if (given and given.read_only) or (on_floor and not run.config.embedded.write_tools):
        tools = {name: tool for name, tool in tools.items() if tool.effect == "read"}
    if model is not None and is_local(run, model) and not on_floor:
        tools |= {name: in_brief(tools[name]) for name in DEFAULT_TOOLS if name in tools}
    room = run.config.prompt.resident_tools
    if on_floor:
        # It could neither search for a tool nor brief a subagent.
        plain = [name for name in tools if name != TASK and plan.needs_tools]
        return Kit({name: tools[name] for name in plain[: room or RESIDENT]})
    extras = [SKILL] * bool(run.stock.skills) + [MEMORY] * bool(
        run.notes.memory and MEMORY_INDEX in run.notes.texts
    )
    return pack(tools, patterns or (), room, extras, model.context_tokens if model else None)


async def context_for(run: Run, key: str) -> ToolContext:
    if run.tool_context is None:
        run.tool_context = await _first_context(run, key)
    return replace(run.tool_context, idempotency_key=key)


async def _first_context(run: Run, key: str) -> ToolContext:
    """Waits while a full disk leaves no room for the task's private folder."""
    settings = run.settings
    protected = (
        settings.home.path,
        *([settings.path] if settings.path else []),
        *settings.config.tools.python,
        *settings.config.refine.python,
        *note_paths(settings),
        *([settings.mcp.file] if settings.mcp.file else []),
    )
    skills = tuple(skill.folder for skill in run.stock.skills.values())
    while True:
        try:
            workspace = _workspace(run.state, settings)
            # A task whose workspace is a folder of skills was set to work on them.
            protected += tuple(each for each in settings.skill_folders if real(each) != real(workspace))
            shown = tuple(folder for folder in skills if folder.parent != real(workspace))
            code = (*settings.config.tools.python, *settings.config.refine.python)
            # The first message has them whole.
            attached = {
                str(real(workspace / file.name)): digest_of(file.content.encode())
                for files in run.state.files.values()
                for file in files
            }
            secrets = frozenset(settings.secrets)
            return ToolContext(run.state.id, key, workspace, protected, secrets, shown, code, attached)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            run.feed.put(Loading(f"Waiting, because its workspace cannot be made: {error.strerror}"))
            async with run.interruptible(idle=True):
                await asyncio.sleep(DISK_PAUSE_S)


def _workspace(state: TaskState, settings: Settings) -> Path:
    """A private folder is made when the first tool runs, since most tasks never need one."""
    if state.request.workspace is not None:
        return Path(state.request.workspace)
    folder = settings.home.workspace(state.workspace_id)
    folder.mkdir(parents=True, exist_ok=True)
    for task_id, files in state.files.items():
        # Beside the folder, out of the tools' reach. Without it, a crash may have left a file half-written.
        if files and not (written := folder.with_suffix(f".{task_id}")).exists():
            for file in files:
                # By way of a rename, which replaces a link that a tool has left there and does not follow it.
                (draft := written.with_suffix(f".{task_id}.draft")).write_bytes(file.content.encode())
                draft.replace(folder / file.name)
            written.touch()
    return folder
