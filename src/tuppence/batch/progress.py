"""A batch's finished rows, in a SQLite file in the home that is named after the batch's output."""

import hashlib
import json
import secrets
import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from tuppence.config.home import Home
from tuppence.core.errors import Conflict, NotFound
from tuppence.core.messages import Json

CANCELLED = "cancelled"
"""Among the keys of results, the one under which a cancellation is noted."""
_SCHEMA = """
PRAGMA journal_mode = WAL;
CREATE TABLE IF NOT EXISTS batch (id TEXT NOT NULL, finished INTEGER NOT NULL);
CREATE TABLE IF NOT EXISTS results (key TEXT PRIMARY KEY, result TEXT NOT NULL);
CREATE TEMP TABLE seen (digest TEXT PRIMARY KEY, times INTEGER NOT NULL) WITHOUT ROWID;
"""


class Progress:
    """Only the batch's id must outlast a crash. A lost result is fetched again by its row's idempotency key."""

    def __init__(self, db: sqlite3.Connection, out: Path, fresh: bool) -> None:
        self._db = db
        db.executescript(_SCHEMA)
        known = db.execute("SELECT id, finished FROM batch").fetchone()
        if not (known or fresh) and out.is_file() and out.stat().st_size:
            raise Conflict(
                f"{out} exists, and no batch here wrote it; name another, or replace it with --fresh"
            )
        # Whoever removes a finished batch's output wants the work done again.
        if fresh or not known or (known[1] and not out.exists()):
            db.executescript("BEGIN; DELETE FROM batch; DELETE FROM results;")
            db.execute("INSERT INTO batch VALUES (?, 0)", (secrets.token_hex(8),))
            db.execute("COMMIT")
        self.id: str = db.execute("SELECT id FROM batch").fetchone()[0]
        db.executescript("PRAGMA synchronous = NORMAL; UPDATE batch SET finished = 0;")
        self.cancelled_before = self.result(CANCELLED)
        """Set if the batch was cancelled before this run, which then takes its cancelled rows up again."""

    @property
    def is_cancelled(self) -> bool:
        """Since this run began."""
        return self.result(CANCELLED) != self.cancelled_before

    def key(self, request: bytes) -> str:
        """A row's idempotency key: by content, so that the file may be edited. Duplicates each get their own."""
        digest = hashlib.sha256(request).hexdigest()[:32]
        query = "INSERT INTO seen VALUES (?, 1) ON CONFLICT DO UPDATE SET times = times + 1 RETURNING times"
        return f"batch-{self.id}-{digest}-{self._db.execute(query, (digest,)).fetchall()[0][0]}"

    def rewind(self) -> None:
        self._db.execute("DELETE FROM seen")

    def result(self, key: str) -> Json | None:
        row = self._db.execute("SELECT result FROM results WHERE key = ?", (key,)).fetchone()
        return json.loads(row[0]) if row else None

    def keep(self, key: str, result: Json) -> None:
        self._db.execute("INSERT OR REPLACE INTO results VALUES (?, ?)", (key, json.dumps(result)))

    def finish(self) -> None:
        self._db.execute("UPDATE batch SET finished = 1")
        self._db.execute("DELETE FROM results WHERE key = ?", (CANCELLED,))


def note_cancelled(home: Home, out: Path) -> str:
    """Returns the batch's id. It takes no lock, since the batch's command may still be running."""
    if not (path := _path(home, out)).exists():
        raise NotFound(f"no batch here writes {out}")
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        if (known := db.execute("SELECT id FROM batch").fetchone()) is None:
            raise NotFound(f"no batch here writes {out}")
        db.execute(
            "INSERT OR REPLACE INTO results VALUES (?, ?)", (CANCELLED, json.dumps({"at": time.time()}))
        )
        return str(known[0])


def _path(home: Home, out: Path) -> Path:
    return home.batches / f"{hashlib.sha256(bytes(out.resolve())).hexdigest()[:24]}.db"


@contextmanager
def progress_of(home: Home, out: Path, fresh: bool) -> Iterator[Progress]:
    home.create()
    home.batches.mkdir(exist_ok=True)
    path = _path(home, out)
    try:
        with (
            FileLock(path.with_suffix(".lock"), timeout=0),
            closing(sqlite3.connect(path, isolation_level=None)) as db,
        ):
            yield Progress(db, out, fresh)
    except Timeout:
        raise Conflict(f"another batch is writing {out}") from None
