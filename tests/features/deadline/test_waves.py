import itertools
import math
from decimal import Decimal

import pytest

from deadline_rig import (
    APIS,
    DAY_S,
    HOUR_S,
    NOON,
    billed,
    decisions,
    each_once,
    finish_all,
    in_a_wave,
    park,
    start,
    start_packaged,
)
from rig import calls_then, until
from tuppence.providers.client import HttpProvider
from tuppence.store import parking
from tuppence.testing import Call, Fault, Hang, Say, Status, script

BOTH = pytest.mark.parametrize("api", APIS[:2])


@pytest.mark.parametrize("api", APIS)
async def test_rows_go_in_one_batch_at_half_the_price(rig, sim, clock, api):
    start(rig, clock, api)
    sim.respond = lambda request: f"Re: {request.user_texts[0][:6]}\u2028é"
    tasks = await finish_all(rig, await park(rig, 5))
    assert [task.answer for task in tasks] == [f"Re: row {number:02}\u2028é" for number in range(5)]
    assert billed(sim) == each_once(5)
    assert len(sim.slow.jobs) == 1
    assert sim.bill_usd == sum(sim.price.cost_usd(request.tokens) for request in sim.requests) / 2
    assert [call.route for call in tasks[0].calls] == ["batch"]
    assert "against" in decisions(rig, tasks[0].id)[0]
    assert rig.db.execute("SELECT count(*) FROM parked_calls").fetchone()[0] == 0


@pytest.mark.parametrize(("maker", "api"), [("ANTHROPIC", "anthropic"), ("OPENAI", "openai-responses")])
async def test_a_packaged_provider_on_loopback_keeps_its_routes(rig, sim, clock, maker, api):
    start_packaged(rig, clock, maker, api)
    await finish_all(rig, await park(rig, 2, HOUR_S))
    assert billed(sim) == each_once(2)


async def test_a_waiting_task_says_what_it_waits_for_and_takes_no_slot(rig, sim, clock):
    start(rig, clock)
    sim.slow.takes_s = HOUR_S / 2
    (task_id,) = await park(rig, 1)
    await in_a_wave(rig)
    task, activity = rig.reader.task(task_id), await rig.dispatcher.activity()
    assert (task.status, activity.running, activity.waiting) == ("deferred", 0, 1)
    assert sim.slow.jobs[0].id in task.reason
    assert rig.budget.held_usd > 0
    await rig.override(paused=False)  # It wakes every deferred task.
    await until(lambda: len(rig.events(task_id, "parked")) == 2)
    clock.offset_s += HOUR_S / 2
    await finish_all(rig, [task_id])
    assert billed(sim) == each_once(1)


async def test_a_short_deadline_goes_at_once_and_says_why(rig, sim, clock):
    start(rig, clock)
    (task,) = await finish_all(rig, await park(rig, 1, deadline_s=300))
    assert billed(sim) == each_once(1, "ordinary")
    assert "too short" in decisions(rig, task.id)[0]


async def test_waves_hold_at_most_half_of_what_is_left_and_later_ones_are_tighter(rig, sim, clock):
    start(rig, clock, budget={"daily_usd": "0.40"})
    sim.slow.takes_s = 60
    ids = await park(rig, 20, DAY_S, batch="b")
    while parking.has_work(rig.db):
        await until(lambda: not parking.has_work(rig.db) or any(not job.ended_at for job in sim.slow.jobs))
        assert rig.budget.held_usd <= (Decimal("0.40") - rig.budget.spent_usd) / 2
        clock.offset_s += 60
        await until(lambda: all(job.ended_at or job.created_at > clock() - 60 for job in sim.slow.jobs))
    await finish_all(rig, ids)
    assert billed(sim) == each_once(20)
    assert [len(job.requests) for job in sim.slow.jobs] == [6, 14]


async def test_a_reply_that_a_tighter_limit_cuts_is_asked_for_again(rig, sim, clock):
    start(rig, clock, budget={"daily_usd": "0.40"})
    sim.respond = lambda request: Say("Long.", output_tokens=2000 if "row 09" in request.user_texts[0] else 9)
    tasks = await finish_all(rig, await park(rig, 10, DAY_S, batch="b"))
    assert [(task.status, task.steps) for task in tasks] == [("done", 1)] * 10
    assert [call.usage.output for call in tasks[9].calls] == [1024, 2000]


