"""Undo destroys nothing: each file that it removes or overwrites is first kept in a plain folder of the home."""

import os
import shutil
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path

from tuppence.config.home import Home
from tuppence.core.durations import DAY_S
from tuppence.core.errors import Conflict
from tuppence.files.entries import open_folder, split
from tuppence.files.history import FileChange

KEPT_S = 14 * DAY_S


def kept_folder(home: Home, task_id: str) -> Path:
    """It has a folder for each undo and each roll-back of the task."""
    return home.changes / "kept" / task_id


def kept_folders(home: Home) -> list[Path]:
    return [*home.changes.glob("kept/*")]


def keep(home: Home, task_id: str, changes: Sequence[FileChange]) -> str:
    """Keep the files that are now at these paths, and say where."""
    try:
        (parent := kept_folder(home, task_id)).mkdir(parents=True, exist_ok=True)
        folder = tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=parent)
        for change in changes:
            _keep(change, Path(folder, change.name))
    except OSError as error:
        cause = f"what it would overwrite cannot be kept in {parent}: {error.strerror}"
        raise Conflict(f"nothing was undone, since {cause}") from None
    return folder


def _keep(change: FileChange, target: Path) -> None:
    parent, name = split(change.path)
    target.parent.mkdir(parents=True, exist_ok=True)
    with open_folder(parent, change.root) as folder:
        try:  # Undo never writes into a file, so a second name for it is as good as a copy.
            os.link(name, target, src_dir_fd=folder, follow_symlinks=False)
        except OSError:
            source = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
            with os.fdopen(source, "rb") as file, target.open("xb") as copy:
                shutil.copyfileobj(file, copy)
