"""Reading a task's attachments when it is accepted, so that one which cannot be read costs nothing."""

import asyncio
import hashlib
import threading
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from tuppence.core.encodings import read_text
from tuppence.core.errors import InvalidRequest, TooLarge
from tuppence.core.requests import MAX_ATTACHED_BYTES, Attachment, Reading, TaskRequest
from tuppence.tools.documents.kinds import MAX_TEXT_CHARS, Extent, kind_of
from tuppence.tools.documents.reader import AT_ONCE, read_document

MAX_IMAGES = 16
"""In a task's attachments, counting scanned pages. It is the most that a request holds by default."""

# Their own, so that documents which wait their turn hold up no other request.
_THREADS = ThreadPoolExecutor(AT_ONCE, "attachments")


async def with_files_read(request: TaskRequest, no_sight: str | None) -> TaskRequest:
    """`no_sight` says why no model can be shown images, if none can."""
    if all(file.content_base64 is None for file in request.files):
        return request
    stop = threading.Event()
    try:
        files = await asyncio.wrap_future(_THREADS.submit(_read_all, request.files, no_sight, stop))
    finally:
        stop.set()
    return request.model_copy(update={"files": files})


def _read_all(
    files: tuple[Attachment, ...], no_sight: str | None, stop: threading.Event
) -> tuple[Attachment, ...]:
    given = {file.name: _decoded(file) for file in files if file.content_base64 is not None}
    if sum(map(len, given.values())) > MAX_ATTACHED_BYTES:
        raise TooLarge(f"the files are over the limit of {MAX_ATTACHED_BYTES:,} bytes in all")
    read: list[Attachment] = []
    for file in files:
        read.append(_read(file, given[file.name], no_sight, stop) if file.name in given else file)
        if sum(len(each.images) for each in read) > MAX_IMAGES:
            raise TooLarge(
                f"the files hold over {MAX_IMAGES} images and scanned pages; split them among tasks"
            )
        if sum(len(each.content) for each in read) > MAX_TEXT_CHARS:
            raise TooLarge(f"the files hold over {MAX_TEXT_CHARS:,} characters; split them among tasks")
    return tuple(read)


def _decoded(file: Attachment) -> bytes:
    """Also as the `base64` command and browsers write it: in lines, or as a data address."""
    text = (file.content_base64 or "").rpartition(";base64,")[2]
    try:
        return b64decode("".join(text.split()), validate=True)
    except ValueError:
        raise InvalidRequest(f"{file.name}: its content_base64 is not base64") from None


def _read(file: Attachment, data: bytes, no_sight: str | None, stop: threading.Event) -> Attachment:
    name = file.name
    if (kind := kind_of(name, data)) == "text":
        return Attachment(name=name, content=read_text(data, name))
    document = read_document(name, data, Extent(MAX_IMAGES), stop)
    text, notices = document.text, [f"{name}: {notice}." for notice in document.notices]
    if document.images and no_sight:
        if not document.has_words:
            raise InvalidRequest(
                f"{name} is {'an image' if kind == 'image' else 'a scan with no text'}, and {no_sight}"
            )
        text += "\n[Its scans and pictures cannot be shown. Do not guess what they hold.]"
        notices.append(f"The scans or pictures in {name} were not read, since {no_sight}.")
    images = (replace(each, digest=_digest(each.base64.encode())) for each in document.images if not no_sight)
    reading = Reading(digest=_digest(data), images=tuple(images), notices=tuple(notices))
    return file.model_copy(update={"content": text, "reading": reading})


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()
