"""Commits that travel together, and the socket that carries them."""

import asyncio
from dataclasses import replace

import pytest

from tuppence.core.errors import NotFound
from tuppence.core.holds import Granted, Refused
from tuppence.core.journal.events import Decided
from tuppence.ledger.commit_batcher import CommitBatcher
from tuppence.ledger.service import LedgerService

NOTE = (Decided("routing", "a note"),)
pytestmark = pytest.mark.timeout(30)


def gathering(office, loses_replies=False):
    ledger_service, sizes = LedgerService(office.transactions), []

    async def commit_all(commits):
        sizes.append(len(commits))
        receipts = await ledger_service.commit_all(commits)
        if loses_replies:
            raise ConnectionError
        return receipts

    return CommitBatcher(commit_all, ledger_service.commit), sizes


@pytest.mark.parametrize("loses_replies", [False, True])
async def test_holds_in_one_transaction_share_the_cap_and_each_commit_counts_once(office, loses_replies):
    office.open(day=25)
    office.start(*"abcdefgh")
    gatherer, sizes = gathering(office, loses_replies)

    async def call(task):
        hold = (await gatherer.commit(replace(office.holding(task, task, 10), events=NOTE))).hold
        assert office.today[0] + office.today[2] <= 25
        if isinstance(hold, Granted):
            await gatherer.commit(office.settling(task, task, 4))
        return type(hold)

    assert await asyncio.gather(*map(call, "abcdefgh")) == [Granted] * 4 + [Refused] * 4
    assert sizes[0] == 8 and office.today == (16, 0, 0)
    assert [office.types(task).count("decision") for task in "abcdefgh"] == [1] * 8


async def test_a_bad_commit_fails_no_other(office):
    office.start("first", "last")
    gatherer, _ = gathering(office)
    first, last = office.holding("first", "1", 10), office.holding("last", "2", 20)
    commits = (first, replace(office.commit("first", events=NOTE), task_id="unknown"), last)
    replies = await asyncio.gather(*map(gatherer.commit, commits), return_exceptions=True)
    assert isinstance(replies[1], NotFound)
    assert office.today == (0, 0, 30)
