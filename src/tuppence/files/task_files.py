"""One task's changes, with those of its subagents: listed, opened, compared and undone. All of it blocks."""

import io
import json
import os
import sqlite3
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from tuppence.config.home import Home
from tuppence.core.errors import Conflict, NotFound
from tuppence.core.text import shorten, well_formed
from tuppence.core.views import UNFINISHED
from tuppence.files.calls import UNNAMED, open_calls, with_death
from tuppence.files.diff import unified_diff
from tuppence.files.entries import folders_above, open_folder, same_content, split, stamp_of
from tuppence.files.history import FileChange, fold, renames, unrecorded
from tuppence.files.kept import keep
from tuppence.files.recorder import MAX_FILE_BYTES, Recorder
from tuppence.files.store import Store, database_of, open_store
from tuppence.files.undo import Plan, Undo, plan_undo
from tuppence.files.views import ChangedFile, Files, Undone
from tuppence.store.named_values import recall
from tuppence.store.reader import WITH_FAMILY, task_row
from tuppence.tools.base import ToolContext
from tuppence.tools.builtin.walk import Walk
from tuppence.tools.builtin.workspace import Workspace

MAX_LISTED = 5000
MAX_NOTES = 10
NOT_RECORDED = "Not all of its changes to files could be recorded"
"""Begins a notice, which the journal keeps when the store itself cannot be written."""


