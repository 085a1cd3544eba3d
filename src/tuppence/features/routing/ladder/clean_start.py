"""Whether the next rung may start clean."""

from tuppence.core.goals import CONFIRMATION
from tuppence.core.journal.state import TaskState
from tuppence.store.writes import has_written_since
from tuppence.task.context import WithTools
from tuppence.task.evidence.task_case import family_calls
from tuppence.tools.agent_tools import ASK
from tuppence.tools.memory import MEMORY_TOOLS


def was_denied(state: TaskState) -> bool:
    return any(not (each.approved or key.endswith(CONFIRMATION)) for key, each in state.answers.items())


def why_keep_history(task: WithTools) -> str | None:
    """What has happened that cannot be undone, and so must not be forgotten."""
    state, registry = task.state, task.catalogue.registry
    if not state.can_start_clean:
        return "an earlier rung's work still stands"
    if has_written_since(task.db, state.id, 0):
        return "it has written outside the workspace"
    if was_denied(state):
        return "a person has refused one of its calls"
    for made in family_calls(task, state):
        tool = registry.tools.get(name := made.call.name)
        if name == ASK and made.outcome == "ok":
            return "a person has answered its question"
        if name in MEMORY_TOOLS and made.outcome == "ok":
            return "it has changed what is remembered"
        # The record of writes has had its say on the operator's tools.
        may_reach_out = (
            tool and tool.effect != "read" and not (tool.contained or registry.writes_outside(tool))
        )
        if may_reach_out and made.outcome != "refused":
            return f"{name} may have written outside the workspace"
    return None
