"""A task that cannot be run fails with the cause, and takes no other with it."""

import math
from unittest.mock import AsyncMock

import pytest

from rig import until
from tuppence.agent.thread_cache import ThreadCache
from tuppence.console.timeline import timeline
from tuppence.core.errors import Conflict, LedgerUnusable, Unavailable
from tuppence.core.journal.events import EVENT, ToolFinished
from tuppence.store import tail
from tuppence.supervisor import dispatcher
from tuppence.testing import Call, Hang, Say
from tuppence.upkeep.retention import Prune

DAMAGE = {
    "Invalid JSON": b'{"type": "rou',
    "from_the_future": b'{"type": "from_the_future"}',
    "IndexError": EVENT.dump_json(ToolFinished("c1", "stock", "A result before any call", "ok")),
    "invalid unicode": b'{"type": "notice", "text": "\xff"}',
}


@pytest.fixture(autouse=True)
def quick_retries(monkeypatch):
    monkeypatch.setattr(dispatcher, "RETRY_S", 0.01)


def damage(rig, task_id, seq=3, data=b"{"):
    query = "UPDATE events SET data = CAST(? AS TEXT) WHERE task_id = ? AND seq = ?"
    rig.db.execute(query, (data, task_id, seq))


async def hanging(rig, config=None):
    rig.sim.respond = Hang()
    task_id = await rig.start(config).submit()
    await until(lambda: rig.sim.requests)
    rig.sim.respond = "Yes."
    return task_id


@pytest.mark.parametrize("cause", DAMAGE)
async def test_a_damaged_journal_fails_its_task_alone(rig, sim, cause):
    damage(rig, task_id := await hanging(rig), data=DAMAGE[cause])
    await rig.crash()
    task = await rig.wait(task_id)
    assert task.status == "failed" and "damaged at entry 3" in task.reason and cause in task.reason
    assert rig.budget.held_usd == 0 < rig.budget.presumed_usd and task_id in rig.budget.alerts[0].message
    assert (await rig.run()).status == "done" and len(rig.reader.tasks(10).tasks) == 2
    assert timeline(rig.db, task_id, 0).entries[-1].type == "ended"
    assert len(tail.after(rig.db, 0, "started", "ended")[1]) > 2


async def test_a_damaged_journal_can_be_pruned(rig, sim):
    sim.respond = "Yes."
    task = await rig.start().run()
    damage(rig, task.id, rig.reader.events(task.id)[-1].seq)
    assert await rig.ledger_service.change(Prune(math.inf)) == [[task.id]]


@pytest.mark.parametrize("seq", [1, 3])
async def test_a_parent_is_told_that_its_subagent_cannot_be_run(rig, sim, seq):
    def respond(request):
        if "You are a subagent" in request.user_texts[0]:
            return Hang()
        call = Call("CallDeferredTool", {"name": "Task", "arguments": {"goal": "Count the tents"}})
        return Say(calls=[call]) if request.step == 0 else "I could not find out."

    sim.respond = respond
    task_id = await rig.start().submit()
    await until(lambda: len(sim.requests) == 2)
    damage(rig, rig.reader.task(task_id).subagents[0].id, seq)
    await rig.crash()
    task = await rig.wait(task_id)
    assert (task.status, task.subagents[0].status) == ("done", "failed")
    assert f"damaged at entry {seq}" in sim.requests[-1].tool_results[0]


async def test_a_thread_with_a_damaged_turn_says_which(rig, sim):
    sim.respond = "Yes."
    first = await rig.start().run(thread="t")
    damage(rig, first.id)
    second = await rig.run(thread="t")
    assert second.status == "failed" and first.id in second.reason
    damage(rig, second.id, 1)
    with pytest.raises(Conflict, match="begin another thread"):
        await rig.run(thread="t")


async def test_an_error_that_recurs_before_the_claim_fails_the_task_without_its_secrets(rig):
    rig.start().line.claim = AsyncMock(side_effect=ValueError(f"no good: {rig.env['SIM_KEY']}"))
    task = await rig.run()
    assert task.status == "failed" and "ValueError: no good" in task.reason
    assert rig.env["SIM_KEY"] not in task.reason and rig.line.claim.call_count == dispatcher.MAX_FAULTS


async def test_a_task_that_cannot_even_be_ended_is_left_alone(rig):
    rig.start().line.claim = rig.ledger_service.fail = AsyncMock(side_effect=ValueError("no good"))
    await rig.submit()
    await until(lambda: not rig.dispatcher._running)
    assert rig.line.claim.call_count < 10


@pytest.mark.parametrize("outage", [Unavailable("restarting"), LedgerUnusable("the disk is full")])
async def test_an_outage_fails_no_task(rig, sim, outage):
    sim.respond = "Yes."
    rig.start().line.claim = refusing = AsyncMock(side_effect=outage)
    task_id = await rig.submit()
    await until(lambda: refusing.call_count > 5 * dispatcher.MAX_FAULTS)
    del rig.line.claim
    assert (await rig.wait(task_id)).status == "done"


async def test_a_task_whose_reading_kills_its_loop_fails_unread(rig, monkeypatch):
    def dies(*_):
        raise Unavailable("the Loop-1 actor is not running")

    monkeypatch.setattr(ThreadCache, "state_of", dies)
    task = await rig.start({"loop": {"max_crashes": 2}}).run()
    assert (task.status, task.reason) == (
        "failed",
        "its loop died 3 times in a row before it got any further",
    )
