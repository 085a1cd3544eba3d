"""The child's side of `process.run_module`.

Request and reply share one unnamed file, so that nothing a tool prints can be taken for its result.
"""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.tools.base import ToolContext, ToolLimits, ToolOutcome
from tuppence.tools.output import outcome_of, presentable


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
    with os.fdopen(os.dup(0), "r+b") as letter:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        request = json.load(letter)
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
        outcome = presentable(outcome, context.secret_env, limits.max_stored_chars)
        letter.seek(0)
        letter.truncate()
        letter.write(json.dumps({"outcome": asdict(outcome)}).encode())
