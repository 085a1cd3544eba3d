"""The database of changes and of copies of files.

It is apart from the ledger's, so that copying a repository never delays a hold, and any process may write to it.
"""

import fcntl
import json
import os
import sqlite3
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

from tuppence.config.home import Home
from tuppence.core.errors import Conflict
from tuppence.files.entries import Entry, is_within, prefix

BUSY_TIMEOUT_S = 60
MAX_STORE_BYTES = 4_000_000_000
"""At this size no more copies are made. Tidying drops the oldest to keep it at half of this."""
_LOCKS = 256

SCHEMA = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
BEGIN;
CREATE TABLE copies (digest TEXT NOT NULL UNIQUE, data BLOB NOT NULL);

-- How each path was when it was last looked at. Within the reach of an open call, no row means no file.
CREATE TABLE known (
    path BLOB PRIMARY KEY, signature TEXT NOT NULL, entry TEXT NOT NULL, digest TEXT, secret INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX known_secrets ON known (digest) WHERE secret;
CREATE TABLE workspaces (root BLOB PRIMARY KEY, used_at REAL NOT NULL) WITHOUT ROWID;

-- Tool calls that have begun, and whose changes have not all been recorded.
CREATE TABLE calls (id TEXT PRIMARY KEY, call TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE changes (
    number INTEGER PRIMARY KEY AUTOINCREMENT,
    task_id TEXT NOT NULL,
    root BLOB NOT NULL,
    path BLOB NOT NULL,
    old TEXT,
    new TEXT,
    inferred INTEGER NOT NULL,
    doubt TEXT,
    state TEXT NOT NULL DEFAULT 'made' CHECK (state IN ('made', 'undoing', 'undone')),
    keeps_copies INTEGER NOT NULL DEFAULT 1
);
CREATE INDEX changes_by_task ON changes (task_id);
PRAGMA user_version = 1;
COMMIT;
"""

State: TypeAlias = Literal["made", "undoing", "undone"]


class Attribution(NamedTuple):
    """How sure it is that a change is a task's."""

    inferred: bool = False
    """Only its time ties it to the task's call."""
    doubt: str | None = None


class Row(NamedTuple):
    """One change to one path."""

    number: int
    root: str
    path: str
    old: Entry | None
    new: Entry | None
    attribution: Attribution
    state: State


class Store:
    def __init__(self, folder: Path, db: sqlite3.Connection) -> None:
        self.folder = folder
        self.db = db

    @contextmanager
    def transaction(self, *, durable: bool = False) -> Iterator[None]:
        """Any commit outlasts `kill -9`. A durable one outlasts a power cut too."""
        self.db.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
        self.db.execute("BEGIN IMMEDIATE")
        with self.db:
            yield

    @contextmanager
    def locked(self, root: str) -> Iterator[None]:
        """One scan or undo at a time in a workspace. It is not held while a tool runs."""
        with _locked(self.folder / "locks" / str(zlib.crc32(os.fsencode(root)) % _LOCKS)):
            yield

    @property
    def size(self) -> int:
        query = "SELECT (page_count - freelist_count) * page_size"
        query += " FROM pragma_page_count, pragma_freelist_count, pragma_page_size"
        return int(self.db.execute(query).fetchone()[0])

    def signatures(self, paths: Iterable[str], below: Iterable[str]) -> dict[str, str]:
        query = "SELECT path, signature FROM known WHERE"
        rows = [row for path in paths for row in self.db.execute(f"{query} path = ?", (os.fsencode(path),))]
        for folder in below:
            rows += self.db.execute(f"{query} path > ? AND path < ?", bounds(folder))
        return {os.fsdecode(path): signature for path, signature in rows}

    def entry(self, path: str) -> Entry | None:
        row = self.db.execute("SELECT entry FROM known WHERE path = ?", (os.fsencode(path),)).fetchone()
        return _entry(row and row[0])

    def secret_digests(self) -> set[str]:
        return {digest for (digest,) in self.db.execute("SELECT digest FROM known WHERE secret") if digest}

    def secret_paths(self, root: str) -> list[str]:
        rows = self.db.execute("SELECT path FROM known INDEXED BY known_secrets WHERE secret")
        return [path for (each,) in rows if is_within(path := os.fsdecode(each), root)]

    def set_entry(self, path: str, signature: str, entry: Entry | None) -> None:
        if entry is None:
            self.db.execute("DELETE FROM known WHERE path = ?", (os.fsencode(path),))
            return
        digest = entry.digest if entry.kind == "file" and entry.size else None
        values = (os.fsencode(path), signature, _text(entry), digest, entry.secret)
        self.db.execute("INSERT OR REPLACE INTO known VALUES (?, ?, ?, ?, ?)", values)

    def add_copy(self, digest: str, data: bytes) -> None:
        self.db.execute("INSERT OR IGNORE INTO copies VALUES (?, ?)", (digest, data))

    def has_copy(self, entry: Entry) -> bool:
        query = "SELECT 1 FROM copies WHERE digest = ?"
        return not entry.size or self.db.execute(query, (entry.digest,)).fetchone() is not None

    def copy(self, entry: Entry) -> bytes | None:
        row = self.db.execute("SELECT data FROM copies WHERE digest = ?", (entry.digest,)).fetchone()
        return row[0] if row else None if entry.size else b""

    def add_change(
        self, task_id: str, root: str, path: str, old: Entry | None, new: Entry | None, how: Attribution
    ) -> None:
        self.db.execute(
            "INSERT INTO changes (task_id, root, path, old, new, inferred, doubt) VALUES (?, ?, ?, ?, ?, ?, ?)",
            (task_id, os.fsencode(root), os.fsencode(path), _text(old), _text(new), *how),
        )

    def changes(self, task_ids: Sequence[str], path_end: str = "") -> list[Row]:
        rows = self.db.execute(
            "SELECT number, root, path, old, new, state, inferred, doubt FROM changes"
            " WHERE task_id IN (SELECT value FROM json_each(?))"
            " AND (length(?2) = 0 OR substr(path, -length(?2)) = ?2) ORDER BY number",
            (json.dumps(task_ids), os.fsencode(path_end)),
        )
        return [
            Row(
                number,
                os.fsdecode(root),
                os.fsdecode(path),
                _entry(old),
                _entry(new),
                Attribution(*how),
                state,
            )
            for number, root, path, old, new, state, *how in rows
        ]

    def set_state(self, numbers: Iterable[int], state: State | None) -> None:
        """None removes the changes from the record."""
        statement = "UPDATE changes SET state = :state" if state else "DELETE FROM changes"
        with self.transaction(durable=True):
            values = ({"state": state, "number": number} for number in numbers)
            self.db.executemany(f"{statement} WHERE number = :number", values)


def database_of(home: Home) -> Path:
    return home.changes / "changes.db"


def bounds(folder: str) -> tuple[bytes, bytes]:
    """All paths below a folder sort between these."""
    start = os.fsencode(prefix(folder))
    return start, start[:-1] + b"0"


@contextmanager
def open_store(home: Home) -> Iterator[Store]:
    if not (path := database_of(home)).exists():
        _keep_open.cache_clear()
    try:
        _keep_open(path)
        with closing(connect(path)) as db:
            yield Store(home.changes, db)
    except sqlite3.Error as error:
        is_damaged = type(error) is sqlite3.DatabaseError
        advice = "; stop the service and move that folder away, and a new record begins" * is_damaged
        raise Conflict(f"the record of changes in {home.changes} cannot be used: {error}{advice}") from None


def connect(path: Path) -> sqlite3.Connection:
    db = sqlite3.connect(path, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False)
    db.executescript("PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8000000")
    return db


@lru_cache(maxsize=1)
def _keep_open(path: Path) -> sqlite3.Connection:
    """Makes the database. Closing its last connection would sync it to disk, at a cost to every call."""
    path.parent.mkdir(mode=0o700, exist_ok=True)
    (path.parent / "locks").mkdir(exist_ok=True)
    with _locked(path.parent / "locks" / "schema"):
        if not (db := connect(path)).execute("PRAGMA user_version").fetchone()[0]:
            db.executescript(SCHEMA)
    return db


@contextmanager
def _locked(path: Path) -> Iterator[None]:
    with path.open("a") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def _text(entry: Entry | None) -> str | None:
    return entry and json.dumps(entry)


def _entry(text: str | None) -> Entry | None:
    return Entry(*json.loads(text)) if text else None
