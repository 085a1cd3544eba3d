"""Opening the database, and bringing its schema up to date."""

import json
import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from importlib.resources import files
from pathlib import Path

from tuppence.core.errors import ConfigError, LedgerUnusable, Unavailable
from tuppence.core.journal.writes import identify
from tuppence.core.messages import CALL_DEFERRED, AssistantMessage, ToolCall, unwrapped
from tuppence.store.search import searchable

BUSY_TIMEOUT_S = 10
WAL_BYTES = 8_000_000
"""The log shrinks back to this after a large write or a long read. It would otherwise keep its greatest size."""
START_CHECK_S = 2
"""How long a start looks for damage. `tuppence doctor` looks for longer."""
RESTORE = "restore it from a backup: `tuppence down`, move the file away, then `tuppence restore FILE`"
_NOT_DAMAGE = (
    "SQLITE_BUSY",
    "SQLITE_LOCKED",
    "SQLITE_CANTOPEN",
    "SQLITE_READONLY",
    "SQLITE_PERM",
    "SQLITE_NOMEM",
)


def migrations() -> list[str]:
    """The scripts in order. A database's `user_version` is the number of them that it has had."""
    folder = files("tuppence.store") / "migrations"
    names = sorted(script.name for script in folder.iterdir() if script.name.endswith(".sql"))
    return [(folder / name).read_text("utf-8") for name in names]


def open_database(path: Path, scripts: Sequence[str] | None = None) -> sqlite3.Connection:
    """Open for writing, creating the database only in a home that never had one."""
    scripts = migrations() if scripts is None else scripts
    _refuse_if_lost(path)
    db = _connect(path, "rwc")
    version = _version(db, path, len(scripts))
    try:
        # On macOS a plain sync stops at the disk's own cache, which a power cut empties.
        db.executescript(
            "PRAGMA fullfsync = ON; PRAGMA checkpoint_fullfsync = ON;"
            " PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA foreign_keys = ON;"
            f" PRAGMA journal_size_limit = {WAL_BYTES};"
        )
    except sqlite3.Error as error:
        db.close()
        raise ConfigError(f"{path}: {error}{_advice(error)}") from error
    for number, script in enumerate(scripts[version:], version + 1):
        try:
            db.executescript(f"BEGIN IMMEDIATE;\n{script}\nPRAGMA user_version = {number};\nCOMMIT;")
        except sqlite3.Error as error:
            db.close()
            raise ConfigError(
                f"{path}: the upgrade to version {number} failed and was undone: {error}"
            ) from error
    _marker(path).touch()
    return db


def open_for_reading(path: Path) -> sqlite3.Connection:
    """Open a view that cannot write. A home that was never used reads as an empty one."""
    _refuse_if_lost(path)
    scripts = migrations()
    if path.exists():
        db = _connect(path, "ro")
        if (version := _version(db, path, len(scripts))) == len(scripts):
            return db
        db.close()
        if version:
            raise Unavailable(f"{path} is from an older release; `tuppence up` upgrades it")
    db = _connect(path, "memory")
    db.executescript("\n".join(scripts))
    return db


def open_untouched(path: Path) -> sqlite3.Connection:
    """Open a file of any version so that nothing is written, not even the log that a reader makes beside it."""
    return _connect(path, "ro" if path.with_name(f"{path.name}-wal").exists() else "ro&immutable=1")


def refuse_if_damaged(path: Path, limit_s: float = START_CHECK_S) -> bool:
    """Raises ConfigError for a lost, damaged or newer database. False if it was not all read in the time."""
    _refuse_if_lost(path)
    if not path.exists():
        return True
    with closing(open_untouched(path)) as db:
        _version(db, path, len(migrations()))
        (timer := threading.Timer(limit_s, db.interrupt)).start()
        try:
            fault = db.execute("PRAGMA integrity_check(1)").fetchone()[0]
            if path.stat().st_size % db.execute("PRAGMA page_size").fetchone()[0]:
                fault = "it is cut short"
        except (sqlite3.Error, UnicodeError) as error:
            name = getattr(error, "sqlite_errorname", "")
            if name == "SQLITE_INTERRUPT":
                return False
            if name.startswith(_NOT_DAMAGE):
                raise ConfigError(f"{path}: {error}") from error
            fault = str(error)
        finally:
            timer.cancel()
            timer.join()
    if fault != "ok":
        raise ConfigError(f"{path} is damaged ({fault.splitlines()[-1]}); {RESTORE}")
    return True


@contextmanager
def transaction(db: sqlite3.Connection, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
    """All of the block or none of it."""
    try:
        db.execute(begin)
        yield
        db.execute("COMMIT")
    except (sqlite3.IntegrityError, sqlite3.ProgrammingError):
        raise  # A fault in the code, which waiting would not mend.
    except sqlite3.DatabaseError as error:
        raise LedgerUnusable(
            f"the ledger's database cannot be used, so no paid call is made: {error}{_advice(error)}"
        ) from error
    finally:
        if db.in_transaction:
            db.execute("ROLLBACK")


def _connect(path: Path, mode: str) -> sqlite3.Connection:
    try:
        # An actor is constructed on one thread and then used on another, never on two at once.
        uri = f"{path.absolute().as_uri()}?mode={mode}"
        db = sqlite3.connect(
            uri, timeout=BUSY_TIMEOUT_S, isolation_level=None, check_same_thread=False, uri=True
        )
    except sqlite3.Error as error:
        raise ConfigError(f"{path}: {error}") from error
    db.row_factory = sqlite3.Row
    db.create_function("write_digest", 2, _write_digest, deterministic=True)
    db.create_function("searchable", 1, _searchable, deterministic=True)
    return db


def _searchable(text: bytes | None) -> str:
    """For the migration that indexes old tasks, which a damaged one must not stop."""
    return searchable((text or b"").decode(errors="replace"))


def _write_digest(tool: str, arguments: str) -> str:
    """For the migration that makes the record of writes from journals. A deferred call has the real one inside it."""
    [call] = unwrapped(AssistantMessage("", (ToolCall("", CALL_DEFERRED, arguments),))).tool_calls
    return identify(
        json.loads((call.arguments if call.name == tool else arguments).strip() or "{}"), {}
    ).arguments


def _version(db: sqlite3.Connection, path: Path, latest: int) -> int:
    try:
        version: int = db.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.DatabaseError as error:
        raise ConfigError(f"{path}: {error}{_advice(error)}") from error
    if version > latest:
        raise ConfigError(
            f"{path} was written by a newer Tuppence (version {version}); upgrade Tuppence, or {RESTORE}"
        )
    if version == 0 and _marker(path).exists():
        raise _lost(path)
    return version


def _advice(error: sqlite3.Error) -> str:
    damaged = getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB"))
    return f"; it is damaged, so {RESTORE}" if damaged else ""


def _marker(path: Path) -> Path:
    return path.with_name("initialised")


def _refuse_if_lost(path: Path) -> None:
    if _marker(path).exists() and not path.exists():
        raise _lost(path)


def _lost(path: Path) -> ConfigError:
    return ConfigError(
        f"the database {path} is missing or empty, and a new one would reset the budget; "
        f"restore it from a backup with `tuppence restore FILE`, or delete {_marker(path)} to start from nothing"
    )