async def test_holds_outlive_midnight_and_count_against_the_new_day(rig, sim, clock):
    start(rig, clock)
    clock.set(NOON + 11.9 * HOUR_S)
    sim.slow.takes_s = HOUR_S
    ids = await park(rig, 3, DAY_S)
    await in_a_wave(rig)
    held = rig.budget.held_usd
    await rig.crash()
    clock.offset_s += HOUR_S / 2
    await until(lambda: rig.budget.held_usd == held)
    assert rig.budget.month.held_usd == held
    assert rig.budget.month.spent_usd == 0
    clock.offset_s += HOUR_S / 2
    await finish_all(rig, ids)
    assert rig.budget.spent_usd == rig.budget.month.spent_usd == sim.bill_usd > 0


async def test_other_work_cannot_spend_what_a_wave_holds_and_waits_for_it(rig, sim, clock):
    start(rig, clock, budget={"daily_usd": "0.10"})
    sim.slow.takes_s = 600
    sim.respond = lambda request: Say("Done.", output_tokens=9 if request.route == "batch" else 4600)
    ids = await park(rig, 1, budget_usd=1)
    await in_a_wave(rig)
    others = [await rig.run("Say it.", tier="budget", budget_usd=1) for _ in range(2)]
    assert sim.bill_usd + rig.budget.held_usd <= Decimal("0.10")
    assert others[-1].status == "deferred"
    assert "batch has ended" in others[-1].reason
    sim.respond = "Done."
    clock.offset_s += 600
    await rig.finish(ids[0])
    clock.offset_s += 600
    assert {task.status for task in await finish_all(rig, ids + [task.id for task in others])} == {"done"}


@BOTH
async def test_what_is_left_near_the_deadline_goes_at_once_after_its_cancellation(rig, sim, clock, api):
    start(rig, clock, api)
    sim.slow.takes_s, sim.slow.cancel_s, sim.slow.runs_anyway = math.inf, 590, 0.5
    ids = await park(rig, 4)
    await in_a_wave(rig)
    clock.offset_s += 2 * HOUR_S - 1000
    await until(lambda: sim.slow.jobs[0].cancelled_at)
    await rig.crash()
    assert sim.requests == []
    clock.offset_s += 590
    tasks = await finish_all(rig, ids)
    assert [row for row, _ in billed(sim)] == [row for row, _ in each_once(4)]
    assert sorted(route for _, route in billed(sim)) == ["batch", "batch", "ordinary", "ordinary"]
    assert all(task.status == "done" and task.updated_at < task.deadline_at for task in tasks)


@BOTH
async def test_a_row_that_errors_or_expires_is_not_charged(rig, sim, clock, api):
    start(rig, clock, api)
    faults = {"row 00": script(Status(500), "Fine."), "row 01": script(Status(400), "Fine.")}
    sim.respond = lambda request: faults.get(request.user_texts[0][:6], lambda _: "Fine.")(request)
    sim.slow.takes_s = math.inf
    ids = await park(rig, 3, 3 * DAY_S)
    await in_a_wave(rig)
    clock.offset_s += DAY_S
    await until(lambda: len(sim.slow.jobs) == 2)
    sim.slow.takes_s = 0
    await finish_all(rig, ids)
    assert billed(sim) == [("row 00", "batch"), ("row 01", "ordinary"), ("row 02", "batch")]


@BOTH
async def test_cancelling_one_task_leaves_the_others_and_keeps_its_reply(rig, sim, clock, api):
    start(rig, clock, api)
    sim.slow.takes_s = 600
    ids = await park(rig, 3)
    await in_a_wave(rig)
    assert (await rig.cancel(ids[0])).status == "cancelled"
    clock.offset_s += 600
    assert [task.status for task in await finish_all(rig, ids)] == ["cancelled", "done", "done"]
    assert (await rig.resume(ids[0])).answer == "Re: row 00"
    assert billed(sim) == each_once(3)


