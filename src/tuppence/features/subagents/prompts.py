"""What a subagent is told, and what its parent hears back."""

import re
from collections.abc import Sequence

from tuppence.core.journal.conversation import Step
from tuppence.core.messages import Json
from tuppence.core.money import show_usd
from tuppence.core.text import shorten
from tuppence.core.views import Task
from tuppence.tools.agent_tools import BRIEF_PARTS

CONCLUSION_CHARS = 600
SECTION_CHARS = 500
CALL_CHARS = 80
_FORM = (
    "You are a subagent, and your reply goes to the agent that sent you. Reply under four headings: "
    f"Conclusion: (at most {CONCLUSION_CHARS} characters), Evidence:, Unconfirmed: and Next step:."
)
_HEADING = re.compile(
    r"^[ \t#*_>-]*+(conclusion|evidence|unconfirmed|next)(?: steps?)?[*_ ]*+(?:[:：][*_]*|$)", re.I | re.M
)


def brief(arguments: Json, instructions: str) -> str:
    """The goal leads, so that it is the subagent's title."""
    parts = sorted(BRIEF_PARTS, key=lambda part: part != "goal")
    given = [f"{BRIEF_PARTS[part]}: {arguments[part]}" for part in parts if arguments.get(part, "").strip()]
    return "\n\n".join(filter(None, (*given, instructions, _FORM))).replace("\0", "")


def report(task: Task, steps: Sequence[Step], pointer: str) -> str:
    """What was checked comes from the subagent's journal, so it is there even when no money was left to say it."""
    said = _sections(task.answer or "")
    calls = [
        (
            shorten(f"{call.name} {call.arguments}", CALL_CHARS),
            call.id in step.results and step.results[call.id].status == "ok",
        )
        for step in steps
        for call in step.message.tool_calls
    ]
    checked = "; ".join(call for call, worked in calls if worked) or "nothing"
    failed = "; ".join(call for call, worked in calls if not worked)
    if task.status == "done":
        status = "done"
        rest = {
            "Evidence": said.get("evidence") or f"it checked {checked}",
            "Unconfirmed": said.get("unconfirmed") or "not stated",
            "Next step": said.get("next") or "not stated",
        }
    else:
        status = f"partial ({task.status}: {task.reason})"
        rest = {
            "Checked": checked,
            "Not checked": "all else in its brief"
            + (f"; these failed or did not run: {failed}" if failed else ""),
            "Next step": "do the rest yourself, or say that it is unconfirmed",
        }
    lines = [
        f"Status: {status}",
        f"Conclusion: {shorten(said.get('conclusion') or 'none', CONCLUSION_CHARS)}",
        *(f"{heading}: {shorten(text, SECTION_CHARS)}" for heading, text in rest.items()),
        f"Full report: {pointer} (task {task.id}, {show_usd(task.cost_usd)})",
    ]
    return "\n".join(lines)


def _sections(answer: str) -> dict[str, str]:
    """What stands under no heading is taken for the conclusion."""
    lead, *rest = _HEADING.split(answer)
    sections = {name.lower(): text.strip() for name, text in zip(rest[::2], rest[1::2], strict=True)}
    return sections | {"conclusion": sections.get("conclusion") or lead.strip()}
