"""A running task's case: its own calls, and those that its subagents' journals show."""

import asyncio
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

from tuppence.core.cases import Case
from tuppence.core.goals import Goal
from tuppence.core.state import TaskState
from tuppence.loop.own_tools import OWN_TOOLS
from tuppence.loop.run import Run
from tuppence.policies.evidence import Made, calls_of, make_case
from tuppence.policies.proof import is_proven
from tuppence.store.journal import Journal
from tuppence.tools.own import TASK


def case_of(run: Run, answer: str, offered: Collection[str] = ()) -> Case:
    """`offered` are the tools that it could have called."""
    state, registry = run.state, run.stock.registry
    goals = state.goals.goals if state.goals else ()
    # What the loop answers itself is no evidence: a subagent's report is only words.
    made = [
        replace(each, call=replace(each.call, arguments=run.scrub(each.call.arguments)))
        for each in _calls(run, state)
        if each.call.name not in OWN_TOOLS or any(goal.tool == each.call.name for goal in goals)
    ]
    names = {*offered, *(each.call.name for each in made if each.outcome == "ok" or not offered)}
    reads = {
        name: tool.effect == "read" for name in sorted(names - {TASK}) if (tool := registry.tools.get(name))
    }
    words = [*map(run.scrub, (state.request.prompt, *(text for _, text in state.said)))]
    files = [file.content for file in state.request.files]
    case = make_case(words, run.scrub(answer), made, reads, run.config.evaluator, goals, files)
    earlier = [
        each for each in calls_of(state.all_steps[: -len(state.steps) or None]) if each.outcome == "ok"
    ]
    if not earlier:
        return case
    before = make_case(words, case.answer, earlier, reads, run.config.evaluator)
    return replace(case, earlier=before.deeds)


async def proven_goals(run: Run, goals: Sequence[Goal]) -> set[Goal]:
    state, tools = run.state, run.stock.registry.tools
    # An earlier turn's calls prove nothing of this one, but what they wrote is the agent's own.
    earlier = calls_of(state.all_steps[: -len(state.steps) or None])
    made = [replace(each, outcome="unknown") for each in earlier if each.outcome != "refused"]
    made += (each for each in _calls(run, state) if each.call.name not in OWN_TOOLS)
    writes = {TASK, *(name for name, tool in tools.items() if tool.effect != "read")}
    cpu_s = run.config.evaluator.pattern_s
    return await asyncio.to_thread(lambda: {goal for goal in goals if is_proven(goal, made, writes, cpu_s)})


def _calls(run: Run, state: TaskState) -> Iterator[Made]:
    waiting = [*state.subagents.values()]
    for made in calls_of(state.steps, state.doubtful):
        yield made
        sent = next((each for each in waiting if each.call_id == made.call.id), None)
        if sent and made.call.name == TASK:
            waiting.remove(sent)
            if events := Journal(run.services.db).events(sent.task_id):
                for theirs in _calls(run, TaskState(sent.task_id, events)):
                    tool = run.stock.registry.tools.get(theirs.call.name)
                    # A subagent has answered for its own failed reads.
                    if theirs.outcome == "ok" or (tool and tool.effect != "read"):
                        yield theirs
