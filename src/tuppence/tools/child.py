"""The request format of `process.run_module`, and the child process's side of it.

Request and reply share one unnamed file, so that nothing a tool prints can be taken for its result.
"""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.tools.base import ToolContext, ToolLimits, ToolOutcome
from tuppence.tools.output import masked_and_clipped, outcome_of


def request_for(job: Json, context: ToolContext, limits: ToolLimits) -> Json:
    return {
        "job": job,
        "limits": asdict(limits),
        "task_id": context.task_id,
        "idempotency_key": context.idempotency_key,
        "workspace": str(context.workspace),
        "protected": [str(path) for path in context.protected],
        "secret_env": sorted(context.secret_env),
        "known_files": dict(context.known_files),
        "approved": context.approved,
    }


def answer(handle: Callable[[Json, ToolContext, ToolLimits], str]) -> None:
    with os.fdopen(os.dup(0), "r+b") as channel:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        request = json.load(channel)
        limits = ToolLimits(**request["limits"])
        context = ToolContext(
            request["task_id"],
            request["idempotency_key"],
            Path(request["workspace"]),
            tuple(map(Path, request["protected"])),
            frozenset(request["secret_env"]),
            known_files=request["known_files"],
            approved=request["approved"],
        )
        try:
            outcome = ToolOutcome(handle(request["job"], context, limits))
        except BaseException as error:
            outcome = outcome_of(error)
        outcome = masked_and_clipped(outcome, context.secret_env, limits.max_stored_chars)
        channel.seek(0)
        channel.truncate()
        channel.write(json.dumps({"outcome": asdict(outcome)}).encode())
