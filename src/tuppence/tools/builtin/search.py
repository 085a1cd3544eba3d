"""The Glob and Grep tools: their schemas, and starting the process that searches.

Each search runs in its own process. A regular expression, a glob or a line of .gitignore can take any
amount of time or memory, and even a harmless search would compete with the event loop for the GIL.
"""

import os
import threading
from collections.abc import Awaitable, Callable

from tuppence.core.messages import Json
from tuppence.tools.base import Tool, ToolContext, ToolError, ToolLimits, ToolOutcome
from tuppence.tools.builtin.definition import BOOLEAN, INTEGER, STRING, builtin
from tuppence.tools.child import request_for
from tuppence.tools.process import POLL_S, content_of, describe_exit, run_module, supervise

MAX_SEARCH_S = 20.0
START_MARGIN_S = 10.0

_SLOTS = threading.Semaphore(max(4, os.cpu_count() or 1))


def search_tools(limits: ToolLimits) -> list[Tool]:
    return [
        builtin(
            "Glob",
            "List files by name, with a pattern such as **/*.py.",
            _searcher("Glob", limits),
            effect="read",
            timeout_s=limits.timeout_s,
            required={"pattern": STRING},
            optional={"path": STRING},
        ),
        builtin(
            "Grep",
            "Find the files that contain a word or a regular expression.",
            _searcher("Grep", limits),
            effect="read",
            timeout_s=limits.timeout_s,
            required={"pattern": STRING},
            optional={
                "path": STRING,
                "glob": STRING,
                "output_mode": STRING | {"enum": ["content", "files_with_matches", "count"]},
                "-i": BOOLEAN,
            },
            unlisted={"type": STRING}
            | dict.fromkeys(("-A", "-B", "-C", "context", "head_limit", "offset"), INTEGER)
            | dict.fromkeys(("-n", "-o", "multiline"), BOOLEAN),
        ),
    ]


def _searcher(name: str, limits: ToolLimits) -> Callable[[Json, ToolContext], Awaitable[str]]:
    # Stopping well before the call's timeout leaves time to return what was found.
    search_s = min(MAX_SEARCH_S, limits.timeout_s / 3)

    def search(arguments: Json, context: ToolContext, stop: threading.Event) -> str:
        request = request_for({"tool": name, "arguments": arguments, "search_s": search_s}, context, limits)
        while not _SLOTS.acquire(timeout=10 * POLL_S):
            if stop.is_set():
                return ""
        try:
            outcome, ended = run_module(
                "tuppence.tools.builtin.search_process", request, stop, timeout_s=search_s + START_MARGIN_S
            )
        finally:
            _SLOTS.release()
        if outcome is None:
            if ended.code is None:
                raise ToolError(f"The search timed out after {search_s:g} s. Simplify the pattern.")
            outcome = ToolOutcome(f"The search failed. {describe_exit(ended.code)}. {ended.output}", "broken")
        return content_of(outcome)

    return lambda arguments, context: supervise(name, lambda stop: search(arguments, context, stop))
