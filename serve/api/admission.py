"""Completes and checks a task request before it is stored or quoted."""

from pathlib import Path

from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest
from tuppence.core.keys import Key
from tuppence.core.requests import TaskRequest
from tuppence.serve.api.backend import Backend
from tuppence.serve.api.permissions import check_task
from tuppence.store.threads import last_turn
from tuppence.task.prompt.images import NO_SIGHT
from tuppence.tools.documents.attachments import with_files_read

INHERITED = ("profile", "workspace", "tier")
"""The fields that a turn in a thread inherits from the previous turn, unless it sets them."""


def admitted(request: TaskRequest, key: Key | None, service: Backend) -> TaskRequest:
    if any(file.reading for file in request.files):
        raise InvalidRequest("files: reading is the service's own field; send the file as content_base64")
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


async def admitted_and_read(request: TaskRequest, key: Key | None, service: Backend) -> TaskRequest:
    """With the text and images of its documents. They are read last, since that takes the longest."""
    request, settings = admitted(request, key, service), service.settings
    models = [settings.models[name] for names in settings.tiers.values() for name in names]
    if request.tier == "local" and not any(model.max_images and settings.is_local(model) for model in models):
        return await with_files_read(request, "no local model can see images")
    return await with_files_read(request, None if any(model.max_images for model in models) else NO_SIGHT)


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
