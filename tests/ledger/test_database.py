import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from tuppence.core.errors import ConfigError, Unavailable
from tuppence.core.journal.events import Nudged
from tuppence.store.database import WAL_BYTES, migrations, open_database, open_for_reading
from tuppence.store.reader import Reader


def value(db, query):
    return db.execute(query).fetchone()[0]


def from_the_future(path):
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA user_version = 999")


@pytest.fixture
def closed(office):
    """An office that has spent 40 cents, with all of its data in the one file."""
    office.start("a")
    office.spend("a", 40)
    office.reader._db.close()
    office.db.close()
    return office


def test_writes_are_durable(office):
    assert (value(office.db, "PRAGMA journal_mode"), value(office.db, "PRAGMA synchronous")) == ("wal", 2)


@pytest.mark.parametrize("opener", [open_database, open_for_reading])
@pytest.mark.parametrize(
    ("harm", "message"),
    [
        (lambda path: path.unlink(), "would reset the budget"),
        (lambda path: path.write_bytes(b""), "would reset the budget"),
        (lambda path: path.write_bytes(b"not a database " * 500), "restore it from a backup"),
        (lambda path: path.write_bytes(path.read_bytes()[:8192]), "restore it from a backup"),
        (from_the_future, "newer Tuppence"),
    ],
)
def test_a_lost_damaged_or_newer_database_is_refused(closed, opener, harm, message):
    harm(closed.path)
    with pytest.raises(ConfigError, match=message) as caught:
        opener(closed.path)
    assert str(closed.path) in str(caught.value)


def test_damage_past_the_header_is_named(closed):
    data = closed.path.read_bytes()
    closed.path.write_bytes(data[:4096] + b"\xff" * (len(data) - 4096))
    with pytest.raises((ConfigError, Unavailable), match="restore it from a backup"):
        closed.open()


def test_an_unused_home_reads_as_empty_and_stays_so(office, tmp_path):
    path = tmp_path / "new" / "tuppence.db"
    assert Reader(open_for_reading(path)).budget(office.caps).spent_usd == 0
    assert not path.parent.exists()


def test_a_backup_in_a_new_home_is_read(closed):
    closed.path.with_name("initialised").unlink()
    assert Reader(open_for_reading(closed.path)).task("a").cost_usd * 100 == 40


def test_an_upgrade_keeps_the_data_and_runs_once(closed):
    scripts = [*migrations(), "ALTER TABLE tasks ADD COLUMN label TEXT DEFAULT 'old';"]
    for _ in range(2):
        with closing(open_database(closed.path, scripts)) as db:
            assert value(db, "PRAGMA user_version") == len(scripts)
            assert value(db, "SELECT label FROM tasks") == "old"
            assert Reader(db).task("a").cost_usd * 100 == 40


def test_an_upgrade_that_fails_half_way_is_undone(closed):
    with pytest.raises(ConfigError, match=r"failed and was undone.*nowhere"):
        open_database(closed.path, [*migrations(), "DELETE FROM accounts; DROP TABLE nowhere;"])
    closed.open()
    assert closed.today == (40, 0, 0)


def test_a_full_disk_grants_nothing_and_the_commit_can_be_repeated(office):
    office.start("a")
    office.hold("a", "1", 10)
    commit = replace(
        office.settling("a", "1", 4), events=(Nudged("x" * 100_000),), hold=office.holding("a", "2", 7).hold
    )
    office.db.execute(f"PRAGMA max_page_count = {value(office.db, 'PRAGMA page_count')}")
    with pytest.raises(Unavailable, match="disk is full"):
        office.transactions.commit(commit)
    assert office.today == (0, 0, 10)
    office.db.execute("PRAGMA max_page_count = 100000")
    office.transactions.commit(commit)
    assert office.today == (4, 0, 7)
    assert office.types("a")[3:] == ["charged", "nudge"]


def test_the_log_shrinks_again_after_a_large_write(tmp_path):
    with closing(open_database(tmp_path / "t.db")) as db:
        db.execute("INSERT INTO settings VALUES ('large', zeroblob(?))", (2 * WAL_BYTES,))
        db.execute("INSERT INTO settings VALUES ('small', '')")
        assert (tmp_path / "t.db-wal").stat().st_size <= WAL_BYTES
