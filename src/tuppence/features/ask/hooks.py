"""A call to Ask. It halts the task, and is made again once the journal holds the answer."""

import time
from datetime import datetime
from itertools import takewhile
from zoneinfo import ZoneInfo

from tuppence.core.journal.events import Asked
from tuppence.core.text import shorten
from tuppence.task.context import Context
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.task.verdicts import Halt
from tuppence.tools.agent_tools import ASK

REASON_CHARS = 300
LONG_WAIT_S = 600
"""After this the model is told the time again, since "today" may no longer be the day that it was given."""
_TOO_EARLY = "Not run: you made this call before you had the answer. Make it again if it still applies."


async def ask(task: Context, intent: Intent) -> Result | Halt:
    if (answer := task.state.responses.get(intent.key)) is not None:
        return Result(f"The user answers: {answer}{_time_passed(task)}", "ok")
    question = task.scrub(intent.arguments["question"].strip())
    if not question:
        return Result("The question is empty.", "error", bad_call=True)
    given = (task.scrub(" ".join(each.split())) for each in intent.arguments.get("options") or ())
    arguments = {"question": question, "options": [*dict.fromkeys(filter(None, given))]}
    asked = Asked("ask", intent.key, intent.call_id, intent.name, arguments)
    return Halt("waiting", f"it asks: {shorten(question, REASON_CHARS)}", asked=asked)


def _time_passed(task: Context) -> str:
    if time.time() - task.state.steps[-1].at < LONG_WAIT_S:
        return ""
    zone = task.config.budget.timezone
    now = datetime.now(ZoneInfo(zone)) if zone else datetime.now().astimezone()
    return f"\n\nNow: {now:%a %Y-%m-%d %H:%M %Z}."


def decided_before_the_answer(task: Context, intent: Intent) -> Result | None:
    """A model may ask "Shall I?" and act in the same reply. The answer might have been no."""
    tool = intent.tool
    if intent.name == ASK or (tool.run and tool.effect == "read" and not tool.cost_nanousd):
        return None
    ahead = takewhile(lambda call: call.id != intent.call_id, task.state.steps[-1].message.tool_calls)
    return Result(_TOO_EARLY, "refused") if any(call.name == ASK for call in ahead) else None