@dataclass(frozen=True)
class TaskFiles:
    home: Home
    task_ids: Sequence[str]
    """The task, and then its subagents."""
    gaps: Sequence[str]
    """What the journal says is unrecorded."""
    secrets: Collection[str] = ()

    @classmethod
    def of(
        cls, db: sqlite3.Connection, home: Home, task_id: str, secrets: Collection[str] = ()
    ) -> "TaskFiles":
        task = task_row(db, task_id)
        query = f"{WITH_FAMILY} SELECT id, notices FROM family JOIN tasks USING (id) ORDER BY number"
        family = db.execute(query, (task_id,)).fetchall()
        notices = (notice for _, notices in family for notice in json.loads(notices))
        gaps = [notice.removesuffix(".") for notice in notices if notice.startswith(NOT_RECORDED)]
        if task["pruned"]:
            gaps = ["the record of its changes was removed with its transcript"]
        elif task["number"] <= int(recall(db, "last_task_without_files") or 0):
            gaps.append("it began before changes to files were recorded")
        return cls(home, [] if task["pruned"] else [row[0] for row in family], gaps, secrets)

    def close_dead_calls(self) -> None:
        """Record what was changed by calls that a crash cut short."""
        if database_of(self.home).exists():
            with self._store():
                pass

    def listing(self, task_id: str) -> Files:
        if not database_of(self.home).exists():
            return Files(task_id=task_id, files=[], complete=not self.gaps, notes=[*self.gaps])
        try:
            with self._store() as store:
                changes = self._changes(store)
                notes = [*self.gaps, *_notes(changes, store)]
        except Conflict as error:  # A task's answer is shown with its files, and must not depend on them.
            changes, notes = [], [str(error)]
        files = _views(_shown(changes))
        return Files(
            task_id=task_id,
            files=files[:MAX_LISTED],
            more=len(files[MAX_LISTED:]),
            protected=_protected(changes),
            complete=not notes,
            notes=_few(notes),
        )

    def names(self) -> list[str]:
        """Of all the files that can be opened."""
        with self._store() as store:
            return [c.name for c in _shown(self._changes(store)) if c.new and c.new.kind == "file"]

    def diff(self) -> bytes:
        with self._store() as store:
            changes = self._changes(store)
            notes = _few([*self.gaps, *_notes(changes, store)])
            return unified_diff(_shown(changes), store.copy, notes)

    def open(self, name: str) -> tuple[BinaryIO, int]:
        """A file as the task left it, and its size. The name is only looked up, and is never used as a path."""
        with self._store() as store:
            rows = store.changes(self.task_ids, name.rpartition("\ufffd")[2])
            named = (change for change in fold(rows) if name in (change.name, well_formed(change.name)))
            change = next(iter(_shown([*named])), None)
            if change is None or change.new is None:
                raise NotFound(f"the task left no file {shorten(name, 200)!r}")
            if change.new.kind != "file":
                raise NotFound(f"{change.label} is a {change.new.kind}, not a file")
            if (data := store.copy(change.new)) is not None:
                return io.BytesIO(data), len(data)
        parent, base = split(change.path)
        with suppress(OSError), open_folder(parent, change.root) as folder:
            file = os.fdopen(os.open(base, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder), "rb")
            if stamp_of(os.fstat(file.fileno())) == change.new.stamp:
                return file, change.new.size
            file.close()
        raise Conflict(f"there is no copy of {change.label}, and it has been changed since the task left it")

    def undo(self, task_id: str, force: bool) -> Undone:
        with self._planned(force) as (plan, undo, store):
            if plan.refusals and not force:
                raise Conflict(f"nothing was undone: {'; '.join(_few(plan.refusals))}. Force it to go ahead")
            kept_in = self._revert(plan, undo, store)
            store.set_state(_numbers([*plan.revert, *plan.already]), "undone")
        names = [well_formed(change.name) for change in _shown(plan.revert)]
        notes = [*self.gaps, *plan.left]
        return Undone(
            task_id=task_id,
            reverted=names[:MAX_LISTED],
            more=len(names[MAX_LISTED:]),
            protected=_protected(plan.revert),
            kept_in=kept_in,
            complete=not notes,
            notes=_few(notes),
        )

    def roll_back(self) -> str | None:
        """Undo all of it and strike it from the record, or else change nothing and say why."""
        with self._planned(force=False, leaves_output=True) as (plan, undo, store):
            if reasons := [*dict.fromkeys([*self.gaps, *plan.refusals, *plan.left])]:
                return "; ".join(_few(reasons))
            self._revert(plan, undo, store)
            stay = {c.path for c in self._changes(store)} - {c.path for c in (*plan.revert, *plan.already)}
            rows = store.changes(self.task_ids)
            store.set_state((row.number for row in rows if row.path not in stay), None)
        return None

    def _revert(self, plan: Plan, undo: Undo, store: Store) -> str | None:
        kept_in = keep(self.home, self.task_ids[0], plan.overwritten) if plan.overwritten else None
        store.set_state(_numbers(plan.revert), "undoing")
        undo.run()
        return kept_in

    @contextmanager
    def _store(self) -> Iterator[Store]:
        with open_store(self.home) as store:
            own = (with_death(store, call) for call in open_calls(store) if call.task_id in self.task_ids)
            for root in {call.root for call in own if call.died_at is not None}:
                with store.locked(root):
                    Recorder(store, root, self.secrets).close_dead_calls()
            yield store

    def _changes(self, store: Store) -> list[FileChange]:
        return fold(store.changes(self.task_ids))

    @contextmanager
    def _planned(self, force: bool, leaves_output: bool = False) -> Iterator[tuple[Plan, Undo, Store]]:
        with self._store() as store:
            if not (roots := {change.root for change in self._changes(store) if not change.is_undone}):
                yield Plan(), Undo(Plan(), {}, store), store
                return
            root = self._workspace(roots)
            with store.locked(root):
                changes = [change for change in self._changes(store) if not change.is_undone]
                paths, recorder = [change.path for change in changes], Recorder(store, root, self.secrets)
                recorder.look(paths, deep=False)
                steps = {step for path in paths for step in (*folders_above(path, root), path)}
                now = {path: store.entry(path) for path in steps}
                if root in now:
                    now[root] = changes[0].new
                if leaves_output:
                    changes = _without_output(changes, root)
                plan = plan_undo(changes, now, store, force)
                try:
                    yield plan, Undo(plan, now, store), store
                finally:  # Or another task's command that is running would be taken to have done this.
                    recorder.look([change.path for change in plan.revert], deep=False, by_nobody=True)

    def _workspace(self, roots: set[str]) -> str:
        root = Path(min(roots))
        if root.parent == self.home.workspace("-").parent.resolve():
            root.mkdir(parents=True, exist_ok=True)  # A private folder is removed when it is empty.
        if len(roots) > 1 or os.path.realpath(root) != str(root) or not root.is_dir():
            raise Conflict(f"nothing was undone: the workspace {root} has been moved or removed")
        return str(root)


