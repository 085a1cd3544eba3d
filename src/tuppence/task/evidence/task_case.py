"""Building a running task's case, from its own calls and those in its subagents' journals."""

from collections.abc import Collection, Iterator
from dataclasses import replace

from tuppence.core.journal.state import TaskState
from tuppence.store.journal import Journal
from tuppence.task.context import WithTools
from tuppence.task.evidence.calls import MAX_SAID, MadeCall, calls_of, make_case
from tuppence.task.evidence.case import Case
from tuppence.task.trust import facts_shown
from tuppence.tools.agent_tools import AGENT_TOOL_NAMES, ASK, TASK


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
        name: tool.effect == "read"
        for name in sorted(names - {TASK, ASK})
        if (tool := registry.tools.get(name))
    }
    said = [text for _, text in state.said]
    words = [*map(task.scrub, (state.request.prompt, *said[-MAX_SAID:]))]
    given = [task.scrub("\n".join(said[:-MAX_SAID])), *(file.content for file in state.request.files)]
    given += facts_shown(state)
    return make_case(words, task.scrub(answer), made, reads, task.config.evaluator, goals, given)


def with_earlier_turns(task: WithTools, case: Case) -> Case | None:
    """None if no call of theirs succeeded. This reads the whole thread, so it is only for a claim that needs it."""
    state = task.state
    made = [each for each in calls_of(state.earlier_steps) if each.outcome == "ok"]
    reads = {name: task.catalogue.registry.tools[name].effect == "read" for name in case.tools}
    before = make_case((case.request, *case.said), case.answer, made, reads, task.config.evaluator)
    return replace(case, earlier=before.deeds) if made else None


def family_calls(task: WithTools, state: TaskState) -> Iterator[MadeCall]:
    waiting = [*state.subagents.values()]
    for made in calls_of(state.steps, state.doubtful):
        yield made
        sent = next((each for each in waiting if each.call_id == made.call.id), None)
        if sent and made.call.name == TASK:
            waiting.remove(sent)
            if below := Journal(task.db).subagent(sent.task_id):
                for theirs in family_calls(task, below):
                    tool = task.catalogue.registry.tools.get(theirs.call.name)
                    # A subagent's failed reads were already checked with its own answer.
                    if theirs.outcome == "ok" or (tool and tool.effect != "read"):
                        yield theirs
