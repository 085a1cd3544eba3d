"""The answers to the tools that need the task's own state."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from tuppence.core.errors import suggest
from tuppence.loop.delegating import delegate
from tuppence.loop.equipment import current_kit
from tuppence.loop.presenting import recall
from tuppence.loop.results import Result
from tuppence.loop.run import Run
from tuppence.loop.searching import search_tools
from tuppence.policies.situation import Intent
from tuppence.policies.verdicts import Halt
from tuppence.prompt.notes import MEMORY_FOLDER
from tuppence.prompt.revealing import activate, headed, reveal_tools
from tuppence.tools import own
from tuppence.tools.base import ToolContext, ToolError
from tuppence.tools.calling import run_tool
from tuppence.tools.recall import RECALL
from tuppence.tools.skills import read_skill_file


async def _load_skill(run: Run, intent: Intent) -> Result:
    name, skills = intent.arguments["name"].strip().removeprefix("/").lower(), run.stock.skills
    if (skill := skills.get(name)) is None:
        return Result(f"There is no such skill; {suggest(name, skills)}", "error")
    file = intent.arguments.get("file")
    if file and Path(file).name.lower() != "skill.md":
        try:
            return Result(read_skill_file(skill, file), "ok")
        except ToolError as error:
            return Result(str(error), "error")
    visible, named = run.state.visible, run.stock.registry.select(skill.tools)
    body = activate(skill, visible)
    tools = reveal_tools(named, current_kit(run), visible, run.config.prompt.schema_chars)
    return Result(f"{body.text}\n\n{headed(tools)}".rstrip(), "ok", shows=body.keys + tools.keys, final=True)


async def _read_memory(run: Run, intent: Intent) -> Result:
    assert run.notes.memory is not None
    context = ToolContext(run.state.id, intent.key, run.notes.memory)
    arguments = {"file_path": intent.arguments["file"].removeprefix(f"{MEMORY_FOLDER}/")}
    outcome = await run_tool(
        run.stock.registry.tools["Read"], arguments, context, run.config.tools.max_stored_chars
    )
    return Result(outcome.content, "ok" if outcome.status == "ok" else "error")


async def _unreadable_wrapper(run: Run, intent: Intent) -> Result:
    """A sound one never gets here, having been unwrapped."""
    return Result("Give the name of a deferred tool, and its arguments as an object.", "error", bad_call=True)


OWN_TOOLS: dict[str, Callable[[Run, Intent], Awaitable[Result | Halt]]] = {
    own.TOOL_SEARCH.spec.name: search_tools,
    own.CALL_DEFERRED_TOOL.spec.name: _unreadable_wrapper,
    own.SKILL.spec.name: _load_skill,
    own.MEMORY.spec.name: _read_memory,
    own.TASK: delegate,
    RECALL.spec.name: recall,
}
