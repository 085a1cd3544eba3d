"""What is added to the user's words: a skill that they name, likely tools, the time and the limits."""

import re
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

from tuppence.config.settings import Model
from tuppence.core.events import Briefed
from tuppence.core.state import Opening
from tuppence.loop.equipment import profile_of
from tuppence.loop.ordering import head_for, user_message
from tuppence.loop.run import Run
from tuppence.loop.searching import best_matches
from tuppence.loop.stores import MCP_PREFIX
from tuppence.prompt import layout
from tuppence.prompt.revealing import Shown, activate, headed, likely_count, reveal_tools
from tuppence.tools.kit import Kit
from tuppence.tools.registry import CONFIGURED, CONFIGURED_READS

_COMMAND = re.compile(r"\s*/([\w-]+)(?=[\s:,]|$)")


async def brief(run: Run, model: Model) -> None:
    """Once for the request, and again when a person resumes the task with new words or limits."""
    state, resumed = run.state, run.state.unbriefed
    if state.brief and not resumed:
        return
    head, config = head_for(run, model), run.config.prompt
    limits = layout.limits_line(state.max_steps if state.steps_stated else None, state.most_nanousd)
    if state.brief and resumed:
        said, matches = resumed.message or "", []
        context = limits if resumed.max_steps or resumed.budget_nanousd else ""
    else:
        said = state.request.prompt
        matches = await best_matches(run, head.kit, said, likely_count(head.kit, config.revealed_tools))
        zone = run.config.budget.timezone
        now = datetime.now(ZoneInfo(zone)) if zone else datetime.now().astimezone()
        told = state.first and state.first.brief and head.stack.context in state.first.brief.context
        notes = "" if told else head.stack.context
        tell_limits = (
            head.kit.tools and (state.steps_stated or not model.price.is_free)
        ) or state.plan.kind == "self-knowledge"
        context = layout.context_block(notes, now, limits if tell_limits else "")
        _report_problems(run, head.kit, head.stack.cut)

    command = _COMMAND.match(said)
    skill = run.stock.skills.get(command[1].lower()) if command else None
    body = activate(skill, state.visible) if skill else Shown()
    named = [*run.stock.registry.select(skill.tools)] if skill else []
    tools = reveal_tools([*named, *matches], head.kit, state.visible, config.schema_chars)
    briefed = Briefed(body.text, run.scrub(headed(tools)), run.scrub(context), shows=body.keys + tools.keys)
    if state.first and not state.brief:
        message = user_message(run, Opening(state.request, state.plan, briefed, state.goals), model)
        briefed = replace(briefed, message=message.text)
    run.record(briefed)


def _report_problems(run: Run, kit: Kit, cut: tuple[str, ...]) -> None:
    for name in cut:
        run.notice(f"{name} is too long, so the model got only its start. See `prompt` in the config.")
    for problem in run.stock.skill_problems:
        run.notice(f"A skill was skipped: {problem}")
    patterns = profile_of(run).tools
    reaching = (MCP_PREFIX[:3], "*", CONFIGURED, CONFIGURED_READS)
    if kit.tools and (patterns is None or any(each.startswith(reaching) for each in patterns)):
        for server, problem in run.stock.server_problems.items():
            run.notice(run.scrub(f"MCP server {server}: {problem}"))
