import asyncio
from datetime import datetime
from decimal import Decimal
from functools import partial

import pytest

from rig import calls_then, keeps_working, once_true, until
from tuppence.core.errors import InvalidRequest
from tuppence.testing import (
    Call,
    CutOff,
    Hang,
    Price,
    Reset,
    Say,
    Status,
    StreamError,
    Tokens,
    script,
    text_of_tokens,
)

APIS = ["anthropic", "openai-responses", "openai-chat"]
OUTPUT_ONLY = {"input": 0, "cache_read": 0, "cache_write": 0, "output": 100}
"""At this price a call limited to 1,000 tokens can cost exactly $0.10."""
DIME_CALLS = {"models": {"small": {"usd_per_mtok": OUTPUT_ONLY}}, "loop": {"answer_tokens": 1000}}


def model(name, price, **more):
    return {name: {"provider": "sim", "id": name, "usd_per_mtok": price, **more}}


@pytest.mark.parametrize("api", APIS)
async def test_fifty_runaway_tasks_spend_nearly_all_of_the_cap_and_no_more(rig, sim, api):
    sim.respond = partial(keeps_working, output_tokens=1500)
    rig.start(api=api)
    tasks = await asyncio.gather(*(rig.run(max_steps=1000, budget_usd=5) for _ in range(50)))
    assert {task.status for task in tasks} == {"out_of_budget"} and all(task.answer for task in tasks)
    assert Decimal("1.98") <= sim.bill_usd == rig.budget.spent_usd <= 2
    assert sum(task.cost_usd for task in tasks) == sim.bill_usd and rig.budget.held_usd == 0


async def test_only_as_many_calls_are_in_flight_as_the_money_left_covers(rig, sim):
    sim.price, reply = Price(**OUTPUT_ONLY), Say("Yes.", output_tokens=100, delay_s=0.1)
    sim.respond = lambda _: once_true(lambda: len(sim.requests) >= 2, reply)
    rig.start(DIME_CALLS | {"budget": {"daily_usd": 0.25}})
    tasks = await asyncio.gather(*(rig.run() for _ in range(8)))
    assert [task.status for task in tasks] == ["done"] * 8
    assert sim.peak_in_flight == 2 and sim.bill_usd == Decimal("0.08")


async def test_holds_cancelled_before_sending_are_free_again(rig, sim):
    rig.start(DIME_CALLS | {"budget": {"daily_usd": 1}})
    commit, on_its_way = rig.line.commit, asyncio.Event()

    async def slow_reply(message):
        receipt = await commit(message)
        await on_its_way.wait()
        return receipt

    rig.line.commit = slow_reply
    ids = [await rig.submit() for _ in range(10)]
    await until(lambda: rig.budget.held_usd == 1)
    for task_id in ids:
        await rig.dispatcher.cancel(task_id)
    on_its_way.set()
    assert {(await rig.wait(task_id)).status for task_id in ids} == {"cancelled"}
    assert (rig.budget.spent_usd, rig.budget.held_usd, sim.requests) == (0, 0, [])


async def test_a_task_waiting_for_its_turn_can_be_cancelled(rig, sim):
    sim.respond = Hang()
    rig.start(DIME_CALLS | {"budget": {"daily_usd": 0.15}})
    await rig.submit()
    waiting = await rig.submit()
    await until(lambda: sim.requests and len(rig.line.commits) == 2)
    task = await rig.cancel(waiting)
    assert (task.status, task.cost_usd, len(sim.requests)) == ("cancelled", 0, 1)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize(
    "fault", [CutOff(Say("The answer is 4")), Reset(Say("The answer is 4")), StreamError(), Hang()]
)
async def test_a_reply_that_breaks_off_is_presumed_spent_and_is_no_answer(rig, sim, api, fault):
    sim.respond = script(fault, "The answer is 42.")
    task = await rig.start({"providers": {"sim": {"timeout_s": 0.5}}}, api=api).run()
    lost = task.calls[0]
    assert (task.answer, task.steps) == ("The answer is 42.", 1)
    assert lost.presumed and lost.usage is None and lost.cost_usd == rig.budget.presumed_usd
    assert sim.bill_usd <= rig.budget.spent_usd


@pytest.mark.parametrize(("status", "presumed"), [(429, False), (500, False), (529, False), (504, True)])
async def test_an_error_status_releases_the_hold_unless_a_gateway_timed_out(rig, sim, status, presumed):
    sim.respond = script(Status(status), "Yes.")
    task = await rig.start().run()
    assert task.status == "done" and [call.presumed for call in task.calls] == [True] * presumed + [False]


async def test_a_step_limit_keeps_what_was_found_and_can_be_raised(rig, sim):
    sim.respond = keeps_working
    task = await rig.start().run(max_steps=2)
    assert (task.status, task.steps, task.answer) == ("stopped", 2, "Seven of each are in stock so far.")
    assert [call.role for call in task.calls] == ["main", "main", "helper"]
    assert "SKU-1: 7 in stock" in sim.requests[-1].user_texts[0]

    assert (await rig.resume(task.id)).cost_usd == task.cost_usd
    with pytest.raises(InvalidRequest, match="new total"):
        await rig.resume(task.id, max_steps=2)
    sim.respond = "Both are in stock."
    task = await rig.resume(task.id, max_steps=3, message="That is enough.")
    assert (task.status, task.steps, task.answer) == ("done", 3, "Both are in stock.")
    assert sim.requests[-1].extends(sim.requests[1])
    assert sim.requests[-1].user_texts[-1] == "That is enough.\n\nLimits in all: 3 steps, $0.50."


