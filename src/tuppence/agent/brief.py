"""What is added to the user's words: a skill that they name, likely tools, facts, the time and the limits."""

import re
import time
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from tuppence.agent.next_request import user_message
from tuppence.agent.running_task import RunningTask
from tuppence.config.settings import Model
from tuppence.core import quiet
from tuppence.core.journal.conversation import Opening
from tuppence.core.journal.events import Briefed
from tuppence.features.memory.hooks import relevant_facts, report_missing_tool
from tuppence.features.tool_search.hooks import best_matches
from tuppence.schedules.store import default_zone
from tuppence.task.context import WithTools
from tuppence.task.later import asks_for_later, may_schedule
from tuppence.task.profiles import checks_of, profile_of
from tuppence.task.prompt import layout
from tuppence.task.prompt.reveal import Shown, activate, headed, likely_count, reveal_tools
from tuppence.toolbox.catalogue import MCP_PREFIX
from tuppence.tools.agent_tools import SCHEDULE
from tuppence.tools.registry import CONFIGURED, CONFIGURED_READS
from tuppence.tools.toolset import Toolset

_COMMAND = re.compile(r"\s*/([\w-]+)(?=[\s:,]|$)")


async def brief(task: RunningTask, model: Model) -> None:
    """Once for the request, and again when a person resumes the task with new words or limits."""
    state, resumed = task.state, task.state.unbriefed
    if state.brief and not resumed:
        return
    prefix, config = task.prefix(model), task.config.prompt
    limits = layout.limits_line(state.max_steps if state.steps_stated else None, state.most_nanousd)
    if state.brief and resumed:
        said, matches = resumed.message or "", []
        context = limits if resumed.max_steps or resumed.budget_nanousd else ""
    else:
        said = state.request.prompt
        matches = await best_matches(
            task, prefix.toolset, said, likely_count(prefix.toolset, config.revealed_tools)
        )
        now = datetime.fromtimestamp(time.time(), ZoneInfo(default_zone(task.db, task.config)))
        told = state.first and state.first.brief and prefix.stack.context in state.first.brief.context
        notes = "" if told else prefix.stack.context
        tell_limits = (
            prefix.toolset.tools and (state.steps_stated or not model.price.is_free)
        ) or state.plan.kind == "self-knowledge"
        notes = "\n".join(filter(None, (notes, quiet.NOTE * _may_stay_silent(task))))
        context = layout.context_block(notes, now, limits if tell_limits else "")
        _report_problems(task, prefix.toolset, prefix.stack.cut)
        report_missing_tool(task)
        for reading in filter(None, (file.reading for file in state.request.files)):
            for notice in reading.notices:
                task.notice(notice)

    command = _COMMAND.match(said)
    skill = task.catalogue.skills.get(command[1].lower()) if command else None
    body = activate(skill, state.visible) if skill else Shown()
    named = [*task.catalogue.registry.select(skill.tools)] if skill else []
    named += [SCHEDULE] if SCHEDULE in prefix.toolset.deferred and asks_for_later(said) else []
    tools = reveal_tools([*named, *matches], prefix.toolset, state.visible, config.schema_chars)
    facts = Shown() if state.brief else await relevant_facts(task, model)
    shows = body.keys + tools.keys + facts.keys
    briefed = Briefed(
        body.text, task.scrub(headed(tools)), task.scrub(context), shows=shows, memory=facts.text
    )
    if state.first and not state.brief:
        message = user_message(task, Opening(state.request, state.plan, briefed, state.goals), model)
        briefed = replace(briefed, message=message.text)
    task.record(briefed)


def _may_stay_silent(task: WithTools) -> bool:
    """Its answer goes out as a message that nobody is waiting for, and need have no particular form."""
    state, request = task.state, task.state.request
    is_sent = bool(request.notify) or not state.origin.is_person
    return is_sent and not (state.plan.delegation or request.output_schema or checks_of(task))


def _report_problems(task: WithTools, toolset: Toolset, cut: tuple[str, ...]) -> None:
    for name in cut:
        task.notice(f"{name} is too long, so the model got only its start. See `prompt` in the config.")
    for problem in task.catalogue.skill_problems:
        task.notice(f"A skill was skipped: {problem}")
    state, patterns = task.state, profile_of(task).tools
    is_missing = SCHEDULE not in toolset.tools and may_schedule(state) and not state.plan.text_only
    if is_missing and asks_for_later(state.request.prompt, clearly=True):
        task.notice(
            "This task can arrange nothing for later, since its profile or its model lacks the Schedule tool. "
            "For that, use `tuppence remind` or `tuppence schedules add`."
        )
    reaching = (MCP_PREFIX[:3], "*", CONFIGURED, CONFIGURED_READS)
    if toolset.tools and (patterns is None or any(each.startswith(reaching) for each in patterns)):
        for server, problem in task.catalogue.server_problems.items():
            task.notice(task.scrub(f"MCP server {server}: {problem}"))
