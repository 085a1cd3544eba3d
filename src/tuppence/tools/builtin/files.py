"""The Read, Write and Edit tools."""

import io
import os
import threading
from codecs import BOM_UTF8
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

from tuppence.core.errors import InvalidRequest, TooLarge
from tuppence.core.messages import Json
from tuppence.core.text import count
from tuppence.tools.base import Tool, ToolContext, ToolError, ToolLimits, ToolOutcome
from tuppence.tools.builtin.definition import BOOLEAN, INTEGER, STRING, builtin
from tuppence.tools.builtin.edit import replace, with_same_bom_and_line_ends
from tuppence.tools.builtin.guarded_files import digest_of
from tuppence.tools.builtin.text import as_utf8, decode, require_text
from tuppence.tools.builtin.workspace import Workspace, os_errors
from tuppence.tools.documents.kinds import Extent, is_document
from tuppence.tools.documents.reader import read_document
from tuppence.tools.output import has_surrogate, page_chars
from tuppence.tools.process import supervise
from tuppence.tools.threads import Threads

T = TypeVar("T")

DEFAULT_LINES = 2000
IMAGES_A_CALL = 4

# Two edits of one file at once would lose one of them.
_LOCKS = tuple(threading.Lock() for _ in range(64))


def file_tools(limits: ToolLimits) -> list[Tool]:
    return [
        builtin(
            "Read",
            "Read a text, PDF, Word, Excel or image file. Paths are relative to the workspace.",
            _reader(limits),
            effect="read",
            timeout_s=limits.timeout_s,
            required={"file_path": STRING},
            optional={"offset": INTEGER | {"description": "First line"}, "limit": INTEGER},
            unlisted={"pages": STRING, "column": INTEGER},
        ),
        # Not idempotent: a repeat after a crash would overwrite whatever has changed the file since.
        builtin(
            "Write",
            "Create or overwrite a file.",
            _threaded("Write", _write, limits),
            effect="write",
            timeout_s=limits.timeout_s,
            required={"file_path": STRING, "content": STRING},
        ),
        builtin(
            "Edit",
            "Replace exact text in a file. old_string must occur once, unless replace_all.",
            _threaded("Edit", _edit, limits),
            effect="write",
            timeout_s=limits.timeout_s,
            required={"file_path": STRING, "old_string": STRING, "new_string": STRING},
            optional={"replace_all": BOOLEAN},
        ),
    ]


def _threaded(
    name: str, action: Callable[[Workspace, Path, Json, ToolLimits], T], limits: ToolLimits
) -> Callable[[Json, ToolContext], Awaitable[T]]:
    threads = Threads(name)

    def work(arguments: Json, context: ToolContext) -> T:
        given = arguments["file_path"]
        if not given.strip():
            raise ToolError("file_path is empty.")
        if given.endswith("/"):
            raise ToolError("file_path ends in a slash, so it names a folder, not a file.")
        with os_errors(given):
            workspace = Workspace(context)
            return action(workspace, workspace.resolve(given), arguments, limits)

    return lambda arguments, context: threads.run(lambda: work(arguments, context))


def _reader(limits: ToolLimits) -> Callable[[Json, ToolContext], Awaitable[str | ToolOutcome]]:
    begin = _threaded("Read", _read, limits)

    async def read(arguments: Json, context: ToolContext) -> str | ToolOutcome:
        found = await begin(arguments, context)
        return found if isinstance(found, str) else await supervise("Read", found)

    return read


def _read(
    workspace: Workspace, path: Path, arguments: Json, limits: ToolLimits
) -> str | Callable[[threading.Event], ToolOutcome]:
    """A page of text, or for a document the rest of the work, which a cancelled call can stop."""
    data = workspace.read(path, limits.max_file_bytes)
    workspace.require_readable(path, data, arguments["file_path"])
    if is_document(path.name, data):
        return partial(_read_document, workspace, path, data, arguments, limits)
    digest, text = digest_of(data), decode(require_text(data, workspace.show(path))[0])
    if not text:
        workspace.known[str(path)] = digest
        return "[The file is empty.]"
    start = int(arguments.get("offset") or 1), int(arguments.get("column") or 1)
    page, end = _page(
        text, *start, lines=int(arguments.get("limit") or DEFAULT_LINES), room=page_chars(limits)
    )
    # Until all of it has been read, the digest is followed by the first line and column that have not.
    known, *place = workspace.known.get(str(path), "").split(":")
    unread = tuple(map(int, place)) if known == digest else (1, 1)
    if unread and start <= unread:
        workspace.known[str(path)] = ":".join(map(str, (digest, *(end and max(end, unread)))))
    if has_surrogate(page):
        page += "\n[The file is not UTF-8: each \ufffd stands for a byte that could not be read.]"
    return page


