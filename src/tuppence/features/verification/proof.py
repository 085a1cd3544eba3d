"""Whether a goal was met by something that the agent could not have made up."""

import asyncio
import json
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

import regex

from tuppence.checks.cpu_limit import CpuLimit
from tuppence.core.goals import Goal
from tuppence.providers.fields import arguments_object
from tuppence.task.context import WithTools
from tuppence.task.evidence.actions import FILE_TOOLS
from tuppence.task.evidence.calls import MadeCall, calls_of
from tuppence.task.evidence.task_case import family_calls
from tuppence.tools.agent_tools import AGENT_TOOL_NAMES, TASK

FILE_READS = ("Read", "Grep", "Glob")
SHELL = "Bash"
OPEN_ENDED = (SHELL, TASK)
"""Their arguments do not show what they changed."""


def is_proven(goal: Goal, made: Sequence[MadeCall], writes: Collection[str], cpu_s: float) -> bool:
    """`made` is all of the conversation's calls, in order, and `writes` names the tools that change something."""
    allowance, changes = CpuLimit(cpu_s), list[MadeCall]()
    with suppress(TimeoutError):
        for each in made:
            name = each.call.name
            if each.outcome == "ok" and goal.concerns(name) and not _is_controlled(each, changes):
                # A write that the caller named is the effect itself. Any other result may echo the agent's words.
                echoed = [] if goal.tool and name in writes else [*changes, each]
                if not goal.pattern or _has_own_match(goal.pattern, each.content, echoed, allowance):
                    return True
            if name in writes and each.outcome != "refused":
                changes.append(each)
    return False


def _is_controlled(made: MadeCall, changes: Sequence[MadeCall]) -> bool:
    """A command prints what the agent likes, and a file holds what the agent may have put there."""
    name, written = made.call.name, {_file(each) for each in changes if each.call.name in FILE_TOOLS}
    if name not in FILE_READS:
        given = (PurePath(str(value)).name for value in arguments_object(made.call.arguments).values())
        return name in (SHELL, *FILE_TOOLS) or not written.isdisjoint(given)
    if made.content.startswith("No matches.") or any(each.call.name in OPEN_ENDED for each in changes):
        return True
    return _file(made) in written if name == "Read" else bool(written)


def _file(made: MadeCall) -> str:
    return PurePath(str(arguments_object(made.call.arguments).get("file_path"))).name


def _has_own_match(pattern: str, result: str, echoed: Sequence[MadeCall], allowance: CpuLimit) -> bool:
    said = "\n".join(json.dumps(arguments_object(each.call.arguments), ensure_ascii=False) for each in echoed)
    said = said.casefold()
    matches = regex.finditer(pattern, result, timeout=allowance.left_s(), concurrent=True)
    found = (json.dumps(match[0], ensure_ascii=False)[1:-1].casefold() for match in matches)
    return any(allowance.left_s() and each not in said for each in found)


async def proven_goals(task: WithTools, goals: Sequence[Goal]) -> set[Goal]:
    state, tools = task.state, task.catalogue.registry.tools
    # An earlier turn's calls prove nothing of this one, but what they wrote is the agent's own.
    earlier = calls_of(state.earlier_steps)
    made = [replace(each, outcome="unknown") for each in earlier if each.outcome != "refused"]
    made += (each for each in family_calls(task, state) if each.call.name not in AGENT_TOOL_NAMES)
    writes = {TASK, *(name for name, tool in tools.items() if tool.effect != "read")}
    cpu_s = task.config.evaluator.pattern_s
    return await asyncio.to_thread(lambda: {goal for goal in goals if is_proven(goal, made, writes, cpu_s)})
