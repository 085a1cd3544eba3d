import asyncio

import pytest

from tuppence.core.holds import Granted, Refused
from tuppence.core.journal.events import Ended
from tuppence.ledger import service as desk_module
from tuppence.ledger.service import LedgerService

CENT = 10**7
pytestmark = pytest.mark.timeout(30)


async def begin(coroutine):
    task = asyncio.create_task(coroutine)
    await asyncio.sleep(0)
    return task


async def test_only_as_many_calls_fly_as_the_cap_can_pay_for(office):
    office.open(day=25)
    office.start(*"abcdefgh")
    ledger_service, flying, peaks = LedgerService(office.transactions), set(), []

    async def call(task):
        hold = (await ledger_service.commit(office.holding(task, task, 10))).hold
        if isinstance(hold, Granted):
            flying.add(task)
            peaks.append(len(flying))
            await asyncio.sleep(0)
            flying.remove(task)
            await ledger_service.commit(office.settling(task, task, 4))
        return type(hold)

    assert await asyncio.gather(*map(call, "abcdefgh")) == [Granted] * 4 + [Refused] * 4
    assert max(peaks) == 2
    assert office.today == (16, 0, 0)


async def test_a_small_hold_passes_a_large_one_and_cannot_starve_it(office):
    office.start("first", "large", "small", "later", "free")
    ledger_service = LedgerService(office.transactions)
    office.hold("first", "1", 50)
    large = await begin(ledger_service.commit(office.holding("large", "2", 95)))
    assert (await ledger_service.commit(office.holding("small", "3", 10))).hold == Granted(0, 10 * CENT)

    # Only what passed it is now in the large one's way, so no more pass.
    await ledger_service.commit(office.settling("first", "1", 1))
    later = await begin(ledger_service.commit(office.holding("later", "4", 10)))
    assert (await ledger_service.commit(office.holding("free", "5", 0))).hold == Granted(0, 0)
    assert not large.done() and not later.done()

    await ledger_service.commit(office.settling("small", "3", 1))
    assert (await large).hold == Granted(0, 95 * CENT) and not later.done()
    await ledger_service.commit(office.settling("large", "2", 1))
    assert (await later).hold == Granted(0, 10 * CENT)


async def test_a_wait_on_a_tasks_own_limit_delays_nobody_else(office):
    office.start("a", cents=10)
    office.start("b")
    ledger_service = LedgerService(office.transactions)
    office.hold("a", "1", 8)
    own = await begin(ledger_service.commit(office.holding("a", "2", 8)))
    assert (await ledger_service.commit(office.holding("b", "3", 10))).hold == Granted(0, 10 * CENT)
    await ledger_service.commit(office.settling("a", "1", 1))
    assert (await own).hold == Granted(0, 8 * CENT)


async def test_every_waiting_hold_of_one_task_is_answered_and_a_repeat_holds_once(office):
    office.start("a", "b")
    ledger_service = LedgerService(office.transactions)
    office.hold("a", "1", 100)
    one, two = office.holding("b", "2", 10), office.holding("b", "3", 20)
    waits = [await begin(ledger_service.commit(commit)) for commit in (one, two, one)]
    await ledger_service.commit(office.settling("a", "1", 1))
    assert [receipt.hold.nanousd // CENT for receipt in await asyncio.gather(*waits)] == [10, 20, 10]
    assert office.today == (1, 0, 30)


async def test_cancelling_or_taking_over_ends_a_wait_anywhere_in_the_queue(office):
    office.start(*"abcd")
    ledger_service = LedgerService(office.transactions)
    office.hold("a", "a", 100)
    head, cancelled, taken = [
        await begin(ledger_service.commit(office.holding(task, task, 10))) for task in "bcd"
    ]
    await ledger_service.cancel("c")
    await ledger_service.claim("d", "other")
    assert (await cancelled).cancelled and (await taken).superseded and not head.done()
    await ledger_service.claim("a", "other")
    assert (await head).hold == Refused("day", 100 * CENT, 0, 10 * CENT)


async def test_midnight_admits_a_waiting_hold(office, monkeypatch):
    monkeypatch.setattr(desk_module, "RECHECK_S", 0.001)
    office.start("a", "b")
    office.hold("a", "1", 100)
    waiting = await begin(LedgerService(office.transactions).commit(office.holding("b", "2", 10)))
    office.at("2026-06-11T00:00Z")
    assert (await waiting).hold == Granted(0, 10 * CENT)


async def test_watchers_wake_on_a_change(office):
    office.start("a")
    ledger_service = LedgerService(office.transactions)
    watchers = [
        await begin(ledger_service.wait_for_events("a", 3, 600)),
        await begin(ledger_service.wait_while_active("a", 600)),
    ]
    assert not any(watcher.done() for watcher in watchers)
    await ledger_service.commit(office.commit("a", events=(Ended("done"),)))
    await asyncio.gather(*watchers)
