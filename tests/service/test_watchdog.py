from types import SimpleNamespace

import pytest

from tuppence.serve.process import watchdog
from tuppence.serve.process.watchdog import HOPELESS_BEATS, STARTING_BEATS, STUCK_BEATS, Watchdog


@pytest.fixture
def group(monkeypatch):
    async def silent(names, timeout_s):
        return [name for name in names if name in group.silent]

    group = SimpleNamespace(names=["Ledger", "Loop-1"], silent=set(), restarted=[])
    group.restart = group.restarted.append
    monkeypatch.setattr(watchdog, "RollCall", lambda: SimpleNamespace(silent=silent))
    return group


async def beat(dog, times):
    for _ in range(times):
        await dog.beat()


async def test_only_unbroken_silence_restarts_an_actor_and_the_new_one_gets_time_to_start(group):
    dog = Watchdog(group)
    for _ in range(3):
        group.silent = set()
        await dog.beat()
        group.silent = {"Loop-1"}
        await beat(dog, STUCK_BEATS - 1)
    assert group.restarted == []
    await dog.beat()
    assert group.restarted == ["Loop-1"]
    await beat(dog, STARTING_BEATS - STUCK_BEATS - 1)
    assert group.restarted == ["Loop-1"] and dog.hopeless() == []
    await beat(dog, HOPELESS_BEATS - STARTING_BEATS + 1)
    assert group.restarted == ["Loop-1"] * 2 and dog.hopeless() == ["Loop-1"]


async def test_an_actor_that_is_still_starting_is_not_taken_for_stuck(group):
    group.silent = {"Ledger"}
    await beat(Watchdog(group), STARTING_BEATS - 1)
    assert group.restarted == []
