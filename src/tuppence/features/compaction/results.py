"""How much of a tool's result the model gets."""

import hashlib
from dataclasses import dataclass, replace

from tuppence.config.schema import Config
from tuppence.core.journal.events import Decided, ToolFinished
from tuppence.core.journal.state import TaskState
from tuppence.core.messages import CALL_DEFERRED, ToolCall
from tuppence.features.compaction.config import CompactionConfig
from tuppence.features.compaction.snapshot_names import MAX_NAMES, index, names_in
from tuppence.gateway.bounds import BYTES_PER_TOKEN
from tuppence.providers.fields import arguments_object
from tuppence.task.progress import canonical
from tuppence.task.result import result_id
from tuppence.tools.recall import RECALL
from tuppence.tools.toolset import Toolset

RECEIPT = "[Unchanged: the same result as this call gave above.]"
MIN_REPEAT_CHARS = 400
"""For a tool other than Read. A short result is clearer than its receipt, and costs little more."""
MIN_SHOWN_BYTES = 300
HEAD_SHARE = 0.6
NAMES_SHARE = 0.08
NAMES_SCANNED_CHARS = 20_000
MAX_SHOWN_SHARE = 0.75
"""Leaving out less of a result would not be worth the risk of a Recall."""


@dataclass(frozen=True, slots=True)
class Recipient:
    """The model that is to read a result."""

    window_tokens: int
    toolset: Toolset

    def page_bytes(self, config: CompactionConfig) -> int:
        return self._bytes(config.large_result_tokens, config)

    def shown_bytes(self, config: CompactionConfig, whole_bytes: int) -> int:
        wanted = max(MIN_SHOWN_BYTES, int(whole_bytes * MAX_SHOWN_SHARE))
        return min(wanted, self._bytes(config.shown_result_tokens, config))

    def _bytes(self, tokens: int, config: CompactionConfig) -> int:
        return max(
            MIN_SHOWN_BYTES, min(tokens, int(self.window_tokens * config.result_share)) * BYTES_PER_TOKEN
        )

    @property
    def recall(self) -> str:
        """How to name Recall so that this model can call it, or "" if it does not have the tool."""
        name = RECALL.spec.name
        if name in self.toolset.deferred:
            return f"{name} (through {CALL_DEFERRED})"
        return name if name in self.toolset.resident else ""


def presented(
    state: TaskState, call: ToolCall, result: ToolFinished, recipient: Recipient, config: Config
) -> tuple[ToolFinished, list[Decided]]:
    """The result as it is to be journalled, and the decisions behind it."""
    decisions = []
    name = result_id(state, call.id)
    if (mode := config.mode("duplicate_read")) != "off" and (key := repeat_key(call, result)):
        if not _is_above(state, call, key):
            result = replace(result, shows=(*result.shows, key))
        else:
            reason = f"result {name} is the same as one of step {state.visible[key]}, which is still in view"
            decisions.append(Decided("duplicate_read", reason, applied=mode == "on"))
            if mode == "on":
                return replace(result, shown=RECEIPT), decisions
    limits, size = config.compaction, len(result.content.encode())
    if (mode := config.mode("large_results")) != "off" and size > recipient.page_bytes(limits):
        ends = two_ends(result.content, name, recipient.shown_bytes(limits, size), recipient)
        reason = f"result {name} has {len(result.content):,} characters, and {len(ends):,} are shown"
        decisions.append(Decided("large_results", reason, applied=mode == "on"))
        if mode == "on":
            result = replace(result, shown=ends)
    return result, decisions


def repeat_key(call: ToolCall, result: ToolFinished) -> str | None:
    """The same for two results of which a receipt could replace the second."""
    is_read = call.name == "Read"
    is_short = len(result.content) <= (len(RECEIPT) if is_read else MIN_REPEAT_CHARS)
    if result.status != "ok" or is_short or result.images:
        return None
    # Read numbers its lines, so the same content is the same range, however that was asked for.
    asked = (is_read and arguments_object(call.arguments).get("file_path")) or canonical(call.arguments)
    return "result:" + hashlib.sha256(f"{call.name} {asked!a} {result.content}".encode()).hexdigest()[:16]


def two_ends(text: str, name: str, max_bytes: int, recipient: Recipient) -> str:
    """At most `max_bytes`, in whole lines where the lines are short, with the first names of what lies between."""
    if len(text.encode()) <= max_bytes:
        return text
    names_chars = int(max_bytes * NAMES_SHARE)
    room = max_bytes - len(_gap(name, len(text), len(text), " " * names_chars, recipient))
    head = first_bytes(text, int(room * HEAD_SHARE))
    tail = first_bytes(text[-room:][::-1], room - len(head.encode()))[::-1]
    middle = text[len(head) : len(text) - len(tail)]
    names = index(names_in(middle[:NAMES_SCANNED_CHARS])[:MAX_NAMES], head + tail, names_chars)
    return head + _gap(name, len(head), len(middle), names, recipient) + tail


def first_bytes(text: str, max_bytes: int) -> str:
    part = text[:max_bytes].encode()[:max_bytes].decode(errors="ignore")
    line_end = part.rfind("\n", len(part) * 3 // 4)
    return part if len(part) == len(text) or line_end < 0 else part[: line_end + 1]


def _gap(name: str, offset: int, chars: int, names: str, recipient: Recipient) -> str:
    how = f' Use {recipient.recall} with result="{name}" and offset={offset} or search="text".' * bool(
        recipient.recall
    )
    return f"\n[{chars:,} characters left out.{how}{f' Among them: {names}' * bool(names)}]\n"


def _is_above(state: TaskState, call: ToolCall, key: str) -> bool:
    """Reads of one step finish in any order, and are sent in the order asked for."""
    if state.visible.get(key) != len(state.all_steps):
        return key in state.visible
    step = state.all_steps[-1]
    earlier = step.message.tool_calls[: step.message.tool_calls.index(call)]
    return any(key in step.results[each.id].shows for each in earlier if each.id in step.results)