@BOTH
async def test_cancelling_most_cancels_the_batch_and_sends_the_rest_again(rig, sim, clock, api):
    start(rig, clock, api)
    sim.slow.takes_s = 600
    ids = await park(rig, 3)
    await in_a_wave(rig)
    for task_id in ids[1:]:
        await rig.cancel(task_id)
    await until(lambda: len(sim.slow.jobs) == 2)
    sim.slow.takes_s = 0
    assert [task.status for task in await finish_all(rig, ids)] == ["done", "cancelled", "cancelled"]
    assert billed(sim) == each_once(1)


async def test_a_reply_to_what_was_since_added_to_is_not_used(rig, sim, clock):
    start(rig, clock)
    sim.slow.takes_s, sim.respond = 600, lambda request: f"I was told {len(request.user_texts)} things."
    ids = await park(rig, 2)
    await in_a_wave(rig)
    await rig.cancel(ids[0])
    await rig.resume(ids[0], message="In French.")
    sim.slow.takes_s = 0
    assert (await finish_all(rig, ids))[0].answer == "I was told 2 things."


@BOTH
@pytest.mark.parametrize("reply", [Hang(0), Status(500)])
@pytest.mark.parametrize("took_effect", [True, False])
async def test_a_create_of_unknown_outcome_is_sent_once(rig, sim, clock, api, reply, took_effect):
    start(rig, clock, api)
    sim.slow.faults["create"].append(Fault(reply, took_effect))
    sim.slow.faults["list"].extend([Fault(Status(503))] * 2)
    await finish_all(rig, await park(rig, 2))
    assert billed(sim) == each_once(2)
    assert len(sim.slow.jobs) == 1


async def test_someone_elses_batches_are_not_taken_for_a_lost_one(rig, sim, clock):
    import anthropic

    start(rig, clock)
    sim.slow.takes_s, sim.slow.page_size = 600, 2
    sim.slow.faults["create"].append(Fault(Hang(0), took_effect=True))
    sim.slow.refuses = ["list"]
    ids = await park(rig, 1)
    await until(lambda: sim.slow.jobs)
    params = {"model": "small", "max_tokens": 9, "messages": [{"role": "user", "content": "theirs"}]}
    async with anthropic.AsyncAnthropic(base_url=sim.base_url("anthropic"), api_key="-") as other:
        for _ in range(4):
            await other.messages.batches.create(requests=[{"custom_id": "theirs", "params": params}])
    sim.slow.refuses = []
    await until(lambda: len(parking.open_waves(rig.db)[0].remote_ids) == 5)
    sim.slow.takes_s = 0
    assert (await rig.finish(ids[0])).answer == "Re: row 00"
    assert len(sim.slow.jobs) == 5


@BOTH
@pytest.mark.parametrize("faults", [[Status(403)], [Status(529)] * 3])
async def test_a_provider_that_refuses_the_route_is_asked_at_once(rig, sim, clock, api, faults):
    start(rig, clock, api)
    sim.slow.faults["create"].extend(map(Fault, faults))
    ids = await park(rig, 2)
    await finish_all(rig, ids)
    assert billed(sim) == each_once(2, "ordinary")
    assert "refused" in decisions(rig, ids[0])[-1]


async def test_a_hold_stays_while_the_provider_is_down_and_is_presumed_once_it_denies_the_batch(
    rig, sim, clock
):
    start(rig, clock)
    sim.slow.takes_s = math.inf
    (task_id,) = await park(rig, 1, 9 * DAY_S)
    await in_a_wave(rig)
    sim.slow.faults["get"].extend([Fault(Status(500))] * 10_000)
    await until(lambda: parking.open_waves(rig.db)[0].trouble_since)
    clock.offset_s += HOUR_S
    await until(lambda: rig.budget.alerts)
    await rig.ledger_service.presume_abandoned(math.inf)
    held = rig.budget.held_usd
    assert (held > 0, rig.budget.spent_usd) == (True, 0)
    sim.slow.refuses = ["get"]
    assert (await rig.finish(task_id)).status == "done"
    assert rig.budget.presumed_usd == held


@pytest.mark.parametrize(("hours", "route"), [(3, "background_2h"), (9, "background_8h"), (1, "ordinary")])
async def test_a_background_window_is_used_where_batches_are_refused(rig, sim, clock, hours, route):
    start_packaged(rig, clock, "OPENAI", "openai-responses")
    sim.slow.refuses = ["upload"]
    tasks = await finish_all(rig, await park(rig, 2, hours * HOUR_S))
    assert billed(sim) == each_once(2, route)
    assert tasks[0].calls[0].route == route
    assert all(job.data["deleted"] for job in sim.slow.jobs)


