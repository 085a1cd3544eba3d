"""Puts a task's changes back. Each path changes in one step, so a repeat finishes what a crash cut short."""

import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from tuppence.core.errors import Conflict
from tuppence.files.entries import Entry, folders_above, open_folder, same, same_content, split, stamp_of
from tuppence.files.history import FileChange, unrecorded
from tuppence.files.scan import CACHES
from tuppence.files.store import Store

DRAFT = ".tuppence-undo.tmp"


@dataclass
class Plan:
    revert: list[FileChange] = field(default_factory=list)
    already: list[FileChange] = field(default_factory=list)
    """These are as they were before the task."""
    moves: dict[str, str] = field(default_factory=dict)
    """Where a file that has no copy now lies, by the path to which it goes back."""
    refusals: list[str] = field(default_factory=list)
    """Unless it is forced, each is a reason to change nothing."""
    left: list[str] = field(default_factory=list)
    """What stays as it is, and why."""
    overwritten: list[FileChange] = field(default_factory=list)
    """Those of `revert` where a file's present content goes, but for a secret that the task surely wrote."""


def plan_undo(
    changes: Sequence[FileChange], now: Mapping[str, Entry | None], store: Store, force: bool
) -> Plan:
    """`now` has the changed paths, and the folders above them."""
    plan, lost, doubtful = Plan(), list[str](), list[FileChange]()
    for change in changes:
        if same(now[change.path], change.old):
            plan.already.append(change)
        elif "cache" in change.kinds:
            (plan.revert if same(now[change.path], change.new) else plan.already).append(change)
        elif change.is_opaque:
            (plan.left if change.new else lost).append(unrecorded(change))
        elif change.doubt and not force:
            doubtful.append(change)
        else:
            plan.revert.append(change)
            if why := _conflict(change, now[change.path]):
                plan.refusals.append(f"{change.label} {why}")

    going = [now[change.path] for change in plan.revert]
    contents = {each for entry in going if entry and entry.size for each in (entry.digest, entry.stamp)} - {
        ""
    }
    spared = list[str]()
    for change in doubtful:
        # Half of a move must not be undone without the other.
        is_needed = (old := change.old) and (not store.has_copy(old) or contents & {old.digest, old.stamp})
        (lost if is_needed else spared).append(
            f"{change.label} may be someone else's work, so only a forced undo reverts it: {change.doubt}"
        )

    chosen = {change.path: change for change in plan.revert}
    movable = {
        entry.stamp: path
        for path, change in chosen.items()
        if (entry := now[path]) and entry.kind == "file" and (not change.old or store.has_copy(change.old))
    }
    for change in plan.revert:
        old, current = change.old, now[change.path]
        if old and _is_blocked(change, now, chosen):
            lost.append(f"{change.label} cannot be put back, since something else is in its way")
        elif not old or store.has_copy(old) or same_content(old, current):
            continue
        elif old.stamp in movable and not (current and current.kind == "folder"):
            plan.moves[change.path] = movable.pop(old.stamp)
            continue
        else:
            lost.append(f"{change.label} cannot be put back, since there is no copy of it")
        del chosen[change.path]
    plan.revert = [*chosen.values()]
    plan.left += spared + lost
    # What the task made may be all that is left of what cannot be put back.
    if any(not change.is_opaque for change in plan.revert):
        plan.refusals += lost
    if plan.refusals:  # Whoever forces it must have been told of all that this reverts.
        plan.refusals += spared
    moved = {*plan.moves.values()}
    for change in plan.revert:
        if (current := now[change.path]) and current.kind == "file" and change.path not in moved:
            is_own_secret = current.secret and not (force or change.is_inferred)
            if not (is_own_secret or same_content(change.old, current)):
                plan.overwritten.append(change)
    return plan


def _conflict(change: FileChange, current: Entry | None) -> str | None:
    if len(change.runs) > 1:
        return "was changed by someone else while the task worked on it"
    was_begun = any(row.state == "undoing" for row in change.rows)
    is_halfway = current is None or same_content(current, change.old) or same_content(current, change.new)
    return None if same(current, change.new) or (was_begun and is_halfway) else "has been changed since"


def _is_blocked(
    change: FileChange, now: Mapping[str, Entry | None], chosen: Mapping[str, FileChange]
) -> bool:
    """By a link or a file where a folder above it was, or by a folder in its place that holds others' files."""
    for folder in folders_above(change.path, change.root):
        final = chosen[folder].old if folder in chosen else now[folder]
        if final and final.kind in ("file", "link", "git"):
            return True
    current = now[change.path]
    if not (current and change.old) or current.kind in ("file", "link", change.old.kind):
        return False
    for folder, folders, files in os.walk(change.path):
        folders[:] = [name for name in folders if name not in CACHES]
        if any(f"{folder}/{name}" not in chosen for name in (*folders, *files)):
            return True
    return current.kind != "folder"


