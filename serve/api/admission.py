"""Completes and checks a task request before it is stored or quoted."""

from pathlib import Path

from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest
from tuppence.core.keys import Key
from tuppence.core.requests import TaskRequest
from tuppence.serve.api.backend import Backend
from tuppence.serve.api.permissions import check_task
from tuppence.store.threads import last_turn

INHERITED = ("profile", "workspace", "tier")
"""The fields that a turn in a thread inherits from the previous turn, unless it sets them."""


def admitted(request: TaskRequest, key: Key | None, service: Backend) -> TaskRequest:
    if request.thread and (last := last_turn(service.db, request.thread, key.id if key else None)):
        left_out = [name for name in INHERITED if getattr(request, name) is None]
        request = request.model_copy(update={name: getattr(last[0].request, name) for name in left_out})
    if key:
        check_task(key, request, service.settings)
    try:
        service.settings.config.require_places("notify", request.notify)
    except ValueError as error:
        raise InvalidRequest(str(error)) from None
    if request.workspace is not None:
        check_workspace(Path(request.workspace), service.settings.home)
    return request


def check_workspace(folder: Path, home: Home) -> None:
    try:
        exists = folder.is_absolute() and folder.is_dir()
    except OSError as error:
        raise InvalidRequest(f"workspace: {error.strerror}") from None
    if not exists:
        raise InvalidRequest(
            f"workspace: {folder} is not the absolute path of a folder on the service's machine"
        )
    if folder.resolve().is_relative_to(home.path):
        raise InvalidRequest(f"workspace: {folder} is inside Tuppence's home, which tools may not reach")
