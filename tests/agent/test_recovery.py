import errno
from pathlib import Path

import pytest

from rig import calls_then, until
from tuppence.core.errors import Conflict, LedgerUnusable
from tuppence.core.requests import TaskRequest
from tuppence.testing import Call, Hang, Say, Status, script

REFUND = Call("refund", {"order": "A7"})


async def crash_during(rig, call):
    rig.sim.respond = calls_then("It may have failed.", call)
    (hold := rig.folder / "hold").touch()
    task_id = await rig.start().submit()
    await until(lambda: rig.effects)
    await rig.stop()
    hold.unlink()
    await rig.crash()
    return await rig.wait(task_id)


@pytest.mark.parametrize("api", ["anthropic", "openai-responses", "openai-chat"])
async def test_a_task_goes_on_after_a_crash_and_its_open_hold_is_presumed_spent(rig, sim, api):
    sim.respond = script(Say(calls=[Call("stock", {"sku": "A"})], thinking="Look it up."), Hang(), "Seven.")
    task_id = await rig.start(api=api).submit()
    await until(lambda: len(sim.requests) == 2)
    await rig.crash()
    task = await rig.wait(task_id)
    assert (task.answer, task.steps) == ("Seven.", 2)
    assert [call.presumed for call in task.calls] == [False, True, False]
    assert sim.requests[2].body == sim.requests[1].body and sim.bill_usd <= task.cost_usd


async def test_an_interrupted_write_goes_to_a_person_and_is_not_run_again(rig, sim):
    task = await crash_during(rig, REFUND)
    assert (task.status, task.question.type) == ("needs_human", "unknown_outcome")
    assert (task.question.tool, task.question.arguments) == ("refund", {"order": "A7"})
    assert (await rig.resume(task.id)).status == "done"
    assert rig.effects == ["refund A7"] and "nobody knows" in sim.requests[-1].tool_results[0]


@pytest.mark.parametrize(
    ("happened", "refunds", "told"), [(True, 1, "took effect"), (False, 2, "refunded A7")]
)
async def test_a_person_can_say_whether_an_interrupted_write_happened(rig, sim, happened, refunds, told):
    task = await rig.resume((await crash_during(rig, REFUND)).id, happened=happened)
    assert (task.status, task.question, len(rig.effects)) == ("done", None, refunds)
    assert told in sim.requests[-1].tool_results[0]


async def test_the_model_cannot_repeat_an_interrupted_write_without_approval(rig, sim):
    task = await crash_during(rig, REFUND)
    sim.respond = Say(calls=[REFUND])
    assert (await rig.resume(task.id)).status == "waiting" and rig.effects == ["refund A7"]


async def test_an_interrupted_idempotent_write_runs_again_with_the_same_key(rig):
    task = await crash_during(rig, Call("ship", {"order": "A7"}))
    first, second = rig.effects
    assert task.status == "done" and first == second


async def test_a_write_that_times_out_has_an_unknown_outcome(rig, sim):
    sim.respond = calls_then("Finished.", REFUND)
    (hold := rig.folder / "hold").touch()
    task = await rig.start({"tools": {"timeout_s": 0.2}}).run()
    hold.unlink()
    assert (task.status, rig.effects) == ("needs_human", ["refund A7"])


async def test_cancelling_lets_a_write_end_and_starts_no_other(rig, sim):
    sim.respond = calls_then("Finished.", REFUND, Call("refund", {"order": "B8"}))
    (hold := rig.folder / "hold").touch()
    task_id = await rig.start().submit()
    await until(lambda: rig.effects)
    await rig.dispatcher.cancel(task_id)
    hold.unlink()
    task = await rig.wait(task_id)
    assert (task.status, rig.effects) == ("cancelled", ["refund A7"]) and "refunded A7" in task.answer


async def test_a_dangerous_call_waits_through_a_restart_for_its_own_approval(rig, sim):
    sim.respond = calls_then("Finished.", Call("wipe", {"table": "logs"}), Call("wipe", {"table": "orders"}))
    task = await rig.start().run()
    assert (task.status, task.question.arguments, rig.effects) == ("waiting", {"table": "logs"}, [])
    await rig.crash()
    assert (await rig.dispatcher.activity()).waiting == 1

    second = await rig.answer(task.id, True, approval_id=task.question.id)
    assert (second.status, second.question.arguments) == ("waiting", {"table": "orders"})
    with pytest.raises(Conflict):
        await rig.answer(task.id, True, approval_id=task.question.id)
    assert (await rig.answer(task.id, False)).status == "done"
    assert rig.effects == ["wipe logs"] and "denied" in sim.requests[-1].tool_results[1]


