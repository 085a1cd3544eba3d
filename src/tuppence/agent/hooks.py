"""What runs at each place in the loop, in order. A feature is its folder under features/, and its lines here.

A table of policies holds pure functions by name. A name that is also in `config.schema.POLICIES` can be set to
`shadow` or `off`, and the others are always on.
"""

from collections.abc import Awaitable, Callable, Sequence
from typing import TYPE_CHECKING, TypeAlias

from tuppence.agent import agent_tools
from tuppence.config.settings import Model
from tuppence.core.calls import Reply
from tuppence.core.journal.events import Ended, ToolFinished
from tuppence.core.messages import ToolCall
from tuppence.features.addresses import hooks as addresses
from tuppence.features.approvals.policy import approval
from tuppence.features.ask import hooks as ask
from tuppence.features.calibration import hooks as calibration
from tuppence.features.compaction import hooks as compaction
from tuppence.features.compaction import image_hooks as images
from tuppence.features.compaction import result_hooks as results
from tuppence.features.degradation import policy as degradation
from tuppence.features.guards import hooks as guards
from tuppence.features.guards import replies
from tuppence.features.guards.calls import call_limit, failing_steps, missing_steps, repeated_calls
from tuppence.features.guards.similarity import similar_replies
from tuppence.features.lessons import hooks as lessons
from tuppence.features.local_steps import hooks as local_steps
from tuppence.features.memory import hooks as memory
from tuppence.features.overrides import policy as overrides
from tuppence.features.review import hooks as review
from tuppence.features.routing import hooks as routing
from tuppence.features.routing import ladder_hooks as ladder
from tuppence.features.splitting import hooks as splitting
from tuppence.features.subagents import hooks as subagents
from tuppence.features.tool_search import hooks as tool_search
from tuppence.features.verification import hooks as verification
from tuppence.features.verification.command import note_baseline
from tuppence.features.verification.goals import set_goals
from tuppence.features.writes import hooks as writes
from tuppence.files import hooks as files
from tuppence.schedules.tool import schedule
from tuppence.store.changes import Change
from tuppence.task import limits
from tuppence.task.context import WithTools
from tuppence.task.model_request import ModelRequest
from tuppence.task.result import Result
from tuppence.task.situation import Intent, Situation
from tuppence.task.verdicts import Ask, Halt, Nudge, Refuse
from tuppence.tools import agent_tools as own
from tuppence.tools.memory import FORGET, REMEMBER
from tuppence.tools.recall import RECALL

if TYPE_CHECKING:
    from tuppence.agent.running_task import RunningTask

Task: TypeAlias = "RunningTask"

# When a loop takes a task up.

ON_START: list[Callable[[Task], Awaitable[None]]] = [files.close_dead_calls]

# Before a step.

BEFORE_STEP: dict[str, Callable[[Situation], Halt | None]] = {
    "pause": overrides.pause,
    "limits": limits.step_limit,
    "degradation": degradation.pause,
}
PREPARE_STEP: list[Callable[[Task], Awaitable[Halt | None]]] = [set_goals, note_baseline, ladder.climb_if_due]

# step.py then asks routing for the models to try, which is also where a stalled task moves up.

# Rendering. What these add must not change within a segment.

SYSTEM_PROMPT: list[Callable[[WithTools], str]] = [lessons.top_lessons]
BEFORE_REQUEST: list[Callable[[Task, Model], Awaitable[None]]] = [
    images.limit_images,
    compaction.compact_if_due,
]
BEFORE_WEAKER_MODEL: list[Callable[[Task, Model], Awaitable[None]]] = [splitting.split_task]

# While streaming, sender.py runs the guard on repetition. Then, on a whole reply:

ON_REPLY: list[Callable[[Task, ModelRequest, Reply], Awaitable[Reply | str]]] = [
    local_steps.repair_step,
    guards.screen_reply,
]
"""Each gives the reply to go on with, or the name of a flaw that keeps it out of the history."""

# Before a tool. The first verdict of a table wins. Calibration comes last, in tool_runner.py.

REFUSE_CALL: list[Callable[[Task, Intent], Result | None]] = [
    ask.decided_before_the_answer,
    lessons.blocked_by_lesson,
]
BEFORE_TOOL: dict[str, Callable[[Situation, Intent], Ask | Halt | Refuse | None]] = {
    "pause": overrides.pause,
    "override": overrides.disabled_tool,
    "degradation": degradation.no_effects,
    "call_limit": lambda now, intent: call_limit(
        now.state.watched, now.config.guards, intent.name, intent.call_id
    ),
    "approval": approval,
}
ASK_ABOUT_CALL: list[Callable[[Task, Intent], Result | Ask | None]] = [
    writes.check_repeated_write,
    addresses.check_urls,
    addresses.check_query,
]

AGENT_TOOLS: dict[str, Callable[[Task, Intent], Awaitable[Result | Halt]]] = {
    own.TOOL_SEARCH.spec.name: tool_search.search_tools,
    own.CALL_DEFERRED_TOOL.spec.name: agent_tools.malformed_deferred_call,
    own.SKILL.spec.name: agent_tools.load_skill,
    own.MEMORY.spec.name: agent_tools.read_memory,
    REMEMBER: memory.remember,
    FORGET: memory.forget,
    own.TASK: subagents.delegate,
    own.ASK: ask.ask,
    own.SCHEDULE: schedule,
    RECALL.spec.name: results.recall,
}
"""The tools that the loop answers itself."""

# After a tool. Each may change how the model is shown the result.

SHORTEN_RESULT: list[Callable[[Task, ToolCall, ToolFinished], ToolFinished]] = [results.present]
ADD_TO_RESULT: list[Callable[[Task, ToolCall, ToolFinished], ToolFinished]] = [lessons.with_advice]

# After a step.

AFTER_TOOLS: list[Callable[[Task], None]] = [calibration.reopen_if_stalled]
AFTER_STEP: dict[str, Callable[[Situation], Halt | Nudge | None]] = {
    "gave_up": replies.gave_up,
    "repeated_calls": lambda now: repeated_calls(now.state.watched, now.config.guards, now.polling),
    "failing_steps": lambda now: (
        failing_steps(now.state.watched, now.config.guards, now.polling)
        or missing_steps(now.state, now.config.guards, now.polling)
    ),
    "similar_replies": lambda now: similar_replies(now.state.watched, now.config.guards, now.polling),
    "cut_off": replies.cut_off,
}

# On "done": the end of the task, or None if the agent was sent back.

ON_DONE: Callable[[Task], Awaitable[Ended | Halt | None]] = verification.conclude

# When the task would end or wait: whether a stronger model goes on with it instead.

INSTEAD_OF_ENDING: Callable[[Task, Ended | Halt], bool] = ladder.move_up

# After the caller has its answer. A crash here loses only what would have been learned.

LEARN: list[Callable[[Task, Ended], Sequence[Change[object]]]] = [
    routing.outcome_of,
    ladder.passes_of,
    calibration.tool_records,
    lessons.proposed_lessons,
]
AFTER_TASK: list[Callable[[Task, Ended], Awaitable[None]]] = [tool_search.teach_search, review.review]