class Undo:
    def __init__(self, plan: Plan, now: Mapping[str, Entry | None], store: Store) -> None:
        self._plan, self._now, self._store = plan, dict(now), store

    def run(self) -> None:
        changes, sources = self._plan.revert, {*self._plan.moves.values()}
        deepest_first = changes[::-1]
        for change in changes:
            if self._kind(change) == "folder":
                with self._at(change) as (folder, name):
                    _set_mode(folder, name, os.lstat(name, dir_fd=folder).st_mode & 0o7777 | 0o700)
        for change in changes:
            goes = change.old is None or change.old.kind == "folder"
            if goes and self._kind(change) in ("file", "link") and change.path not in sources:
                with self._at(change) as (folder, name):
                    os.unlink(name, dir_fd=folder)
                self._now[change.path] = None
        for change in changes:
            if change.path in self._plan.moves:
                self._move_back(change)
        for change in deepest_first:
            if self._kind(change) == "cache":
                with self._at(change) as (folder, name):
                    shutil.rmtree(name, dir_fd=folder)
            elif self._kind(change) == "folder" and not (change.old and change.old.kind == "folder"):
                self._remove_folder(change)
        for change in changes:
            if change.old:
                self._restore(change, change.old)
        for change in deepest_first:
            if change.old and change.old.kind == "folder":
                with self._at(change) as (folder, name):
                    _set_mode(folder, name, change.old.mode)

    def _kind(self, change: FileChange) -> str | None:
        return entry.kind if (entry := self._now[change.path]) else None

    @contextmanager
    def _at(self, change: FileChange) -> Iterator[tuple[int, str]]:
        """Its folder and its name there, if the file is still as the plan found it."""
        (parent, name), entry = split(change.path), self._now[change.path]
        try:
            with open_folder(parent, change.root, create=True) as folder:
                if entry and entry.kind == "file" and stamp_of(os.lstat(name, dir_fd=folder)) != entry.stamp:
                    raise Conflict(f"the undo stopped part of the way, since {change.label} has just changed")
                yield folder, name
        except OSError as error:
            raise Conflict(
                f"the undo stopped part of the way, at {change.label}: {error.strerror}; mend that and repeat it"
            ) from None

    def _move_back(self, change: FileChange) -> None:
        parent, source_name = split(source := self._plan.moves[change.path])
        with self._at(change) as (folder, name), open_folder(parent, change.root) as source_folder:
            os.replace(source_name, name, src_dir_fd=source_folder, dst_dir_fd=folder)
        self._now[change.path], self._now[source] = self._now[source], None

    def _remove_folder(self, change: FileChange) -> None:
        """It stays if it holds anything but caches."""
        with self._at(change) as (folder, name):
            with open_folder(change.path, change.root) as inside:
                if not (names := {*os.listdir(inside)}) <= {*CACHES}:  # noqa: PTH208
                    return
                for cache in names:
                    shutil.rmtree(cache, dir_fd=inside)
            os.rmdir(name, dir_fd=folder)
        self._now[change.path] = None

    def _restore(self, change: FileChange, old: Entry) -> None:
        with self._at(change) as (folder, name):
            if same_content(old, self._now[change.path]):
                if old.kind == "file":
                    _set_mode(folder, name, old.mode)
                return
            if old.kind == "folder":
                with suppress(FileExistsError):
                    os.mkdir(name, 0o700, dir_fd=folder)
            else:
                with suppress(FileNotFoundError):
                    os.unlink(DRAFT, dir_fd=folder)
                self._draft(folder, old)
                os.replace(DRAFT, name, src_dir_fd=folder, dst_dir_fd=folder)
                _drop_bytecode(change)
            if old.kind != "file":
                with suppress(PermissionError):
                    os.chown(name, old.uid, old.gid, dir_fd=folder, follow_symlinks=False)

    def _draft(self, folder: int, old: Entry) -> None:
        if old.kind == "link":
            os.symlink(old.digest, DRAFT, dir_fd=folder)
            return
        if (data := self._store.copy(old)) is None:
            raise Conflict("the undo stopped part of the way, since a copy that it needs has just expired")
        fd = os.open(DRAFT, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=folder)
        with os.fdopen(fd, "wb") as file:
            file.write(data)
            file.flush()
            with suppress(PermissionError):
                os.fchown(fd, old.uid, old.gid)
            os.fchmod(fd, old.mode)
            os.fsync(fd)


def _set_mode(folder: int, name: str, mode: int) -> None:
    try:
        fd = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
    except PermissionError:  # Only newer systems can do it this way.
        os.chmod(name, mode, dir_fd=folder, follow_symlinks=False)
        return
    try:
        if os.fstat(fd).st_mode & 0o7777 != mode:
            os.fchmod(fd, mode)
    finally:
        os.close(fd)


def _drop_bytecode(change: FileChange) -> None:
    """Python would go on running the undone code, if that had the same size and was written in the same second."""
    if (path := Path(change.path)).suffix == ".py":
        with suppress(OSError), open_folder(str(path.with_name("__pycache__")), change.root) as cache:
            for name in os.listdir(cache):  # noqa: PTH208
                if name.startswith(f"{path.stem}.") and name.endswith(".pyc"):
                    os.unlink(name, dir_fd=cache)