async def test_a_task_out_of_its_own_money_can_still_pay_for_its_summary(rig, sim):
    sim.respond = partial(keeps_working, output_tokens=2000)
    task = await rig.start().run(max_steps=100, budget_usd="0.20")
    assert (task.status, task.answer) == ("out_of_budget", "Seven of each are in stock so far.")
    assert Decimal("0.16") < task.cost_usd <= Decimal("0.20")

    sim.respond = "Finished."
    assert (await rig.resume(task.id, budget_usd="0.40")).answer == "Finished."


async def test_with_no_money_for_a_summary_the_journal_gives_the_partial_answer(rig, sim):
    sim.price, sim.respond = Price(**OUTPUT_ONLY), partial(keeps_working, output_tokens=1000)
    task = await rig.start(DIME_CALLS | {"budget": {"daily_usd": 0.2}}).run(budget_usd=1)
    assert task.status == "out_of_budget" and "the day's budget of $0.20" in task.reason
    assert "SKU-0: 7 in stock" in task.answer and "SKU-1: 7 in stock" in task.answer


async def test_the_output_limit_shrinks_to_what_is_left_and_then_a_cheaper_model_takes_over(rig, sim):
    cheap = {"input": 0, "output": 1, "cache_write": 0}
    config = {
        "models": model("dear", OUTPUT_ONLY) | model("cheap", cheap),
        "tiers": {"frontier": ["dear"], "budget": ["cheap"]},
    }
    rig.start(config)
    await rig.run(tier="frontier", budget_usd="0.03", kind="simple")
    task = await rig.run(tier="frontier", budget_usd="0.02", kind="simple")
    assert [(r.model, r.max_output_tokens) for r in sim.requests] == [("dear", 300), ("cheap", 4096)]
    assert task.model == "cheap" and "dear is not affordable" in rig.events(task.id, "routed")[-1]["reason"]


@pytest.mark.parametrize("api", ["anthropic", "openai-responses"])
async def test_a_call_that_only_a_loose_bound_blocks_is_counted_by_the_provider(rig, sim, api):
    task = await rig.start(api=api).run(text_of_tokens(10_000), kind="simple", budget_usd="0.06")
    assert task.status == "done" and len(sim.count_requests) == 1
    assert sim.bill_usd <= Decimal("0.06") and rig.budget.alerts == []


async def test_at_the_cap_only_text_tasks_run_and_only_locally(rig, sim):
    rig.start({"budget": {"daily_usd": 0}, "tiers": {"local": ["embedded"]}}, tools=None)
    text, tools = await rig.run("Summarise this: it rained."), await rig.run("Email the supplier about it")
    assert (text.status, text.model, text.cost_usd) == ("done", "embedded", 0)
    assert "small is not affordable" in text.notices[0]
    assert (tools.status, sim.requests) == ("out_of_budget", [])


async def test_the_embedded_model_is_not_used_while_a_better_one_is_affordable(rig, sim):
    task = await rig.start({"tiers": {"local": ["embedded"]}}, tools=None).run("Summarise this: it rained.")
    assert (task.model, task.notices, rig.engine.prompts) == ("small", [], [])


async def test_a_refused_key_is_not_hidden_behind_the_embedded_model(rig, sim):
    sim.respond = Status(401)
    task = await rig.start({"tiers": {"local": ["embedded"]}}, tools=None).run("Summarise this: it rained.")
    assert task.status == "failed" and "the key in SIM_KEY was refused" in task.reason
    assert len(sim.requests) == 1 and [alert.kind for alert in rig.budget.alerts] == ["bad_key"]


@pytest.mark.parametrize(
    ("write_tools", "offered"),
    [(False, ["Glob", "Grep", "Read"]), (True, ["Edit", "Glob", "Grep", "Read", "Write"])],
)
async def test_alone_the_embedded_model_gets_write_tools_only_by_opting_in(rig, write_tools, offered):
    rig.start(
        {"tiers": {"local": ["embedded"], "budget": []}, "embedded": {"write_tools": write_tools}}, tools=None
    )
    await rig.run("What is here?", workspace=str(rig.folder))
    assert [tool.name for tool in rig.engine.prompts[0].tools] == offered


async def test_a_priced_tool_takes_a_hold_and_stays_within_the_limit(rig, sim):
    sim.respond = calls_then("Three papers.", *(Call("scholar", {"query": query}) for query in "abc"))
    task = await rig.start().run(budget_usd="0.10")
    assert (task.status, rig.effects) == ("out_of_budget", ["scholar a", "scholar b"])
    task = await rig.resume(task.id, budget_usd="0.30")
    assert (task.answer, len(rig.effects)) == ("Three papers.", 3)
    assert task.cost_usd == sim.bill_usd + Decimal("0.12")


async def test_usage_above_its_hold_is_charged_in_full_and_raises_an_alert(rig, sim):
    sim.respond = Say("Yes.", tokens=Tokens(input=50_000, cache_write=0, cache_read=0, output=2))
    task = await rig.start().run()
    assert task.cost_usd == sim.bill_usd and [alert.kind for alert in rig.budget.alerts] == ["overrun"]


async def test_a_task_that_ran_out_before_midnight_goes_on_after_it(rig, sim):
    now = [datetime.fromisoformat("2027-03-01T23:50+09:00").timestamp()]
    sim.price, sim.respond = Price(**OUTPUT_ONLY), Say("Yes.", output_tokens=1000)
    rig.start(DIME_CALLS | {"budget": {"daily_usd": 0.1, "timezone": "Asia/Tokyo"}}, clock=lambda: now[0])
    first, second = await rig.run(), await rig.run()
    assert (first.status, second.status) == ("done", "out_of_budget")
    now[0] += 11 * 60
    assert (await rig.resume(second.id)).status == "done"
    assert (rig.budget.spent_usd, rig.budget.month.spent_usd) == (Decimal("0.10"), Decimal("0.20"))