async def test_a_background_response_is_cancelled_near_the_deadline(rig, sim, clock):
    start_packaged(rig, clock, "OPENAI", "openai-responses")
    sim.slow.refuses, sim.slow.takes_s = ["upload"], math.inf
    ids = await park(rig, 1, 3 * HOUR_S)
    await in_a_wave(rig)
    clock.offset_s += 3 * HOUR_S - 400
    await finish_all(rig, ids)
    assert billed(sim) == each_once(1, "ordinary")


async def test_a_background_response_whose_id_was_lost_is_presumed_spent(rig, sim, clock):
    start_packaged(rig, clock, "OPENAI", "openai-responses")
    sim.slow.refuses = ["upload"]
    sim.slow.faults["background"].append(Fault(Hang(0), took_effect=True))
    task = await rig.finish((await park(rig, 1, 3 * HOUR_S))[0])
    assert [(call.route, call.presumed) for call in task.calls] == [
        ("background_2h", True),
        ("ordinary", False),
    ]
    assert task.cost_usd >= sim.bill_usd


async def test_after_a_batch_that_was_too_slow_a_window_is_the_better_chance(rig, sim, clock):
    start_packaged(rig, clock, "OPENAI", "openai-responses")
    sim.slow.takes_s = math.inf
    ids = await park(rig, 1, 3 * HOUR_S)
    await in_a_wave(rig)
    clock.offset_s += 3 * HOUR_S - 600
    await rig.finish(ids[0])
    sim.slow.takes_s = 0
    tasks = await finish_all(rig, ids + await park(rig, 1, DAY_S))
    assert [task.calls[0].route for task in tasks] == ["ordinary", "background_8h"]


async def test_rows_stop_at_the_cap_and_the_bill_stays_under_it(rig, sim, clock):
    start(rig, clock, budget={"daily_usd": "0.10"})
    sim.respond = Say("Done.", output_tokens=2000)
    tasks = await finish_all(rig, await park(rig, 12, DAY_S, budget_usd=1, max_steps=1))
    assert {"done", "out_of_budget"} <= {task.status for task in tasks}
    assert Decimal("0.09") < sim.bill_usd <= Decimal("0.10")


@BOTH
@pytest.mark.parametrize(("short_reads", "presumed"), [(2, 0), (99, 1)])
async def test_results_that_lack_a_reply_are_read_again(
    rig, sim, clock, monkeypatch, api, short_reads, presumed
):
    lines, reads = HttpProvider.lines, itertools.count()

    async def shortened(provider, path):
        whole = [line async for line in lines(provider, path)]
        for line in whole[next(reads) < short_reads :]:
            yield line

    monkeypatch.setattr(HttpProvider, "lines", shortened)
    start(rig, clock, api)
    tasks = [await rig.finish(task_id) for task_id in await park(rig, 2)]
    assert sum(call.presumed for task in tasks for call in task.calls) == presumed
    assert len(sim.requests) == 2 + presumed
    assert rig.budget.spent_usd >= sim.bill_usd


async def test_each_step_of_a_short_loop_waits_and_its_write_happens_once(rig, sim, clock):
    start(rig, clock, "anthropic")
    sim.respond = calls_then("Refunded.", Call("refund", {"order": "7"}))
    (task,) = await finish_all(rig, await park(rig, 1, DAY_S, kind="tool", max_steps=2))
    assert (task.answer, rig.effects) == ("Refunded.", ["refund 7"])
    assert [call.route for call in task.calls] == ["batch", "batch"]
    assert sim.requests[1].extends(sim.requests[0])


async def test_nothing_is_sent_while_the_operator_has_paused(rig, sim, clock):
    start(rig, clock)
    ids = await park(rig, 1)
    await rig.override(paused=True)
    clock.offset_s += 2 * HOUR_S
    await until(lambda: not parking.has_work(rig.db))
    assert (sim.slow.jobs, sim.requests) == ([], [])
    await rig.override(paused=False)
    await finish_all(rig, ids)
