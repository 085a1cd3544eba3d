"""The process in which one Glob or Grep runs, bounded in time, memory and results."""

import resource
import signal
from collections.abc import Iterator
from contextlib import suppress

from tuppence.core.messages import Json
from tuppence.tools.base import ToolContext, ToolError, ToolLimits
from tuppence.tools.builtin.walk import Walk
from tuppence.tools.builtin.workspace import Workspace, os_errors
from tuppence.tools.child import answer
from tuppence.tools.output import page_chars

DEFAULT_RESULTS = 250
MAX_PATTERN_CHARS = 10_000
BASE_MEMORY_BYTES = 1 << 29
MEMORY_PER_FILE_BYTE = 40
"""A file of very short lines takes this much once it is split."""


class _OutOfTime(BaseException):
    """Not an Exception, so that no library's handler can swallow it."""


def search(job: Json, context: ToolContext, limits: ToolLimits) -> str:
    arguments = job["arguments"]
    if not arguments["pattern"]:
        raise ToolError("pattern is empty.")
    if max(len(arguments["pattern"]), len(arguments.get("glob", ""))) > MAX_PATTERN_CHARS:
        raise ToolError(f"The pattern is too long: the limit is {MAX_PATTERN_CHARS:,} characters.")
    walk = Walk(Workspace(context), limits.max_file_bytes)
    # Each search pays for its imports, so it loads only its own.
    if job["tool"] == "Glob":
        from tuppence.tools.builtin.glob_search import glob as find
    else:
        from tuppence.tools.builtin.grep_search import grep as find

    memory_bytes = BASE_MEMORY_BYTES + MEMORY_PER_FILE_BYTE * limits.max_file_bytes
    with suppress(ValueError, OSError):  # A lower limit is in force already, or the system has none.
        resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))
    rows: list[str] = []
    signal.signal(signal.SIGALRM, _out_of_time)
    try:
        signal.setitimer(signal.ITIMER_REAL, job["search_s"])
        try:
            with os_errors(arguments.get("path") or "."):
                _collect(find(walk, arguments), rows, job, page_chars(limits))
        finally:
            signal.setitimer(signal.ITIMER_REAL, 0)
    except _OutOfTime:
        cause = (
            f"The search timed out after {job['search_s']:.3g} s. Simplify the pattern or narrow the path."
        )
        if not rows:
            raise ToolError(cause) from None
        rows.append(f"[These results are incomplete. {cause}]")
    except (MemoryError, RecursionError):
        raise ToolError("The pattern is too complex: it needs too much memory.") from None
    notes = [f"[{note}: {files:,}.]" for note, files in walk.notes.items()]
    return "\n".join([*(rows or ["No matches."]), *notes])


def _collect(found: Iterator[str], rows: list[str], job: Json, room: int) -> None:
    """Add one page to `rows`, which keeps what was found if time runs out."""
    offset = int(job["arguments"].get("offset", 0))
    limit = int(job["arguments"].get("head_limit", DEFAULT_RESULTS))
    for index, row in enumerate(found):
        if index < offset:
            continue
        room -= len(row) + 1
        if rows and (room < 0 or len(rows) == limit):
            advice = (
                f"Continue with offset={index}" if job["tool"] == "Grep" else "Narrow the pattern or path"
            )
            rows.append(f"[There are more results. {advice}.]")
            return
        rows.append(row)


def _out_of_time(*_: object) -> None:
    raise _OutOfTime


if __name__ == "__main__":
    answer(search)
