"""Backing up a home to one archive while it is in use, and restoring it."""

import os
import shutil
import sqlite3
import tarfile
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

from tuppence.config.home import Home
from tuppence.core.errors import InvalidRequest
from tuppence.core.holds import Caps
from tuppence.core.journal.events import Ended
from tuppence.core.requests import OverrideRequest
from tuppence.core.views import UNFINISHED
from tuppence.files.store import database_of
from tuppence.ledger.transactions import Transactions
from tuppence.store.database import open_database, open_for_reading, transaction
from tuppence.store.journal import Journal

LEFT_OUT = ("tuppence.db*", "initialised", "service.*", "*.log", "models", "ray", "sign-ins", "changes")
"""The live databases, of which copies are added instead, and all that can be made or downloaded again.

Sign-ins too: a server that is sent a refresh token which has since been replaced may revoke the new one.
"""
RESTORED = "it was restored from a backup, and may have gone further since; check before you resume it"


def back_up(home: Home, archive: Path) -> None:
    """The archive is written atomically, and only its owner may read it, since it holds the token."""
    if archive.exists():
        raise InvalidRequest(f"{archive} exists; name a new file")
    if not home.database.exists():
        raise InvalidRequest(f"{home.path} has no database to back up")
    try:
        with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".backup-") as work:
            copy, draft = Path(work, home.database.name), Path(work, "archive")
            with closing(open_for_reading(home.database)) as db:
                db.execute("VACUUM INTO ?", (str(copy),))
            draft.touch(mode=0o600)
            with tarfile.open(draft, "w:gz", compresslevel=6) as tar:
                tar.add(copy, copy.name)
                if database_of(home).exists():
                    from tuppence.files.upkeep import copy_changes

                    copy_changes(home, changes := Path(work, "changes.db"))
                    tar.add(changes, str(database_of(home).relative_to(home.path)))
                for path in sorted(home.path.iterdir()):
                    if not (any(map(path.match, LEFT_OUT)) or path.samefile(work)):
                        _add(tar, path, home.path)
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.rename(archive)
    except (OSError, sqlite3.Error) as error:
        raise InvalidRequest(f"{archive} cannot be written: {error}") from None


def restore(archive: Path, home: Home) -> int:
    """Restore into a home with no database. Returns how many unfinished tasks were handed to a person.

    Whatever was spent or done after the backup is unknown here, so the home starts paused.
    """
    if home.database.exists():
        raise InvalidRequest(f"{home.database} exists; move it away first, or set another TUPPENCE_HOME")
    home.create()
    with tempfile.TemporaryDirectory(dir=home.path, prefix=".restore-") as work:
        unpacked = Home(Path(work))
        try:
            with tarfile.open(archive) as tar:
                tar.getmember(home.database.name)
                tar.extractall(work, filter="data")
        except (OSError, EOFError, KeyError, tarfile.TarError) as error:
            raise InvalidRequest(f"{archive} is not a whole backup: {error}") from None
        with closing(open_database(unpacked.database)) as db:
            unfinished = _make_safe(db)
        for stale in home.path.glob(f"{home.database.name}-*"):
            stale.unlink()
        # The database goes last, so that a restore that is cut short can be run again.
        for path in sorted(unpacked.path.iterdir(), key=lambda path: path == unpacked.database):
            if not (home.path / path.name).exists():
                shutil.move(path, home.path)
    return unfinished


def _add(tar: tarfile.TarFile, path: Path, root: Path) -> None:
    """A running task may remove a file at any time. Links are left out, since they may lead anywhere."""
    with suppress(FileNotFoundError):
        if not path.is_symlink() and (path.is_dir() or path.is_file()):
            tar.add(path, str(path.relative_to(root)), recursive=False)
            for child in sorted(path.iterdir()) if path.is_dir() else ():
                _add(tar, child, root)


def _make_safe(db: sqlite3.Connection) -> int:
    transactions, journal = Transactions(db, Caps(0, 0)), Journal(db)
    transactions.recover()
    transactions.override(OverrideRequest(paused=True))
    with transaction(db):
        tasks = journal.with_status(*UNFINISHED)
        for task in tasks:
            journal.append(task["id"], [Ended("needs_human", RESTORED)], time.time())
        db.execute(
            "UPDATE outbox SET state = 'failed', problem = 'restored from a backup' WHERE state = 'pending'"
        )
        db.execute("DELETE FROM voice_notes")
    return sum(task["parent_id"] is None for task in tasks)
