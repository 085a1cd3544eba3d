"""A snapshot's list of what was done. Writes are dropped last, since one that is forgotten gets repeated."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from tuppence.core.journal.compaction import LogEntry
from tuppence.core.journal.conversation import Step
from tuppence.core.messages import ToolCall
from tuppence.core.text import shorten
from tuppence.providers.fields import arguments_object

ARGUMENT_CHARS = 60
ARGUMENTS_CHARS = 200
OUTCOME_CHARS = 100
REPLY_CHARS = 200
WRITES = ("doubt", "write")


def entries_of(number: int, step: Step) -> Iterator[LogEntry]:
    if not step.message.tool_calls and step.message.text.strip():
        yield LogEntry(str(number), "reply", "you said", _ends(step.message.text, REPLY_CHARS))
    for at, call in enumerate(step.message.tool_calls, 1):
        result, name, action = step.results[call.id], f"{number}.{at}", _action(call)
        outcome, failed = _ends(result.content, OUTCOME_CHARS), result.status != "ok"
        if call.id not in step.started:
            yield LogEntry(name, "error" if failed else "read", action + " failed" * failed, outcome)
        elif result.status in ("broken", "refused"):
            yield LogEntry(
                name, "doubt", f"{action} MAY HAVE TAKEN EFFECT, so check before repeating it", outcome
            )
        else:
            yield LogEntry(name, "write", action + (" failed" if failed else " done"), outcome)


def line_of(entry: LogEntry) -> str:
    return f"{entry.id} {entry.action}" + (f" → {entry.outcome}" if entry.outcome else "")


def fitted(entries: Sequence[LogEntry], log_chars: int, writes_chars: int) -> list[LogEntry]:
    """The latest in full, and before them the writes alone, without their results."""
    kept: dict[str, LogEntry] = {}
    for entry in reversed(entries):
        if (log_chars := log_chars - len(line_of(entry)) - 1) < 0:
            break
        kept[entry.id] = entry
    for kind in WRITES:
        for entry in (e for e in reversed(entries) if e.kind == kind and e.id not in kept):
            bare = replace(entry, outcome="") if entry.outcome else entry
            if (writes_chars := writes_chars - len(line_of(bare)) - 1) >= 0:
                kept[bare.id] = bare
    return [kept[entry.id] for entry in entries if entry.id in kept]


def _action(call: ToolCall) -> str:
    """Short arguments come first, so that a long text cannot hide the id beside it."""
    values = {
        key: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for key, value in arguments_object(call.arguments).items()
    }
    parts = [
        f"{key}=" * (len(values) > 1) + shorten(values[key], ARGUMENT_CHARS)
        for key in sorted(values, key=lambda key: len(values[key]) > ARGUMENT_CHARS)
    ]
    return f"{call.name}({shorten(', '.join(parts), ARGUMENTS_CHARS)})"


def _ends(text: str, max_chars: int) -> str:
    """Commands put their verdict last, and replies their question."""
    if len(text) <= max_chars:
        return shorten(text, max_chars)
    half = max_chars // 2
    return f"{shorten(text[:half], half)}…{shorten(text[-half:], half)}"
