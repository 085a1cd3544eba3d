from datetime import datetime
from itertools import count

import pytest

from tuppence.core.commits import Commit
from tuppence.core.holds import Caps, HoldRequest, Settlement
from tuppence.core.journal.events import Planned
from tuppence.core.requests import TaskRequest
from tuppence.ledger.transactions import Transactions
from tuppence.store.database import open_database, open_for_reading
from tuppence.store.reader import Reader

CENT = 10**7


class Office:
    """A ledger on a fake clock, with amounts in cents."""

    def __init__(self, path):
        self.path, self.db = path, None
        self.epochs, self.numbers = {}, count(1)
        self.at("2026-06-10T12:00Z")

    def at(self, time):
        self.now = datetime.fromisoformat(time).timestamp()

    def open(self, day=100, month=3100, zone="UTC"):
        if self.db:
            self.db.close()
        self.db, self.caps = open_database(self.path), Caps(day * CENT, month * CENT, zone)
        self.transactions = Transactions(self.db, self.caps, lambda: self.now)
        self.reader = Reader(open_for_reading(self.path), lambda: self.now)

    def submit(self, task, cents=1000, prompt="Count the tents.", **links):
        plan = Planned("general", 15, cents * CENT, False, False, "test")
        return self.transactions.submit(task, TaskRequest(prompt=prompt), plan, **links)

    def start(self, *tasks, **options):
        for task in tasks:
            self.submit(task, **options)
            self.epochs[task] = self.transactions.claim(task, "loop").epoch

    def commit(self, task, **parts):
        return Commit(task, self.epochs[task], next(self.numbers), **parts)

    def holding(self, task, attempt, cents, **options):
        request = HoldRequest(attempt, "main", "small", cents * CENT * 1000, **options)
        return self.commit(task, hold=request)

    def settling(self, task, attempt, cents=0, outcome="settled", usage=None):
        return self.commit(task, settlements=(Settlement(attempt, outcome, cents * CENT, usage),))

    def hold(self, *arguments, **options):
        return self.transactions.commit(self.holding(*arguments, **options)).hold

    def settle(self, *arguments, **options):
        return self.transactions.commit(self.settling(*arguments, **options))

    def record(self, task, *events):
        return self.transactions.commit(self.commit(task, events=events))

    def spend(self, task, cents):
        attempt = f"spend-{next(self.numbers)}"
        self.hold(task, attempt, cents)
        self.settle(task, attempt, cents)

    @property
    def budget(self):
        return self.reader.budget(self.caps)

    @property
    def today(self):
        """Spent, presumed and held."""
        budget = self.budget
        return budget.spent_usd * 100, budget.presumed_usd * 100, budget.held_usd * 100

    def types(self, task):
        return [event.type for event in self.reader.events(task)]


@pytest.fixture
def office(tmp_path):
    office = Office(tmp_path / "tuppence.db")
    office.open()
    yield office
    office.db.close()
