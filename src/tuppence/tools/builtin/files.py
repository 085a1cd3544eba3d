"""The Read, Write and Edit tools."""

import io
import os
import threading
from collections.abc import Awaitable, Callable
from pathlib import Path

from tuppence.core.messages import Json
from tuppence.core.text import count
from tuppence.tools.base import Tool, ToolContext, ToolError, ToolLimits
from tuppence.tools.builtin.definition import BOOLEAN, INTEGER, STRING, builtin
from tuppence.tools.builtin.edit import replace, with_same_bom_and_line_ends
from tuppence.tools.builtin.guarded_files import digest_of
from tuppence.tools.builtin.text import decode, require_text
from tuppence.tools.builtin.workspace import Workspace, os_errors
from tuppence.tools.output import has_surrogate, page_chars
from tuppence.tools.threads import Threads

DEFAULT_LINES = 2000

# Two edits of one file at once would lose one of them.
_LOCKS = tuple(threading.Lock() for _ in range(64))


def file_tools(limits: ToolLimits) -> list[Tool]:
    return [
        builtin(
            "Read",
            "Read a text file, with line numbers. Paths are relative to the workspace.",
            _threaded("Read", _read, limits),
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
    name: str, action: Callable[[Workspace, Path, Json, ToolLimits], str], limits: ToolLimits
) -> Callable[[Json, ToolContext], Awaitable[str]]:
    threads = Threads(name)

    def work(arguments: Json, context: ToolContext) -> str:
        given = arguments["file_path"]
        if not given.strip():
            raise ToolError("file_path is empty.")
        if given.endswith("/"):
            raise ToolError("file_path ends in a slash, so it names a folder, not a file.")
        with os_errors(given):
            workspace = Workspace(context)
            return action(workspace, workspace.resolve(given), arguments, limits)

    return lambda arguments, context: threads.run(lambda: work(arguments, context))


def _read(workspace: Workspace, path: Path, arguments: Json, limits: ToolLimits) -> str:
    data = workspace.read(path, limits.max_file_bytes)
    workspace.require_readable(path, data, arguments["file_path"])
    require_text(data, workspace.show(path))
    digest, text = digest_of(data), decode(data)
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
                why = "already exists, and you have not read all of it"
                if known and not known.startswith(digest_of(old)):
                    why = "has changed since you read it"
                raise ToolError(f"{workspace.show(path)} {why}. Read it first, or use Edit.")
            data = with_same_bom_and_line_ends(old, data)
        workspace.require_writable(path, arguments["file_path"])
        workspace.write(path, data)
        workspace.known[str(path)] = digest_of(data)
    return f"Wrote {len(data):,} bytes to {workspace.show(path)}."


def _edit(workspace: Workspace, path: Path, arguments: Json, limits: ToolLimits) -> str:
    with _LOCKS[hash(path) % len(_LOCKS)]:
        data = workspace.read(path, limits.max_file_bytes)
        workspace.require_readable(path, data, arguments["file_path"])
        workspace.require_writable(path, arguments["file_path"])
        require_text(data, workspace.show(path))
        edited, replaced = replace(
            data,
            arguments["old_string"],
            arguments["new_string"],
            replace_all=arguments.get("replace_all", False),
            max_bytes=limits.max_file_bytes,
        )
        workspace.write(path, edited)
        if workspace.known.get(str(path)) == digest_of(data):
            workspace.known[str(path)] = digest_of(edited)
    return f"Replaced {count(replaced, 'occurrence')} in {workspace.show(path)}."
