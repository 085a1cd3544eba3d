"""The routes of a task's files."""

import asyncio
from collections.abc import Iterator
from typing import BinaryIO
from urllib.parse import quote

from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse
from starlette.convertors import PathConvertor, register_url_convertor

from tuppence.files.task_files import TaskFiles, require_at_rest
from tuppence.files.views import Files, Undone, UndoRequest
from tuppence.serve.api.backend import Backend, Service

PIECE_BYTES = 1 << 18
BYTES = "application/octet-stream"
INERT = {
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "sandbox; default-src 'none'",
    "Cache-Control": "no-store",
}
"""A model wrote what is served, so a browser must never run it."""


class _FilePath(PathConvertor):
    regex = "(?s:.*)"  # A file's name may hold a line break.


register_url_convertor("file_path", _FilePath())
v1 = APIRouter()


@v1.get("/tasks/{task_id}/files")
async def list_files(service: Service, task_id: str) -> Files:
    """What the task and its subagents made, changed or deleted in the workspace."""
    return await asyncio.to_thread(_files(service, task_id).listing, task_id)


@v1.get(
    "/tasks/{task_id}/files/{path:file_path}",
    responses={200: {"content": {BYTES: {}}}},
    response_class=StreamingResponse,
)
async def download_file(service: Service, task_id: str, path: str) -> StreamingResponse:
    """One listed file, as the task left it."""
    file, size = await asyncio.to_thread(_files(service, task_id).open, path)
    name = quote(path.rpartition("/")[2], safe="", errors="replace")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}", "Content-Length": str(size)}
    return StreamingResponse(_pieces(file, size), headers=INERT | headers, media_type=BYTES)


@v1.get("/tasks/{task_id}/diff", responses={200: {"content": {"text/plain": {}}}}, response_class=Response)
async def get_diff(service: Service, task_id: str) -> Response:
    """The task's changes as a unified diff."""
    diff = await asyncio.to_thread(_files(service, task_id).diff)
    return Response(diff, headers=INERT, media_type="text/plain")


@v1.post("/tasks/{task_id}/undo")
async def undo_task(service: Service, task_id: str, request: UndoRequest | None = None) -> Undone:
    """Revert the task's changes to files. 409, with nothing changed, if that would overwrite a later change."""
    require_at_rest(service.db, task_id)
    return await asyncio.to_thread(_files(service, task_id).undo, task_id, bool(request and request.force))


def _files(service: Backend, task_id: str) -> TaskFiles:
    return TaskFiles.of(service.db, service.settings.home, task_id, [*service.settings.secrets.values()])


def _pieces(file: BinaryIO, size: int) -> Iterator[bytes]:
    with file:
        while piece := file.read(min(size, PIECE_BYTES)):
            size -= len(piece)
            yield piece
