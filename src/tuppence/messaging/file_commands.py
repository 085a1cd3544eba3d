"""The Telegram bot's /files, /get, /diff and /undo. Without a task's id, they are about the chat's last task."""

import asyncio
import re
import sqlite3

from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest, NotFound
from tuppence.core.views import Task
from tuppence.files import descriptions
from tuppence.messaging.command_call import MAX_FILE_BYTES, CommandCall, Document, Reply
from tuppence.service import file_operations

LISTED = 40
SENT = 5
INLINE_BYTES = 3000
"""A longer diff goes as a file."""


async def files(call: CommandCall) -> str:
    task_id = _only_task(call)
    listing = await call.client.files(task_id)
    if not (listing.files or listing.protected or listing.notes):
        return f"Task {task_id} changed no files."
    shown = listing.model_copy(
        update={"files": listing.files[:LISTED], "more": listing.more + len(listing.files[LISTED:])}
    )
    rows = (" · ".join(filter(None, descriptions.row(file))) for file in shown.files)
    commands = (
        f"/get {task_id} PATH sends one. /diff {task_id} shows the changes. /undo {task_id} reverts them."
    )
    return "\n".join((*rows, *descriptions.footnotes(shown), "", commands))


async def get(call: CommandCall) -> Reply:
    task_id, path = _task_and_rest(call)
    sizes = {
        file.path: file.size for file in (await call.client.files(task_id)).files if file.size is not None
    }
    if not (paths := [path] if path else [*sizes]):
        raise NotFound(f"task {task_id} left no files")
    reply: list[str | Document] = []
    for each in paths[:SENT]:
        if sizes.get(each, 0) > MAX_FILE_BYTES:
            reply.append(f"{each} is too large for Telegram. Use: tuppence download {task_id}")
        else:
            reply.append(Document(each.rpartition("/")[2], await call.client.download(task_id, each)))
    more = len(paths[SENT:])
    return [*reply, *[f"/files {task_id} lists {more:,} more."] * bool(more)]


async def diff(call: CommandCall) -> Reply:
    task_id = _only_task(call)
    text = (await call.client.send(file_operations.diff(task_id))).data
    if len(text) > INLINE_BYTES:
        return [Document(f"{task_id}.diff", text)]
    return text.decode(errors="replace") or f"Task {task_id} has no diff to show."


async def undo(call: CommandCall) -> str:
    task_id, rest = _task_and_rest(call)
    # By its id alone, since another task's report may have come in meanwhile.
    if not call.text.startswith(task_id) or rest.lower() not in ("", "force", "--force"):
        raise InvalidRequest(
            f"name the task, as in /undo {task_id}, and add force to overwrite later changes"
        )
    outcome = await call.client.undo(task_id, force=bool(rest))
    paths = map(descriptions.shown, outcome.reverted[:LISTED])
    return "\n".join((f"Task {task_id}", *descriptions.undone(outcome), *paths))


async def with_files(home: Home, db: sqlite3.Connection, task: Task, in_chat: bool) -> Task:
    """For a task's report: with a notice of the files that it made, and how to get them."""
    if task.status != "done" or not home.changes.exists():
        return task
    from tuppence.files.task_files import TaskFiles

    try:
        listing = await asyncio.to_thread(TaskFiles.of(db, home, task.id).listing, task.id)
    except OSError:  # The answer goes out all the same.
        return task
    if (lines := descriptions.summary(listing)) and in_chat:
        lines[1:] = [f"/get sends them, /diff shows the changes, and /undo {task.id} reverts them."]
    return task.model_copy(update={"notices": [*task.notices, "\n".join(lines)]})


def _task_and_rest(call: CommandCall) -> tuple[str, str]:
    if given := re.match(r"[0-9a-f]{12}(?:\s+|$)", call.text):
        return given[0].strip(), call.text[given.end() :]
    return call.last_task_id(), call.text


def _only_task(call: CommandCall) -> str:
    return call.text or call.last_task_id()
