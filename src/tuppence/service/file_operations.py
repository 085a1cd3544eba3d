"""The calls of the HTTP API that concern a task's files."""

from urllib.parse import quote

import httpx2

from tuppence.core.views import View
from tuppence.files.views import Files, Undone, UndoRequest
from tuppence.service.operations import Operation, body_of, error_in, get

UNDO_TIMEOUT_S = 600


class Content(View):
    data: bytes


class _Download(Operation[Content]):
    def parse(self, response: httpx2.Response) -> Content:
        if response.is_error:
            raise error_in(response)
        return Content(data=response.content)


def files(task_id: str) -> Operation[Files]:
    return Operation("GET", f"{get(task_id).path}/files", Files)


def download(task_id: str, path: str) -> Operation[Content]:
    # The dots too, or ".." would be taken out of the address before it is sent.
    name = quote(path.removeprefix("./"), safe="", errors="replace").replace(".", "%2E")
    return _Download("GET", f"{get(task_id).path}/files/{name}", Content)


def diff(task_id: str) -> Operation[Content]:
    return _Download("GET", f"{get(task_id).path}/diff", Content)


def undo(task_id: str, force: bool) -> Operation[Undone]:
    body = body_of(UndoRequest, force=force)
    return Operation("POST", f"{get(task_id).path}/undo", Undone, body, timeout_s=UNDO_TIMEOUT_S)
