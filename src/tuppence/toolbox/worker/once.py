"""The process for one call: of an `isolated=True` tool, or one that cannot be trusted to the worker."""

import asyncio
import signal
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.toolbox.worker.loading import LOAD_ERRORS, load
from tuppence.tools.base import ToolContext, ToolFailure, ToolLimits, ToolOutcome
from tuppence.tools.child import answer
from tuppence.tools.python.decorator import running_call
from tuppence.tools.python.functions import finished


def call(job: Json, context: ToolContext, _: ToolLimits) -> str:
    files = [Path(job["file"])]
    tools, checks = ([], files) if job["kind"] == "check" else (files, [])
    try:
        entry = load(tools, checks, job["sources"])[1][job["kind"], job["name"]]
    except LOAD_ERRORS as error:
        raise ToolFailure(ToolOutcome(f"Its file could not be imported: {error}", "not_run")) from None
    running_call.set(context)
    if job["timeout_s"]:
        signal.setitimer(signal.ITIMER_REAL, job["timeout_s"])  # Kills the process, whatever holds the GIL.
    try:
        result = entry.start(job["arguments"])
        return result if isinstance(result, str) else asyncio.run(finished(result))
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


if __name__ == "__main__":
    answer(call)
