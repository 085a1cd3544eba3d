"""The tools that the loop answers itself. Their every word is paid for at every step."""

from collections.abc import Iterable

from tuppence.core.messages import CALL_DEFERRED, Json
from tuppence.tools.base import Tool
from tuppence.tools.builtin.definition import STRING, builtin
from tuppence.tools.recall import RECALL

BRIEF_PARTS = {
    "background": "Background",
    "goal": "Goal",
    "scope": "Scope",
    "known_facts": "Known facts",
    "boundaries": "Boundaries",
    "returns": "What to return",
}


def own_tool(name: str, description: str, required: Json, optional: Json | None = None) -> Tool:
    return builtin(name, description, None, effect="read", timeout_s=0, required=required, optional=optional)


TOOL_SEARCH = own_tool(
    "ToolSearch", "Get the schemas of deferred tools, by name or by what you need done.", {"query": STRING}
)
CALL_DEFERRED_TOOL = own_tool(
    CALL_DEFERRED, "Call a deferred tool.", {"name": STRING}, {"arguments": {"type": "object"}}
)
SKILL = own_tool(
    "Skill",
    "Load a skill's instructions, or with `file` another file of its folder.",
    {"name": STRING},
    {"file": STRING},
)
MEMORY = own_tool("Memory", "Read a note that the memory index names.", {"file": STRING})
TASK = "Task"


def task_tool(types: Iterable[str]) -> Tool:
    """A read, for the parent: each write is the subagent's own, and calling again joins the same subagent."""
    return own_tool(
        TASK,
        "Hand work to a subagent and get its short report. It sees only this brief, and spends from your budget. "
        "Calls in one reply run side by side, so they must not depend on each other. Only `general` can write.",
        {"goal": STRING | {"minLength": 1}},
        {
            "type": {"enum": sorted(types)},
            **{part: STRING for part in BRIEF_PARTS if part != "goal"},
            "budget_usd": {"type": "number", "minimum": 0, "maximum": 1_000_000},
        },
    )


AGENT_TOOL_NAMES = frozenset(
    {TASK, *(tool.spec.name for tool in (TOOL_SEARCH, CALL_DEFERRED_TOOL, SKILL, MEMORY, RECALL))}
)
