"""The request format of `process.run_module`, and the child process's side of it.

Request and reply share one unnamed file, so that nothing a tool prints can be taken for its result.
"""

import json
import os
from collections.abc import Callable
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.tools.base import ToolContext, ToolLimits, ToolOutcome
from tuppence.tools.output import masked_and_clipped, outcome_of

_path = lru_cache(maxsize=1024)(Path)


def request_for(job: Json, context: ToolContext, limits: ToolLimits) -> Json:
    known = {"known_files": dict(context.known_files)}
    return {"job": job, "limits": asdict(limits), "context": packed(context) | known}


def packed(context: ToolContext) -> Json:
    """All but `known_files`, which can be long."""
    return {
        "task_id": context.task_id,
        "idempotency_key": context.idempotency_key,
        "workspace": str(context.workspace),
        "protected": [*map(str, context.protected)],
        "secret_env": [*context.secret_env],
        "skill_folders": [*map(str, context.skill_folders)],
        "service_code": [*map(str, context.service_code)],
        "approved": context.approved,
    }


def unpacked(context: Json) -> ToolContext:
    return ToolContext(
        context["task_id"],
        context["idempotency_key"],
        _path(context["workspace"]),
        tuple(map(_path, context["protected"])),
        frozenset(context["secret_env"]),
        tuple(map(_path, context["skill_folders"])),
        tuple(map(_path, context["service_code"])),
        context.get("known_files", {}),
        context["approved"],
    )


def answer(handle: Callable[[Json, ToolContext, ToolLimits], str]) -> None:
    with os.fdopen(os.dup(0), "r+b") as channel:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        request = json.load(channel)
        limits = ToolLimits(**request["limits"])
        context = unpacked(request["context"])
        try:
            outcome = ToolOutcome(handle(request["job"], context, limits))
        except BaseException as error:
            outcome = outcome_of(error)
        outcome = masked_and_clipped(outcome, context.secret_env, limits.max_stored_chars)
        channel.seek(0)
        channel.truncate()
        channel.write(json.dumps({"outcome": [outcome.content, outcome.status, outcome.raised]}).encode())
