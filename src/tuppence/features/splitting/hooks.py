"""Dividing a task into parts, so that a weaker model that stands in has less to get right at once."""

import re

from tuppence.config.settings import Model
from tuppence.core.calls import Reply
from tuppence.core.journal.events import Nudged, Split
from tuppence.core.text import shorten
from tuppence.task.context import WithModels
from tuppence.task.model_request import helper_request
from tuppence.task.profiles import profile_of
from tuppence.task.prompt.digest import DIGEST_CHARS, digest

_ITEM = re.compile(r"^[ \t]*(?:\d+[.)、]|[-*])[ \t]*(\S.*)$", re.MULTILINE)
_LAST = "Now give your answer to the whole request, from the parts."


async def split_task(task: WithModels, model: Model) -> None:
    """Does nothing unless the profile allows it, and the model names at least two parts."""
    state = task.state
    # A part may take a step for its tools and a step for its result, and the whole answer takes one more.
    most = min(task.config.deferral.max_parts, (state.steps_left - 1) // 2)
    if not profile_of(task).split or state.parts is not None or most < 2 or model.is_floor:
        return
    rules = (
        f"Divide what is left of this request into 2 to {most} small parts. Reply with only a numbered list."
    )
    done = digest(state, DIGEST_CHARS[1]) or "nothing"
    text = f"Request: {shorten(state.request.prompt, DIGEST_CHARS[0])}\nDone so far:\n{done}"
    reply = await task.call_model(
        helper_request("helper", model, rules, text, task.config.loop.closing_tokens)
    )
    parts = _ITEM.findall(reply.message.text) if isinstance(reply, Reply) and reply.stop == "end" else []
    if not 2 <= len(parts) <= most:
        task.record(Split(()))
        return
    asks = [
        f"Do only part {number} of {len(parts)}, and report on it: {part}"
        for number, part in enumerate(parts, 1)
    ]
    task.record(Split((*asks, _LAST)))
    task.record(Nudged(asks[0], "part"))
