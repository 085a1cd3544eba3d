"""Runs one call of an operator's function in a fresh process."""

import math
import signal
import threading

from tuppence.core.messages import Json
from tuppence.tools.base import ToolContext, ToolLimits, ToolOutcome
from tuppence.tools.child import request_for
from tuppence.tools.process import content_of, describe_exit, run_module, supervise
from tuppence.tools.python.description import Sources, Target
from tuppence.tools.python.pulse import LOAD_S


async def run_apart(
    target: Target,
    arguments: Json,
    context: ToolContext,
    limits: ToolLimits,
    sources: Sources,
    timeout_s: float | None = None,
) -> str:
    """Cancelling kills the process. Raises TimeoutError after `timeout_s`, which leaves out the import."""
    job = {"kind": target.kind, "name": target.name, "file": str(target.file), "arguments": arguments}
    request = request_for(job | {"sources": sources, "timeout_s": timeout_s}, context, limits)

    def run(stop: threading.Event) -> ToolOutcome | None:
        limit_s = LOAD_S + (timeout_s or math.inf)
        outcome, ended = run_module("tuppence.toolbox.worker.once", request, stop, timeout_s=limit_s)
        if outcome or (timeout_s and ended.code in (None, -signal.SIGALRM)):
            return outcome
        cause = f"The tool's process ended without a result. {describe_exit(ended.code or 0)}."
        return ToolOutcome(f"{cause}\n{ended.output}".strip(), "unknown")

    if (outcome := await supervise(target.name, run)) is None:
        raise TimeoutError
    return content_of(outcome)
