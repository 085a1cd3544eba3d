"""The loop's side: recording what a call changes, and rolling an attempt back."""

import asyncio
import fcntl
import logging
import os
import secrets
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, asynccontextmanager, suppress
from typing import TypeVar

from tuppence.core.errors import Conflict
from tuppence.core.messages import Json
from tuppence.files.calls import PULSE_S, OpenCall, pulse_file
from tuppence.files.reach import FILE_TOOLS, reach_of
from tuppence.files.recorder import Recorder
from tuppence.files.scan import TooManyFiles
from tuppence.files.store import database_of, open_store
from tuppence.files.task_files import NOT_RECORDED, TaskFiles
from tuppence.task.context import Context, WithLedger
from tuppence.tools.base import Tool, ToolContext
from tuppence.tools.builtin.workspace import real
from tuppence.tools.threads import start_thread

log = logging.getLogger(__name__)

T = TypeVar("T")
MAX_ARGUMENT_CHARS = 100_000
_FAULTS = (OSError, TooManyFiles, Conflict)


class _Failed(Exception):
    """The store or the workspace could not be used."""


async def roll_back(task: Context) -> str | None:
    """Undo the task's changes. If not all can be, as after a commit or someone's edit, undo none and say why.

    It is safe to repeat, so call it before journalling that the attempt was dropped. It knows nothing of writes
    outside the workspace.
    """
    try:
        return await _in_thread(_files(task).roll_back)
    except _Failed as error:
        return str(error)


async def close_dead_calls(task: Context) -> None:
    """When a task is taken up again, so that less of what others do meanwhile is in doubt."""
    if task.state.steps and database_of(task.settings.home).exists():
        with suppress(_Failed):
            await _in_thread(_files(task).close_dead_calls)


@asynccontextmanager
async def recording(
    task: WithLedger, tool: Tool, arguments: Json, context: ToolContext
) -> AsyncIterator[None]:
    """Around a call that may write. A fault here is reported, and never stops the call."""
    state, home, name = task.state, task.settings.home, tool.spec.name
    root = str(real(context.workspace))
    # An MCP server does not know where a private folder is.
    if (tool.server and state.request.workspace is None) or not (reach := reach_of(name, arguments, root)):
        yield
        return
    words = "" if name in FILE_TOOLS else " ".join(map(str, arguments.values()))[:MAX_ARGUMENT_CHARS]
    protected = [*map(str, context.protected)]
    call = OpenCall(secrets.token_hex(8), state.id, state.workspace_id, root, reach, protected, words)
    keeps_secret = name in FILE_TOOLS and (context.approved or any(p in context.known_files for p in reach))
    hidden = [*task.settings.secrets.values()]

    def begin() -> None:
        with open_store(home) as store, store.locked(root):
            Recorder(store, root, hidden).begin(call, keeps_secret)

    def end() -> None:
        with open_store(home) as store, store.locked(root):
            Recorder(store, root, hidden).end(call)

    with ExitStack() as stack:
        try:
            home.changes.mkdir(mode=0o700, exist_ok=True)
            pulse = stack.enter_context(pulse_file(home.changes, call.id).open("wb"))
            fcntl.flock(pulse, fcntl.LOCK_EX)
            stack.callback(asyncio.create_task(_beat(pulse.fileno())).cancel)
            await _in_thread(begin)
        except (_Failed, OSError) as error:
            await _report(task, error)
            is_open = False
        else:
            is_open = True
        try:
            yield
        except asyncio.CancelledError:
            is_open = False  # As after a crash, the next look closes it.
            raise
        finally:
            try:
                if is_open:
                    await _in_thread(end)
            except _Failed as error:
                await _report(task, error)


async def _beat(fd: int) -> None:
    while True:
        await asyncio.sleep(PULSE_S)
        with suppress(OSError):
            os.utime(fd)


async def _report(task: WithLedger, error: Exception) -> None:
    log.warning("task %s: its changes to files were not recorded: %s", task.state.id, error)
    task.notice(task.scrub(f"{NOT_RECORDED}: {_cause(error)}."))
    await task.flush()


def _files(task: Context) -> TaskFiles:
    settings = task.settings
    return TaskFiles.of(task.db, settings.home, task.state.id, [*settings.secrets.values()])


async def _in_thread(work: Callable[[], T]) -> T:
    """On a thread of its own, since a wait for a workspace's lock must not fill the shared pool."""

    def guarded() -> T | _Failed:
        try:
            return work()
        except _FAULTS as error:
            return _Failed(_cause(error))

    if isinstance(result := await start_thread("files", guarded), _Failed):
        raise result
    return result


def _cause(error: Exception) -> str:
    return (isinstance(error, OSError) and error.strerror) or str(error)
