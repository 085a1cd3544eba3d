"""Keeping the store of changes small, and backing it up."""

import json
import os
import shutil
import sqlite3
import time
from collections.abc import Collection
from contextlib import closing, suppress
from pathlib import Path

from tuppence.config.home import Home
from tuppence.core.durations import DAY_S
from tuppence.files.calls import open_calls, with_death
from tuppence.files.entries import folders_above, is_within
from tuppence.files.kept import KEPT_S, kept_folders
from tuppence.files.recorder import USE_NOTED_S, Recorder
from tuppence.files.store import MAX_STORE_BYTES, SCHEMA, Store, bounds, connect, open_store
from tuppence.store.database import open_for_reading

IDLE_S = 3 * DAY_S
"""A workspace that is unused for so long is forgotten. Its next command copies it afresh."""

_OF_CHANGES = " UNION ".join(
    f"SELECT json_extract({side}, '$[2]') FROM main.changes WHERE keeps_copies AND {side} IS NOT NULL"
    for side in ("old", "new")
)
_AMONG = "IN (SELECT value FROM json_each(?))"


def tidy(home: Home, secrets: Collection[str]) -> None:
    """Drop what retention has pruned, idle workspaces, and the copies that nothing needs."""
    with open_store(home) as store:
        db, now = store.db, time.time()
        db.execute("PRAGMA secure_delete = ON")
        for root in {call.root for call in open_calls(store) if with_death(store, call).died_at}:
            with store.locked(root), suppress(OSError):
                Recorder(store, root, secrets).close_dead_calls()
        for pulse in store.folder.glob("*.call"):  # Of calls that ended before they were open.
            with suppress(FileNotFoundError):
                if pulse.stat().st_mtime < now - IDLE_S:
                    pulse.unlink()

        recorded = [task_id for (task_id,) in db.execute("SELECT DISTINCT task_id FROM changes")]
        kept = {folder.name: folder for folder in kept_folders(home)}
        with closing(open_for_reading(home.database)) as ledger:
            query = f"SELECT json_group_array(id) FROM tasks WHERE pruned AND id {_AMONG}"
            pruned = ledger.execute(query, (json.dumps([*recorded, *kept]),)).fetchone()[0]
        expired = {name for name, folder in kept.items() if folder.stat().st_mtime < now - KEPT_S}
        for task_id in expired | kept.keys() & json.loads(pruned):
            shutil.rmtree(kept[task_id], ignore_errors=True)
        emptied = {
            root for (root,) in db.execute(f"SELECT root FROM changes WHERE task_id {_AMONG}", (pruned,))
        }
        is_full = store.size > MAX_STORE_BYTES / 2
        idle_before = now - (2 * USE_NOTED_S if is_full else IDLE_S)
        for root, used_at in db.execute("SELECT root, used_at FROM workspaces").fetchall():
            if used_at < idle_before or root in emptied or not Path(os.fsdecode(root)).exists():
                _forget(store, os.fsdecode(root), now)
        db.execute(f"DELETE FROM changes WHERE task_id {_AMONG}", (pruned,))
        _drop_unused_copies(db)
        if store.size > MAX_STORE_BYTES / 2:
            db.execute(
                "UPDATE changes SET keeps_copies = 0 WHERE number IN (SELECT number FROM changes WHERE keeps_copies"
                " ORDER BY number LIMIT (SELECT (count(*) + 3) / 4 FROM changes WHERE keeps_copies))"
            )
            _drop_unused_copies(db)
        db.executescript("PRAGMA incremental_vacuum; PRAGMA wal_checkpoint(TRUNCATE)")


def copy_changes(home: Home, target: Path) -> None:
    """For a backup: the changes and their copies, without the copies of files that no task changed."""
    with closing(connect(target)) as copy:
        copy.executescript(SCHEMA)
    with open_store(home) as store:
        db = store.db
        db.execute("ATTACH ? AS copy", (str(target),))
        db.executescript(
            "BEGIN; INSERT INTO copy.changes SELECT * FROM main.changes;"
            f" INSERT INTO copy.copies SELECT * FROM main.copies WHERE digest IN ({_OF_CHANGES}); COMMIT"
        )


def _forget(store: Store, root: str, now: float) -> None:
    """Not while a call relies on what is known of it, or a workspace within it or around it may be about to."""
    db, around = store.db, [os.fsencode(folder) for folder in ("/", *folders_above(root, "/"))]
    query = "SELECT 1 FROM workspaces WHERE used_at > ? AND root != ? AND"
    query += f" (root > ? AND root < ? OR root IN ({', '.join('?' * len(around))}))"
    with store.locked(root), store.transaction():
        in_use = db.execute(
            query, (now - 2 * USE_NOTED_S, os.fsencode(root), *bounds(root), *around)
        ).fetchone()
        if not in_use and not any(
            is_within(c.root, root) or is_within(root, c.root) for c in open_calls(store)
        ):
            db.execute("DELETE FROM known WHERE path > ? AND path < ?", bounds(root))
            db.execute("DELETE FROM workspaces WHERE root = ?", (os.fsencode(root),))


def _drop_unused_copies(db: sqlite3.Connection) -> None:
    needed = f"{_OF_CHANGES} UNION SELECT digest FROM known WHERE digest IS NOT NULL"
    db.execute(
        "DELETE FROM copies WHERE rowid IN"
        f" (SELECT rowid FROM copies WHERE digest IN (SELECT digest FROM copies EXCEPT SELECT * FROM ({needed})))"
    )