def _read_document(
    workspace: Workspace, path: Path, data: bytes, arguments: Json, limits: ToolLimits, stop: threading.Event
) -> ToolOutcome:
    try:
        extent = Extent(IMAGES_A_CALL, arguments.get("pages") or "")
        document = read_document(workspace.show(path), data, extent, stop)
    except (InvalidRequest, TooLarge) as error:
        raise ToolError(f"{error}.") from None
    workspace.require_readable(path, document.text.encode(), arguments["file_path"])
    if not document.text:
        return ToolOutcome("[The file holds no text.]")
    start = int(arguments.get("offset") or 1), int(arguments.get("column") or 1)
    lines = int(arguments.get("limit") or DEFAULT_LINES)
    page, _ = _page(document.text, *start, lines=lines, room=page_chars(limits))
    page += "".join(f"\n[Note: {notice}.]" for notice in document.notices)
    return ToolOutcome(page, images=document.images if start == (1, 1) else ())


def _page(text: str, first: int, column: int, *, lines: int, room: int) -> tuple[str, tuple[int, ...]]:
    """Numbered lines that fit in `room` characters, and the line and column at which any more text begins."""
    total = text.count("\n") + (not text.endswith("\n"))
    if first > total:
        raise ToolError(f"offset {first} is past the end: the last line is {total}.")
    rows: list[str] = []
    for number, line in enumerate(io.StringIO(text), 1):
        if number < first:
            continue
        line = line.removesuffix("\n")[column - 1 if number == first else 0 :]
        row = f"{number}\t{line}"
        if not rows and len(line) > room:
            more = f"Continue with offset={number}, column={column + room}."
            part = f"{number}\t{line[:room]}\n[Line {number} of {total} goes on. {more}]"
            return part, (number, column + room)
        if rows and (len(rows) == lines or len(row) > room):
            rows.append(f"[Lines {first}-{number - 1} of {total}. Continue with offset={number}.]")
            return "\n".join(rows), (number, 1)
        rows.append(row)
        room -= len(row) + 1
    return "\n".join(rows), ()


def _write(workspace: Workspace, path: Path, arguments: Json, limits: ToolLimits) -> str:
    data = arguments["content"].encode()
    if len(data) > limits.max_file_bytes:
        raise ToolError(f"content is too large: {len(data):,} bytes; the limit is {limits.max_file_bytes:,}.")
    with _LOCKS[hash(path) % len(_LOCKS)]:
        if os.path.lexists(path) and (old := workspace.read(path, limits.max_file_bytes)):
            if (known := workspace.known.get(str(path))) != digest_of(old):
                if is_document(path.name, old):
                    raise ToolError(
                        f"{workspace.show(path)} is a document or an image, which Write would destroy."
                    )
                why = "already exists, and you have not read all of it"
                if known and not known.startswith(digest_of(old)):
                    why = "has changed since you read it"
                raise ToolError(f"{workspace.show(path)} {why}. Read it first, or use Edit.")
            old, encoding = as_utf8(old)
            data = with_same_bom_and_line_ends(old, data)
            try:
                data = data.decode().encode(encoding)
            except UnicodeEncodeError:
                data = BOM_UTF8 + data  # The mark by which Windows tells it from the old encoding.
        workspace.require_writable(path, arguments["file_path"])
        workspace.write(path, data)
        workspace.known[str(path)] = digest_of(data)
    return f"Wrote {len(data):,} bytes to {workspace.show(path)}."


def _edit(workspace: Workspace, path: Path, arguments: Json, limits: ToolLimits) -> str:
    with _LOCKS[hash(path) % len(_LOCKS)]:
        data = workspace.read(path, limits.max_file_bytes)
        workspace.require_readable(path, data, arguments["file_path"])
        workspace.require_writable(path, arguments["file_path"])
        text, encoding = require_text(data, workspace.show(path))
        edited, replaced = replace(
            text,
            arguments["old_string"],
            arguments["new_string"],
            replace_all=arguments.get("replace_all", False),
            max_bytes=limits.max_file_bytes,
        )
        try:
            edited = edited if encoding == "utf-8" else edited.decode().encode(encoding)
        except UnicodeEncodeError as error:
            lacks = error.object[error.start]
            raise ToolError(
                f"The file is in {encoding}, which has no {lacks!r}. Nothing was changed."
            ) from None
        workspace.write(path, edited)
        if workspace.known.get(str(path)) == digest_of(data):
            workspace.known[str(path)] = digest_of(edited)
    return f"Replaced {count(replaced, 'occurrence')} in {workspace.show(path)}."