def require_at_rest(db: sqlite3.Connection, task_id: str) -> None:
    """Neither it, nor a subagent of it, nor a task whose subagent it is, may still go on by itself."""
    top = task_row(db, task_id)
    while top["parent_id"]:
        top = task_row(db, top["parent_id"])
    query = f"{WITH_FAMILY} SELECT id, status FROM family JOIN tasks USING (id) ORDER BY number"
    for each, status in db.execute(query, (top["id"],)).fetchall():
        if status in UNFINISHED:
            raise Conflict(f"task {each} is {status}; wait for it to end, or cancel it, before you undo")


def _without_output(changes: Sequence[FileChange], root: str) -> list[FileChange]:
    """What a slow build or test run left, where git ignores it, neither hinders a roll-back nor is touched by it."""
    walk = Walk(Workspace(ToolContext("", "", Path(root))), MAX_FILE_BYTES)
    return [
        change
        for change in changes
        if not (change.doubt == UNNAMED and walk.ignores(Path(change.path), "folder" in change.kinds))
    ]


def _shown(changes: Sequence[FileChange]) -> list[FileChange]:
    """A folder is shown only where nothing in it is."""
    plain = [change for change in changes if not change.is_opaque]
    parents = {split(change.path)[0] for change in changes}
    return [c for c in plain if not (c.is_secret or (c.kinds == {"folder"} and c.path in parents))]


def _protected(changes: Sequence[FileChange]) -> int:
    return sum(change.is_secret and not change.kinds <= {"folder", "cache"} for change in changes)


def _views(changes: Sequence[FileChange]) -> list[ChangedFile]:
    sources = renames(changes)
    moved = {source.path for source in sources.values()}
    views = []
    for change in changes:
        old, new, source = change.old, change.new, sources.get(change.path)
        if change.path not in moved and (entry := new or old):
            fields = {
                "path": well_formed(change.name),
                "change": "renamed"
                if source
                else "changed"
                if old and new
                else "created"
                if new
                else "deleted",
                "type": entry.kind,
                "size": new.size if new and new.kind == "file" else None,
                "renamed_from": source and well_formed(source.name),
                "inferred": change.is_inferred,
                "doubt": change.doubt,
                "undone": change.is_undone,
            }
            views.append(ChangedFile.model_validate(fields))
    return views


def _notes(changes: Sequence[FileChange], store: Store) -> Iterator[str]:
    if any(row.state == "undoing" for change in changes for row in change.rows):
        yield "an undo was begun and has not ended; repeat it to finish it"
    stamps = {change.new.stamp for change in changes if change.new}
    for change in changes:
        old = change.old
        if change.is_undone or "cache" in change.kinds:
            continue
        if change.is_opaque:
            yield unrecorded(change)
        elif change.doubt:
            yield f"{change.label} may be someone else's work: {change.doubt}"
        elif len(change.runs) > 1:
            yield f"{change.label} was also changed by someone else while the task worked on it"
        elif old and not (store.has_copy(old) or old.stamp in stamps or same_content(old, change.new)):
            yield f"{change.label} cannot be put back, since there is no copy of it"


def _numbers(changes: Sequence[FileChange]) -> list[int]:
    return [row.number for change in changes for row in change.rows]


def _few(notes: Sequence[str]) -> list[str]:
    more = len(notes) - MAX_NOTES
    return [*notes[:MAX_NOTES], *([f"and {more:,} more"] if more > 0 else [])]
