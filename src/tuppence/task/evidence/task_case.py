"""Building a running task's case, from its own calls and those in its subagents' journals."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from tuppence.core.journal.state import TaskState
from tuppence.store.journal import Journal
from tuppence.task.context import WithTools
from tuppence.task.evidence.calls import MadeCall, calls_of, make_case
from tuppence.task.evidence.case import Case
from tuppence.tools.agent_tools import AGENT_TOOL_NAMES, TASK


def case_of(task: WithTools, answer: str, offered: Collection[str] = ()) -> Case:
    """`offered` are the tools that it could have called."""
    state, registry = task.state, task.catalogue.registry
    goals = state.goals.goals if state.goals else ()
    # What the loop answers itself is no evidence: a subagent's report is only words.
    made = [
        replace(each, call=replace(each.call, arguments=task.scrub(each.call.arguments)))
        for each in family_calls(task, state)
        if each.call.name not in AGENT_TOOL_NAMES or any(goal.tool == each.call.name for goal in goals)
    ]
    names = {*offered, *(each.call.name for each in made if each.outcome == "ok" or not offered)}
    reads = {
        name: tool.effect == "read" for name in sorted(names - {TASK}) if (tool := registry.tools.get(name))
    }
    words = [*map(task.scrub, (state.request.prompt, *(text for _, text in state.said)))]
    files = [file.content for file in state.request.files]
    case = make_case(words, task.scrub(answer), made, reads, task.config.evaluator, goals, files)
    earlier = [
        each for each in calls_of(state.all_steps[: -len(state.steps) or None]) if each.outcome == "ok"
    ]
    if not earlier:
        return case
    before = make_case(words, case.answer, earlier, reads, task.config.evaluator)
    return replace(case, earlier=before.deeds)


def family_calls(task: WithTools, state: TaskState) -> Iterator[MadeCall]:
    waiting = [*state.subagents.values()]
    for made in calls_of(state.steps, state.doubtful):
        yield made
        sent = next((each for each in waiting if each.call_id == made.call.id), None)
        if sent and made.call.name == TASK:
            waiting.remove(sent)
            if events := Journal(task.db).events(sent.task_id):
                for theirs in family_calls(task, TaskState(sent.task_id, events)):
                    tool = task.catalogue.registry.tools.get(theirs.call.name)
                    # A subagent's failed reads were already checked with its own answer.
                    if theirs.outcome == "ok" or (tool and tool.effect != "read"):
                        yield theirs
