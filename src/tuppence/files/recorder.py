"""Looks at a workspace before and after a call, copies what is new, and records who changed what.

A difference from the last look belongs to a call that was open meanwhile, and otherwise to no task.
"""

import hashlib
import os
import stat
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from typing import NamedTuple

from tuppence.core.text import MIN_SECRET_CHARS
from tuppence.files.calls import OpenCall, add_call, open_calls, owners, remove_call, with_death
from tuppence.files.entries import OPAQUE, Entry, folders_above, is_within, relative, same, split, stamp_of
from tuppence.files.scan import Found, Scan, TooManyFiles, identities, identity
from tuppence.files.store import MAX_STORE_BYTES, Attribution, Store
from tuppence.tools.builtin.guarded_files import HEAD_BYTES, holds_a_secret, is_named_a_secret

MAX_FILE_BYTES = 25_000_000
MAX_LOOK_BYTES = 250_000_000
"""The most that one look copies, smallest files first."""
COMMIT_BYTES = 4_000_000
COMMIT_PATHS = 2000
USE_NOTED_S = 3600
_TICK_NS, _COARSE_TICK_NS = 20_000_000, 2_000_000_000


class _Seen(NamedTuple):
    path: str
    signature: str = ""
    entry: Entry | None = None
    data: bytes | None = None


