"""The folder in which a task's tools work, and the paths that are kept from them."""

import asyncio
import errno
import sqlite3
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from tuppence.agent.session import DISK_PAUSE_S, Session
from tuppence.config.runtime_folder import runtime_folder
from tuppence.config.settings import Settings
from tuppence.core.calls import Loading
from tuppence.core.journal.state import TaskState
from tuppence.store.attachments import bytes_of
from tuppence.task.prompt.notes import note_paths
from tuppence.toolbox.catalogue import Catalogue
from tuppence.tools.base import ToolContext
from tuppence.tools.builtin.guarded_files import digest_of
from tuppence.tools.builtin.workspace import real


async def open_workspace(task: Session) -> ToolContext:
    """Waits while a full disk leaves no room for the task's private folder."""
    while True:
        try:
            workspace = _workspace(task.state, task.settings, task.db)
            # Attachments count as already read, since the first message holds them whole.
            attached = {
                str(real(workspace / file.name)): digest_of(file.content.encode())
                for files in task.state.files.values()
                for file in files
                if not file.reading
            }
            context = context_in(task.settings, task.catalogue, task.state.id, workspace)
            return replace(context, known_files=attached)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT):
                raise
            task.feed.put(Loading(f"Waiting, because its workspace cannot be made: {error.strerror}"))
            async with task.interruptible(idle=True):
                await asyncio.sleep(DISK_PAUSE_S)


def context_in(settings: Settings, catalogue: Catalogue, task_id: str, workspace: Path) -> ToolContext:
    protected = (
        settings.home.path,
        runtime_folder(),
        settings.home.sign_ins,
        *([settings.path] if settings.path else []),
        *settings.config.tools.python,
        *settings.config.refine.python,
        *note_paths(settings),
        *([settings.mcp.file] if settings.mcp.file else []),
    )
    skills = tuple(skill.folder for skill in catalogue.skills.values())
    # A task whose workspace is a folder of skills was set to work on them.
    protected += tuple(each for each in settings.skill_folders if real(each) != real(workspace))
    shown = tuple(folder for folder in skills if folder.parent != real(workspace))
    code = (*settings.config.tools.python, *settings.config.refine.python)
    return ToolContext(task_id, "", workspace, protected, frozenset(settings.secrets), shown, code)


def remove_if_empty(state: TaskState, settings: Settings) -> None:
    """Before the run's end is stored, since the thread's next turn may then begin. It is made again when needed."""
    if state.steps and not (state.plan.delegation or state.pending or state.doubtful):
        with suppress(OSError):
            settings.home.workspace(state.workspace_id).rmdir()


def _workspace(state: TaskState, settings: Settings, db: sqlite3.Connection) -> Path:
    """A private folder is made when the first tool runs, since most tasks never need one."""
    if state.request.workspace is not None:
        return Path(state.request.workspace)
    folder = settings.home.workspace(state.workspace_id)
    folder.mkdir(parents=True, exist_ok=True)
    for task_id, files in state.files.items():
        # A marker beside the folder, out of the tools' reach. Until it exists, a file may be half-written.
        if files and not (written := folder.with_suffix(f".{task_id}")).exists():
            for file in files:
                # By way of a rename, which replaces a link that a tool has left there and does not follow it.
                (draft := written.with_suffix(f".{task_id}.draft")).write_bytes(bytes_of(db, file))
                draft.replace(folder / file.name)
            written.touch()
    return folder
