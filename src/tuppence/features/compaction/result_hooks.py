"""Shortens a tool's result before the model sees it, and answers calls to Recall."""

import asyncio
import json

from tuppence.core.journal.events import ToolFinished
from tuppence.core.messages import ToolCall
from tuppence.features.compaction.recall import recall_text, stored
from tuppence.features.compaction.results import Recipient, presented
from tuppence.task.context import WithTools
from tuppence.task.result import Result
from tuppence.task.situation import Intent
from tuppence.tools.base import ToolError


def present(task: WithTools, call: ToolCall, result: ToolFinished) -> ToolFinished:
    """With `shown` and `shows` set, where less than the whole is sent."""
    result, decisions = presented(task.state, call, result, _recipient(task), task.config)
    for decision in decisions:
        task.record(decision)
    return result


async def recall(task: WithTools, intent: Intent) -> Result:
    arguments, page_bytes = intent.arguments, _recipient(task).page_bytes(task.config.compaction)
    name = arguments.get("result") or ""
    if not isinstance(name, str):
        # As it was written, since 3.10 is not 3.1.
        call = next(call for call in task.state.pending if call.id == intent.call_id)
        name = str(json.loads(call.arguments, parse_float=str)["result"])
    search, offset = arguments.get("search") or "", int(arguments.get("offset") or 0)
    try:
        text = await asyncio.to_thread(
            recall_text, task.state.all_steps, name.strip(), search, offset, page_bytes
        )
    except ToolError as error:
        return Result(str(error), "error")
    images = () if search or offset else stored(task.state.all_steps, name.strip())[1]
    return Result(text, "ok", final=True, images=images)


def _recipient(task: WithTools) -> Recipient:
    """The model that took the last step, or the smallest there is if that one has left the config."""
    models, segment = task.settings.models, task.state.segment
    used = [models[segment.model]] if segment and segment.model in models else models.values()
    return Recipient(min(model.context_tokens for model in used), task.current_toolset)
