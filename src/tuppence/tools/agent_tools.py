"""The tools that the agent loop answers itself. Descriptions are short because every step pays for them."""

from collections.abc import Iterable
from dataclasses import replace

from tuppence.core.messages import CALL_DEFERRED, Json
from tuppence.tools.base import Tool
from tuppence.tools.builtin.definition import INTEGER, STRING, builtin
from tuppence.tools.recall import RECALL

BRIEF_PARTS = {
    "background": "Background",
    "goal": "Goal",
    "scope": "Scope",
    "known_facts": "Known facts",
    "boundaries": "Boundaries",
    "returns": "What to return",
}


def _loop_tool(name: str, description: str, required: Json, optional: Json | None = None) -> Tool:
    return builtin(name, description, None, effect="read", timeout_s=0, required=required, optional=optional)


TOOL_SEARCH = _loop_tool(
    "ToolSearch", "Get the schemas of deferred tools, by name or by what you need done.", {"query": STRING}
)
CALL_DEFERRED_TOOL = _loop_tool(
    CALL_DEFERRED, "Call a deferred tool.", {"name": STRING}, {"arguments": {"type": "object"}}
)
SKILL = _loop_tool(
    "Skill",
    "Load a skill's instructions, or with `file` another file of its folder.",
    {"name": STRING},
    {"file": STRING},
)
MEMORY = _loop_tool("Memory", "Read a note that the memory index names.", {"file": STRING})
TASK, ASK, SCHEDULE = "Task", "Ask", "Schedule"
MAX_QUESTION_CHARS, MAX_OPTIONS, MAX_OPTION_CHARS = 4000, 20, 200


def ask_tool() -> Tool:
    tool = _loop_tool(
        ASK,
        "Ask the user, and wait. Only for what no tool can tell you and is unsafe to guess.",
        {"question": STRING},
        {"options": {"type": "array", "items": STRING}},
    )
    option = STRING | {"maxLength": MAX_OPTION_CHARS}
    limited = {
        "question": STRING | {"maxLength": MAX_QUESTION_CHARS},
        "options": {"type": "array", "items": option, "maxItems": MAX_OPTIONS},
    }
    return replace(tool, accepts=(tool.accepts or {}) | {"properties": limited})


def schedule_tool() -> Tool:
    return builtin(
        SCHEDULE,
        "Later, send the user `message`, or run `prompt` as a new task. Give `at` (17:00, 20m or ISO 8601, in the "
        "user's zone), `cron` or `every_s`. With `watch` it runs only if that read tool's result has changed. "
        "`cancel` takes a name. No arguments lists them.",
        None,
        effect="write",
        timeout_s=0,
        required={},
        optional={
            **dict.fromkeys(("message", "prompt", "at", "cron", "timezone", "cancel"), STRING),
            "every_s": INTEGER,
            "watch": {"type": "object", "properties": {"tool": STRING, "arguments": {"type": "object"}}},
        },
        contained=False,
    )


def task_tool(types: Iterable[str]) -> Tool:
    """Counts as a read: the subagent records its own writes, and a repeated call joins the same subagent."""
    return _loop_tool(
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
    {TASK, ASK, *(tool.spec.name for tool in (TOOL_SEARCH, CALL_DEFERRED_TOOL, SKILL, MEMORY, RECALL))}
)
