"""Whether a task has met text that none of its own people wrote, and what it may be shown."""

import json

from tuppence.config.schema import Config
from tuppence.core.journal.events import Briefed
from tuppence.core.journal.state import TaskState
from tuppence.core.origins import Origin
from tuppence.task.context import Context, WithTools
from tuppence.tools.memory import MEMORY_TOOLS

_OWN_WORDS = frozenset(
    {*MEMORY_TOOLS, "Memory", "Skill", "ToolSearch", "Recall", "Write", "Edit", "Ask", "Schedule"}
)
"""Their results are Tuppence's words or a person's. Any other tool's may be a stranger's, a subagent's report too."""


def lineage_of(task: Context) -> list[TaskState]:
    """The task and those above it, from the top down."""
    lineage = [task.state]
    while above := lineage[0].plan.delegation:
        lineage.insert(0, task.state_of(above.parent_id))
    return lineage


def untrusted_input(task: WithTools) -> str | None:
    """What the model had been given when it wrote its last step, in any turn of the thread or through a parent."""
    root, *_ = lineage = lineage_of(task)
    query = "SELECT origin FROM tasks WHERE id IN (SELECT value FROM json_each(?)) AND origin IS NOT NULL"
    if unattended := task.db.execute(query, (json.dumps([root.id, *root.turns]),)).fetchone():
        origin = Origin.of(unattended[0])
        return f"what the {origin.type} {origin.name} gave it"
    if root.request.batch:
        return "a row of a batch"
    if any(root.files.values()):
        return "an attachment"
    own_words = _OWN_WORDS.difference(task.catalogue.registry.custom)  # An operator's tool may take a name.
    for step in (step for state in lineage for step in state.all_steps[:-1]):
        for result in step.results.values():
            if result.tool not in own_words and result.status != "refused" and not result.bad_call:
                return f"a result of {result.tool}"
    return None


def facts_shown(state: TaskState) -> list[str]:
    """The blocks of remembered facts that came with each of the conversation's requests."""
    briefs = (state.opening.brief, *(event for _, event in state.told))
    return [brief.memory for brief in briefs if isinstance(brief, Briefed) and brief.memory]


def gets_memory(origin: Origin, config: Config) -> bool:
    """A stranger can write in a hook's payload, and ask for what the task knows."""
    hook = config.hooks.get(origin.name or "")
    return origin.type != "hook" or (hook is not None and hook.memory)