async def test_bash_without_a_sandbox_says_so_and_waits(rig, sim):
    sim.respond = calls_then("Finished.", Call("Bash", {"command": "echo hello"}))
    rig.start({"tools": {"bash_sandbox": False}, "profiles": {"ops": {"tools": ["Bash"]}}})
    task = await rig.run(profile="ops")
    assert task.status == "waiting" and "no sandbox" in task.notices[0]


async def test_changed_instructions_open_a_new_segment_without_the_old_thinking(rig, sim):
    sim.respond = lambda request: (
        Say(calls=[Call("stock", {"sku": "A"})], thinking="Hm.") if request.step == 0 else Say("Ok.")
    )
    task = await rig.start({"profiles": {"p": {"instructions": "Old."}}}, api="anthropic").run(
        profile="p", max_steps=1
    )
    await rig.stop()
    task = await rig.start({"profiles": {"p": {"instructions": "New."}}}, api="anthropic").resume(
        task.id, max_steps=2
    )
    assert task.status == "done" and len(rig.events(task.id, "segment")) == 2
    assert sim.requests[-1].tool_results == ["A: 7 in stock"] and "Hm." not in str(sim.requests[-1].body)


async def test_draining_records_calls_in_flight_and_the_task_goes_on_later(rig, sim):
    sim.respond = script(Say(calls=[Call("stock", {"sku": "A"})], delay_s=0.2), "Seven.")
    task_id = await rig.start().submit()
    await until(lambda: sim.requests)
    await rig.dispatcher.drain()
    assert (len(sim.requests), rig.budget.held_usd) == (1, 0)
    await rig.crash()
    assert (await rig.wait(task_id)).answer == "Seven." and rig.budget.presumed_usd == 0


async def test_a_task_whose_loop_keeps_dying_fails_instead_of_paying_for_ever(rig, sim):
    sim.respond = Hang()
    task_id = await rig.start({"loop": {"max_crashes": 2}}).submit()
    for calls in (1, 2):
        await until(lambda calls=calls: len(sim.requests) == calls)
        await rig.crash()
    assert (await rig.wait(task_id)).status == "failed" and len(sim.requests) == 2


async def test_stopping_the_service_in_good_order_is_no_crash(rig, sim):
    sim.respond = Status(429, retry_after_s=30)
    task_id = await rig.start({"loop": {"max_crashes": 1}}).submit()
    await until(lambda: rig.events(task_id, "decision"))
    await rig.dispatcher.drain()
    sim.respond = "Yes."
    await rig.crash()
    assert (await rig.wait(task_id)).status == "done"


async def test_a_write_waits_for_room_for_its_workspace_and_is_not_in_doubt(rig, sim, monkeypatch):
    make, refusals = Path.mkdir, [OSError(errno.ENOSPC, "No space left on device")]

    def full_at_first(path, *args, **options):
        if refusals and "workspaces" in path.parts:
            raise refusals.pop()
        make(path, *args, **options)

    monkeypatch.setattr(Path, "mkdir", full_at_first)
    sim.respond = calls_then("Finished.", REFUND)
    assert ((await rig.start().run()).status, rig.effects, refusals) == ("done", ["refund A7"], [])


async def test_any_failed_write_shows_as_ill_health_until_there_is_room(rig):
    rig.start().db.execute("PRAGMA query_only = ON")
    with pytest.raises(LedgerUnusable):
        await rig.submit()
    with pytest.raises(LedgerUnusable):
        await rig.ledger_service.check_writable()
    rig.db.execute("PRAGMA query_only = OFF")
    await rig.ledger_service.check_writable()


async def test_a_repeated_submission_with_checks_is_the_same_task(rig):
    request = TaskRequest(prompt="Hello", checks=["max_chars=280", "json"], output_schema={"type": "object"})
    rig.start()
    assert [await rig.dispatcher.submit(task_id, request, "key") for task_id in ("a", "b")] == ["a", "a"]
