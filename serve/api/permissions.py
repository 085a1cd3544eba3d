"""What a key may do. A route that is not listed here is the operator's alone."""

import re
import time
from pathlib import Path

from tuppence.config.settings import Settings
from tuppence.core.errors import Forbidden, NotFound, Overloaded
from tuppence.core.keys import Key, allows
from tuppence.core.requests import ResumeRequest, TaskRequest
from tuppence.core.text import shorten
from tuppence.core.views import Task
from tuppence.proxy.errors import is_compatible
from tuppence.store.reader import Reader

_ROUTES = re.compile(
    r"(?:GET|POST) /v1/tasks|GET /v1/budget|POST /v1/quotes"
    r"|GET /v1/tasks/(?P<read>[^/]+)(?:/events|/diff|/files(?:/(?s:.*))?)?"
    r"|POST /v1/tasks/(?P<steered>[^/]+)/(?:answer|cancel|resume|undo)"
    r"|(?:GET|POST) /v1/memories|(?:PATCH|DELETE) /v1/memories/[^/]+|POST /v1/memories/[^/]+/accept"
    r"|(?:GET|POST|DELETE) /v1/schedules(?:/.+)?"
)


def check_route(key: Key, method: str, path: str, reader: Reader) -> None:
    if is_compatible(path):
        return
    if (route := _ROUTES.fullmatch(f"{method} {path}")) is None:
        raise Forbidden("this needs the operator's token, and cannot be done with a key")
    if (task_id := route["read"] or route["steered"]) and reader.owner(task_id) != key.id:
        raise NotFound(f"there is no task {shorten(task_id, 60)!r}")


def check_task(key: Key, request: TaskRequest, settings: Settings) -> None:
    if not allows(key.profiles, request.profile or ""):
        raise Forbidden(
            f"profile: this key must name one of its own: {', '.join(key.profiles or ()) or 'none'}"
        )
    if request.batch:
        raise Forbidden("batch: only the operator's tasks can share a batch's limit")
    if request.notify:
        raise Forbidden("notify: the places in the config are the operator's, so a key cannot send to them")
    if not any(map(key.may_use, settings.models)):
        raise Forbidden("this key may use none of the configured models")
    if request.workspace is not None and not (
        key.workspace and Path(request.workspace).resolve().is_relative_to(Path(key.workspace).resolve())
    ):
        own = f"within {key.workspace}" if key.workspace else "in a private folder; leave it out"
        raise Forbidden(f"workspace: this key's tasks work only {own}")
    profile = settings.profile(request.profile)
    if request.verify and "Bash" not in ((profile and profile.tools) or ()):
        raise Forbidden("verify: it runs a command, so this key must name a profile that has Bash")
    for name in ("budget_usd", "max_steps"):
        asked, limit = getattr(request, name), getattr(profile, name, None)
        if asked is not None and limit is not None and asked > limit:
            raise Forbidden(f"{name}: a key cannot raise its profile's limit of {limit}")


def check_resume(request: ResumeRequest, task: Task) -> None:
    if (request.budget_usd or 0) > task.budget_usd or (request.max_steps or 0) > task.max_steps:
        raise Forbidden("only the operator can raise a task's limits")
    if (task.question and task.question.type != "ask") or request.question_id or request.happened is not None:
        raise Forbidden("only the operator can answer for a call that needs a person")


class RateLimiter:
    """A token bucket for each key and hook, which holds a minute's requests."""

    def __init__(self) -> None:
        self._buckets: dict[str, tuple[float, float]] = {}

    def count(self, bucket: str, size: int, whose: str) -> None:
        now = time.monotonic()
        left, at = self._buckets.get(bucket, (size, now))
        left = min(size, left + (now - at) * size / 60)
        if left < 1:
            raise Overloaded(f"{whose} is over its limit of {size:,} requests a minute")
        self._buckets[bucket] = (left - 1, now)