class Recorder:
    """For one workspace, whose lock the caller holds."""

    def __init__(self, store: Store, root: str, secrets: Collection[str]) -> None:
        self._store, self._root = store, root
        self._secrets = [os.fsencode(secret) for secret in secrets if len(secret) >= MIN_SECRET_CHARS]

    def begin(self, call: OpenCall, keeps_secret: bool) -> None:
        """`keeps_secret` is for a call that has leave to change a secret, which could not otherwise be undone."""
        self.close_dead_calls()
        has_files = self.look(call.reach, call.protected, keeps_secret=keeps_secret)
        # The copies reach the disk before the call can change what they are copies of.
        with self._store.transaction(durable=has_files):
            add_call(self._store, replace(call, began_at=time.time()))

    def end(self, call: OpenCall) -> None:
        self.look(call.reach, call.protected)
        with self._store.transaction():
            remove_call(self._store, call)

    def close_dead_calls(self) -> None:
        for call in self._open_calls():
            if call.died_at is not None and call.root == self._root:
                try:
                    self.end(call)
                except TooManyFiles:
                    self.abandon(call)

    def abandon(self, call: OpenCall) -> None:
        """Record that what the call did is unknown."""
        with self._store.transaction():
            self._store.add_change(
                call.task_id, self._root, self._root, None, Entry("unwatched"), Attribution()
            )
            remove_call(self._store, call)

    def look(
        self,
        paths: Sequence[str],
        protected: Sequence[str] = (),
        *,
        deep: bool = True,
        keeps_secret: bool = False,
        by_nobody: bool = False,
    ) -> bool:
        """Bring what is known of these paths up to date. False if there is nothing at any of them."""
        self._note_use()
        store, root = self._store, self._root
        named = {step for path in paths for step in (*folders_above(path, root), path)} - {root}
        known = store.signatures(named, paths if deep else ())
        for path in known.keys() & {*paths} if deep else ():
            if (entry := store.entry(path)) and (keeps_secret or not entry.digest):
                known[path] = ""  # It is read again, since it may get a copy this time.
        scan = Scan(root, protected, known)
        if not (found := scan.differences(paths, deep)):
            return bool(known)
        calls, now = [] if by_nobody else self._open_calls(), time.time()

        @cache
        def is_opaque(folder: str) -> bool:
            return scan.kind_of(folder) in OPAQUE or bool((old := store.entry(folder)) and old.kind in OPAQUE)

        # Before any is stored, since that changes what `is_opaque` finds.
        covering = {path: [call for call in calls if call.covers(path, is_opaque)] for path in found}
        for batch in self._read(found, covering, keeps_secret):
            with store.transaction():
                for path, signature, new, data in batch:
                    if new and data:
                        store.add_copy(new.digest, data)
                    if covering[path] and _is_a_change(old := store.entry(path), new):
                        changed_at = partial(_changed_at, path, old, new)
                        for call, how in owners(covering[path], path, old, new, changed_at, now):
                            store.add_change(call.task_id, call.root, path, old, new, how)
                    store.set_entry(path, signature, new)
        return True

    def _open_calls(self) -> list[OpenCall]:
        root, calls = self._root, open_calls(self._store)
        near = (call for call in calls if is_within(call.root, root) or is_within(root, call.root))
        return [with_death(self._store, call) for call in near]

    def _note_use(self) -> None:
        """So that tidying leaves alone what is known of this workspace."""
        db, root, now = self._store.db, os.fsencode(self._root), time.time()
        query = "SELECT 1 FROM workspaces WHERE root = ? AND used_at > ?"
        if db.execute(query, (root, now - USE_NOTED_S)).fetchone() is None:
            with self._store.transaction():
                db.execute("INSERT OR REPLACE INTO workspaces VALUES (?, ?)", (root, now))

    def _read(
        self, found: dict[str, Found | None], covering: dict[str, list[OpenCall]], keeps_secret: bool
    ) -> Iterator[list[_Seen]]:
        room = min(MAX_LOOK_BYTES, MAX_STORE_BYTES - self._store.size)
        hidden, linked = self._store.secret_digests(), self._named_secrets(found)
        batch: list[_Seen] = []
        size = 0
        for path in sorted(found, key=lambda path: (each.info.st_size if (each := found[path]) else 0, path)):
            if (each := found[path]) is None:
                batch.append(_Seen(path))
            elif each.kind != "file":
                is_secret = each.kind == "link" and is_named_a_secret(relative(path, self._root))
                batch.append(_Seen(path, each.signature, _entry(each)._replace(secret=is_secret)))
            elif read := self._file(path, each, min(MAX_FILE_BYTES, room)):
                signature, entry, data = read
                if identity(each.info) in linked:
                    entry = entry._replace(secret=True)
                elif entry.digest in hidden and not entry.secret:
                    # A secret stays one when a call moves or copies it. An example that it was copied from is none.
                    old = self._store.entry(path)
                    is_copy = old.secret if old and old.digest == entry.digest else bool(covering[path])
                    entry = entry._replace(secret=is_copy)
                data = None if entry.secret and not keeps_secret else data
                batch.append(_Seen(path, signature, entry, data))
                room, size = room - len(data or b""), size + len(data or b"")
            if size >= COMMIT_BYTES or len(batch) >= COMMIT_PATHS:
                yield batch
                batch, size = [], 0
        yield batch

    def _named_secrets(self, found: Collection[str]) -> set[tuple[int, int]]:
        """The files that a secret's name leads to, which a link of either kind gives another name."""
        paths = {*found, *self._store.secret_paths(self._root)}
        return identities(path for path in paths if is_named_a_secret(relative(path, self._root)))

    def _file(self, path: str, found: Found, max_bytes: int) -> tuple[str, Entry, bytes | None] | None:
        """Its signature, entry and bytes. None if it was replaced since the scan: the next look will find it."""
        name, info, data, head = relative(path, self._root), found.info, None, b""
        # A further write within the same tick of the clock would leave the signature as it is.
        tick_ns = _TICK_NS if info.st_ctime_ns % 10**9 else _COARSE_TICK_NS
        signature = found.signature if time.time_ns() - info.st_ctime_ns > tick_ns else ""
        try:
            with os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
                if identity(os.fstat(file.fileno())) != identity(info):
                    return None
                head = file.read(info.st_size if info.st_size <= max_bytes else HEAD_BYTES)
                data = head if info.st_size <= max_bytes else None
        except FileNotFoundError:
            return None
        except OSError:
            pass  # It is known by its stamp, and has no copy.
        entry = _entry(found)._replace(
            digest="" if data is None else hashlib.sha256(data).hexdigest(),
            size=info.st_size if data is None else len(data),
            stamp=stamp_of(info),
            secret=is_named_a_secret(name)
            or holds_a_secret(name, head)
            or any(secret in head for secret in self._secrets),
        )
        return signature, entry, data


def _entry(found: Found) -> Entry:
    info = found.info
    mode = stat.S_IMODE(info.st_mode) if found.kind in ("file", "folder") else 0
    return Entry(found.kind, mode, found.digest, uid=info.st_uid, gid=info.st_gid)


def _is_a_change(old: Entry | None, new: Entry | None) -> bool:
    kinds = (old and old.kind, new and new.kind)
    return not same(old, new) and "skipped" not in kinds and not (old and "cache" in kinds)


def _changed_at(path: str, old: Entry | None, new: Entry | None) -> float:
    """At the latest. A removal marks the nearest folder that is left."""
    if new and new.kind == "folder" and old is None:
        with suppress(OSError), os.scandir(path) as entries:  # It is no younger than what it holds.
            return min([os.lstat(path).st_ctime, *(e.stat(follow_symlinks=False).st_ctime for e in entries)])
    while True:
        with suppress(OSError):
            return os.lstat(path).st_ctime
        path = split(path)[0]
