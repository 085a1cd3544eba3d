"""`tuppence files`, `diff`, `download` and `undo`. All but the last work without the service."""

import os
import shutil
import sys
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, BinaryIO

import typer

from tuppence.cli.connection import reach
from tuppence.cli.options import AsJson, Config, TaskId
from tuppence.cli.output import put, put_json, put_table, say
from tuppence.config.home import Home
from tuppence.core.errors import Conflict, InvalidRequest, NotFound
from tuppence.core.paths import typed_path
from tuppence.files import descriptions
from tuppence.files.entries import open_folder, split
from tuppence.store.database import open_for_reading

if TYPE_CHECKING:
    from tuppence.files.task_files import TaskFiles


def files(task_id: TaskId, as_json: AsJson = False, config: Config = None) -> None:
    """List the files that a task made, changed or deleted."""
    listing = files_of(task_id).listing(task_id)
    if as_json:
        put_json(listing)
        return
    put_table(map(descriptions.row, listing.files))
    if lines := descriptions.footnotes(listing) or ["It changed no files."] * (not listing.files):
        say("\n".join(lines))


def diff(task_id: TaskId, as_json: AsJson = False, config: Config = None) -> None:
    """Show a task's changes to files as a unified diff."""
    text = files_of(task_id).diff()
    if as_json:
        put_json({"task_id": task_id, "diff": text.decode(errors="replace")})
    elif sys.stdout.isatty():
        put(text.decode(errors="replace").removesuffix("\n"))
    else:
        sys.stdout.buffer.write(text)


def download(
    task_id: TaskId,
    paths: Annotated[
        list[str] | None, typer.Argument(metavar="[PATH]...", help="As `files` lists them. Without any, all.")
    ] = None,
    to: Annotated[Path, typer.Option(metavar="DIR", help="Where to save them, or - for stdout.")] = Path(),
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that are there.")] = False,
    config: Config = None,
) -> None:
    """Save a task's files, as it left them."""
    source = files_of(task_id)
    names = [path.removeprefix("./") for path in paths or ()] or source.names()
    if not names:
        raise NotFound(f"task {task_id} left no files")
    if str(to) == "-":
        if len(names) > 1:
            raise InvalidRequest(f"--to - takes one file; name it, from `tuppence files {task_id}`")
        with source.open(names[0])[0] as file:
            if sys.stdout.isatty():
                put(file.read().decode(errors="replace"))
            else:
                shutil.copyfileobj(file, sys.stdout.buffer)
        return
    folder = typed_path(to).resolve()
    for name in names:  # So that a refusal saves none.
        with source.open(name)[0] as file:
            if not force and os.path.lexists(folder / name) and not _is_saved(file, folder / name):
                raise Conflict(
                    f"{folder / name} exists and differs; name another folder with --to, or add --force"
                )
    for name in names:
        with source.open(name)[0] as file:
            if not _is_saved(file, folder / name):
                _save(file, folder, name)
        put(descriptions.shown(str(to / name)))


def undo(
    task_id: TaskId,
    force: Annotated[
        bool, typer.Option("--force", help="Overwrite later changes, and revert those that are in doubt.")
    ] = False,
    as_json: AsJson = False,
    config: Config = None,
) -> None:
    """Revert a task's changes to files. It exits 1 if any is left."""
    files_of(task_id)  # A wrong id is refused before the service is started.
    outcome = reach().undo(task_id, force=force)
    if as_json:
        put_json(outcome)
    else:
        put_table([descriptions.shown(path)] for path in outcome.reverted)
        say("\n".join(descriptions.undone(outcome)))
    raise typer.Exit(0 if outcome.complete else 1)


def files_of(task_id: str) -> "TaskFiles":
    from tuppence.files.task_files import TaskFiles

    home = Home.default()
    with closing(open_for_reading(home.database)) as db:
        return TaskFiles.of(db, home, task_id)


def _is_saved(file: BinaryIO, path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as saved:
        while (is_same := (piece := file.read(1 << 20)) == saved.read(1 << 20)) and piece:
            pass
    file.seek(0)
    return is_same


def _save(file: BinaryIO, folder: Path, name: str) -> None:
    """Through no link, since the folder may be the workspace, where a task can have left one."""
    parent, base = split(str(folder / name))
    flags = os.O_WRONLY | os.O_CREAT | os.O_TRUNC | os.O_NOFOLLOW | os.O_NONBLOCK
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with (
            open_folder(parent, str(folder), create=True) as fd,
            os.fdopen(os.open(base, flags, 0o666, dir_fd=fd), "wb") as saved,
        ):
            shutil.copyfileobj(file, saved)
    except OSError as error:
        raise InvalidRequest(f"cannot write {folder / name}: {error.strerror}") from None
