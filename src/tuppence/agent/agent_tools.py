"""The built-in tools that need the task's own state: Skill, Memory and CallDeferredTool."""

from pathlib import Path

from tuppence.core.errors import suggest
from tuppence.task.context import Context, WithTools
from tuppence.task.prompt.notes import MEMORY_FOLDER
from tuppence.task.prompt.reveal import activate, headed, reveal_tools
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.tools.base import ToolContext, ToolError
from tuppence.tools.call import run_tool
from tuppence.tools.skills import read_skill_file


async def load_skill(task: WithTools, intent: Intent) -> Result:
    name, skills = intent.arguments["name"].strip().removeprefix("/").lower(), task.catalogue.skills
    if (skill := skills.get(name)) is None:
        return Result(f"There is no such skill; {suggest(name, skills)}", "error")
    file = intent.arguments.get("file")
    if file and Path(file).name.lower() != "skill.md":
        try:
            return Result(read_skill_file(skill, file), "ok")
        except ToolError as error:
            return Result(str(error), "error")
    visible, named = task.state.visible, task.catalogue.registry.select(skill.tools)
    body = activate(skill, visible)
    tools = reveal_tools(named, task.current_toolset, visible, task.config.prompt.schema_chars)
    return Result(f"{body.text}\n\n{headed(tools)}".rstrip(), "ok", shows=body.keys + tools.keys, final=True)


async def read_memory(task: WithTools, intent: Intent) -> Result:
    assert task.notes.memory is not None
    context = ToolContext(task.state.id, intent.key, task.notes.memory)
    arguments = {"file_path": intent.arguments["file"].removeprefix(f"{MEMORY_FOLDER}/")}
    outcome = await run_tool(
        task.catalogue.registry.tools["Read"], arguments, context, task.config.tools.max_stored_chars
    )
    return Result(outcome.content, "ok" if outcome.status == "ok" else "error")


async def malformed_deferred_call(task: Context, intent: Intent) -> Result:
    """Only a malformed CallDeferredTool gets here. A valid one has been replaced by the call inside it."""
    return Result("Give the name of a deferred tool, and its arguments as an object.", "error", bad_call=True)
