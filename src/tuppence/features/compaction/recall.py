"""The Recall tool: pages and searches the full results in the journal."""

import re
from collections.abc import Iterator, Sequence

from tuppence.core.journal.conversation import Step
from tuppence.core.messages import Image
from tuppence.core.text import shorten
from tuppence.features.compaction.results import first_bytes
from tuppence.tools.base import ToolError
from tuppence.tools.recall import RECALL

MAX_SEARCH_CHARS = 200
CONTEXT_CHARS = 120
"""On each side of a match, within its line."""
NOTE_BYTES = 100

_NAME = re.compile(r"(\d{1,9})(?:\.(\d{1,9}))?")


def recall_text(steps: Sequence[Step], name: str, search: str, offset: int, max_bytes: int) -> str:
    """A page of one result, or the places where `search` stands in it. With no `name`, in any step."""
    room = max_bytes - NOTE_BYTES
    if len(search) > MAX_SEARCH_CHARS:
        raise ToolError(f"search may have at most {MAX_SEARCH_CHARS} characters.")
    if not name and not search:
        raise ToolError('Give result, such as "3.1" for the first result of step 3, or search, or both.')
    if not name:
        return _listed(
            (hit for each, text in _everything(steps) for hit in _matches(each, text, search, 0)), room
        )
    text, _ = stored(steps, name)
    if offset and offset >= len(text):
        raise ToolError(f"offset {offset} is past the end: {name} has {len(text):,} characters.")
    if search:
        return _listed(_matches(name, text, search, offset), room)
    page = first_bytes(text[offset : offset + room + 1], room)
    end = offset + len(page)
    if end == len(text):
        return page
    return f"{page}\n[{len(text) - end:,} more characters. Go on with offset={end}.]"


def stored(steps: Sequence[Step], name: str) -> tuple[str, tuple[Image, ...]]:
    """`3.1` is a result, and `3` is the reply that asked for it."""
    if (match := _NAME.fullmatch(name)) and 0 < int(match[1]) <= len(steps):
        step = steps[int(match[1]) - 1]
        if not match[2]:
            return _reply(step), ()
        calls = step.message.tool_calls
        if 0 < int(match[2]) <= len(calls) and (result := step.results.get(calls[int(match[2]) - 1].id)):
            return result.content, result.images
    raise ToolError(f"There is no result {shorten(name, 40)!r}. Give only search to look through them all.")


def _reply(step: Step) -> str:
    calls = (f"{call.name} {call.arguments}" for call in step.message.tool_calls)
    return "\n".join(filter(None, (step.message.text, *calls)))


def _everything(steps: Sequence[Step]) -> Iterator[tuple[str, str]]:
    """The latest first, without Recall's own, which would only find themselves."""
    for number in range(len(steps), 0, -1):
        step = steps[number - 1]
        others = [
            (at, call) for at, call in enumerate(step.message.tool_calls, 1) if call.name != RECALL.spec.name
        ]
        for at, call in others:
            if result := step.results.get(call.id):
                yield f"{number}.{at}", result.content
        if others or not step.message.tool_calls:
            yield str(number), _reply(step)


def _matches(name: str, text: str, search: str, offset: int) -> Iterator[str]:
    """Plain text in any letter case, so that no search can be slow or wrongly written."""
    pattern = re.compile(re.escape(search), re.IGNORECASE)
    while match := pattern.search(text, offset):
        start, end = max(offset, match.start() - CONTEXT_CHARS), match.end() + CONTEXT_CHARS
        start = max(start, text.rfind("\n", start, match.start()) + 1)
        offset = line_end if (line_end := text.find("\n", match.end(), end)) >= 0 else end
        yield f"{name} offset={start}: {text[start:offset]}"


def _listed(matches: Iterator[str], room: int) -> str:
    lines: list[str] = []
    for line in matches:
        if len(line.encode()) > room and lines:
            lines.append(f"[More match, from result {line.partition(':')[0]}.]")
            break
        lines.append(first_bytes(line, room))
        room -= len(line.encode()) + 1
    return "\n".join(lines) or "No matches.\n[search is plain text, not a pattern.]"
