"""The bytes of attached documents and images, which are kept out of the journal and loaded only when needed."""

import sqlite3
from base64 import b64decode, b64encode
from dataclasses import replace

from tuppence.core.errors import DamagedJournal, InvalidRequest
from tuppence.core.journal.events import Submitted
from tuppence.core.messages import Image
from tuppence.core.requests import Attachment, TaskRequest


def without_bytes(submitted: Submitted) -> Submitted:
    """As the journal holds it."""
    if not any(file.reading for file in submitted.request.files):
        return submitted
    files = tuple(map(_bare, submitted.request.files))
    return replace(submitted, request=submitted.request.model_copy(update={"files": files}))


def as_sent(submitted: Submitted) -> Submitted:
    """For telling whether two are one request. A document is its bytes, since `NOW()` may read differently."""
    files = tuple(
        Attachment(name=file.name, content=file.reading.digest) if file.reading else file
        for file in submitted.request.files
    )
    return replace(submitted, request=submitted.request.model_copy(update={"files": files}))


def keep(db: sqlite3.Connection, task_id: str, request: TaskRequest) -> None:
    for file in request.files:
        if file.content_base64 is not None and not file.reading:
            raise InvalidRequest(f"{file.name}: only text can be attached to this kind of task, as content")
        if file.reading:
            encoded = {image.digest: image.base64 for image in file.images}
            for digest, text in (encoded | {file.reading.digest: file.content_base64}).items():
                if text:
                    db.execute(
                        "INSERT OR IGNORE INTO attachments VALUES (?, ?, ?)",
                        (task_id, digest, b64decode(text)),
                    )


def bytes_of(db: sqlite3.Connection, file: Attachment) -> bytes:
    return _stored(db, file.reading.digest) if file.reading else file.content.encode()


def loaded(db: sqlite3.Connection, image: Image) -> Image:
    return image if image.base64 else replace(image, base64=b64encode(_stored(db, image.digest)).decode())


def _stored(db: sqlite3.Connection, digest: str) -> bytes:
    row = db.execute("SELECT data FROM attachments WHERE digest = ? LIMIT 1", (digest,)).fetchone()
    if row is None:
        raise DamagedJournal("an attached file is no longer stored")
    return bytes(row[0])


def _bare(file: Attachment) -> Attachment:
    if file.reading is None:
        return file
    reading = file.reading.model_copy(
        update={"images": tuple(replace(each, base64="") for each in file.images)}
    )
    return file.model_copy(update={"content_base64": None, "reading": reading})
