"""One seeded run of interleaved tasks, replayed with a crash at each boundary that it passes."""

import random
import shutil
from collections import defaultdict
from itertools import count

import pytest

from tuppence.core.commits import Commit
from tuppence.core.holds import Blocked, Caps, Granted, HoldRequest, Settlement
from tuppence.core.journal.events import Ended, Nudged, Planned
from tuppence.core.requests import TaskRequest
from tuppence.ledger.transactions import Transactions
from tuppence.store.database import open_database

DAY_CAP, TASK_CAP, STEPS = 220, 130, 3
TASKS = ("a", "b", "c")
REQUEST, PLAN = TaskRequest(prompt="Work."), Planned("general", 15, TASK_CAP, False, False, "test")


class Crash(BaseException):
    pass


class Fused:
    """A connection that dies at a chosen boundary: before a statement, or after a COMMIT and before the reply."""

    def __init__(self, db, world):
        self.db, self.world = db, world

    def __getattr__(self, name):
        return getattr(self.db, name)

    @property
    def in_transaction(self):
        # A process that has died rolls nothing back.
        return not self.world.dying and self.db.in_transaction

    def execute(self, sql, arguments=()):
        self.world.boundary()
        cursor = self.db.execute(sql, arguments)
        if sql == "COMMIT":
            self.world.boundary()
        return cursor

    def executemany(self, sql, rows):
        for row in rows:
            self.execute(sql, row)


class World:
    def __init__(self, path, seed, crash_at, callers_die):
        self.path, self.crash_at, self.callers_die = path, crash_at, callers_die
        self.random, self.ids = random.Random(seed), count()
        self.passed, self.dying = 0, False
        self.billed = {}
        self.sent, self.acknowledged = defaultdict(list), defaultdict(list)
        self.open()

    def open(self):
        self.db = open_database(self.path)
        # What is tested is that a transaction is whole, which does not rest on syncing.
        self.db.execute("PRAGMA synchronous = OFF")
        self.crash_at, armed = None, self.crash_at
        self.transactions = Transactions(
            Fused(self.db, self), Caps(DAY_CAP, 10 * DAY_CAP, "UTC"), lambda: 0.0
        )
        self.passed, self.crash_at = 0, armed

    def boundary(self):
        self.passed += 1
        if self.passed == self.crash_at:
            self.dying, self.crash_at = True, None
            raise Crash

    def call(self, method, *arguments):
        try:
            return getattr(self.transactions, method)(*arguments)
        except Crash:
            self.db.close()
            self.dying = False
            self.open()
            self.check()
            if self.callers_die:
                raise
            return self.call(method, *arguments)

    def task(self, name):
        self.call("submit", name, REQUEST, PLAN)
        if (claim := self.call("claim", name, "loop")) is None:
            return
        settlements = ()
        for number in range(1, STEPS + 2):
            yield
            attempt, last = f"{name}{next(self.ids)}", number > STEPS
            hold = None if last else HoldRequest(attempt, "main", "m", 20_000, 1000, 60, 10)
            events = (Nudged(attempt), *([Ended("done")] if last else []))
            commit = Commit(name, claim.epoch, number, settlements, events, hold)
            self.sent[name].append(attempt)
            while isinstance(verdict := self.call("commit", commit).hold, Blocked):
                yield
            self.acknowledged[name].append(attempt)
            settlements = ()
            if isinstance(verdict, Granted):
                outcome = self.random.choice(["settled", "settled", "settled", "presumed", "released"])
                cost = 0 if outcome == "released" else 20 + self.random.randint(0, verdict.output_tokens)
                self.billed[attempt] = cost
                settlements = (Settlement(attempt, outcome, cost),)

    def run(self):
        running = [self.task(name) for name in TASKS]
        while running:
            task = self.random.choice(running)
            try:
                next(task)
            except StopIteration:
                running.remove(task)
            except Crash:
                self.transactions.recover()
                running = [self.task(name) for name in TASKS]

    def rows(self, query, *arguments):
        return [tuple(row) for row in self.db.execute(query, arguments)]

    def check(self):
        covered = dict(self.rows("SELECT id, cost + hold * (state = 'held') FROM attempts"))
        assert all(cost <= covered[attempt] for attempt, cost in self.billed.items())
        assert sum(self.billed.values()) <= sum(covered.values()) <= DAY_CAP
        sums = "SELECT total(cost), total(cost * (state = 'presumed')), total(hold * (state = 'held')) FROM attempts"
        accounts = self.rows("SELECT owner, spent, presumed, held FROM accounts")
        assert bool(accounts) == bool(covered)
        for owner, spent, presumed, held in accounts:
            assert self.rows(f"{sums} WHERE ? IN ('all', 'task:' || task_id)", owner) == [
                (spent, presumed, held)
            ]
            assert spent + held <= (DAY_CAP if owner == "all" else TASK_CAP)
        for name, last_seq in self.rows("SELECT id, last_seq FROM tasks"):
            query = (
                "SELECT seq, type, json_extract(data, '$.text') FROM events WHERE task_id = ? ORDER BY seq"
            )
            events = self.rows(query, name)
            assert [seq for seq, _, _ in events] == list(range(1, last_seq + 1))
            nudges = [text for _, type_, text in events if type_ == "nudge"]
            assert nudges == [text for text in self.sent[name] if text in nudges]
            assert set(self.acknowledged[name]) <= set(nudges)
            resolved = self.rows("SELECT id FROM attempts WHERE task_id = ? AND state != 'held'", name)
            assert [type_ for _, type_, _ in events].count("charged") == len(resolved)


@pytest.mark.parametrize(("seed", "callers_die"), [(1, False), (2, True)])
def test_a_crash_at_any_boundary_keeps_the_bill_within_the_ledger_and_the_cap(tmp_path, seed, callers_die):
    blank, path = tmp_path / "blank.db", tmp_path / "tuppence.db"
    open_database(blank).close()

    def play(crash_at):
        shutil.copy(blank, path)
        world = World(path, seed, crash_at, callers_die)
        world.run()
        world.check()
        assert world.crash_at is None
        assert world.rows("SELECT status FROM tasks") == [("done",)] * len(TASKS)
        assert world.rows("SELECT id FROM attempts WHERE state = 'held'") == []
        world.db.close()
        return world

    whole = play(None)
    assert 3 <= len(whole.billed) < len(TASKS) * STEPS, "the run should both spend and be refused"
    for boundary in range(1, whole.passed + 1):
        crashed = play(boundary)
        assert callers_die or crashed.billed == whole.billed
