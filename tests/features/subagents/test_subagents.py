"""Subagents: their briefs, their money, their reports, and what reaches a person through their parent."""

import asyncio
from decimal import Decimal

import pytest

from rig import once_true, until
from tuppence.testing import Call, Hang, Price, Say, Status

REPORT = (
    "Conclusion: Seven are there.\n**Evidence:** the stock tool\nUnconfirmed: prices\nNext step: order more"
)
PER_OUTPUT_TOKEN = {"input": 0, "output": 100, "cache_read": 0, "cache_write": 0}


def task_call(goal, **more):
    return Call("CallDeferredTool", {"name": "Task", "arguments": {"goal": goal, **more}})


def is_child(request):
    return "You are a subagent" in request.user_texts[0]


def family(calls, child):
    """A parent that delegates and then answers, and a subagent that does as `child` says."""

    def respond(request):
        if not request.tools:
            return "Stopped early."
        if is_child(request):
            return child(request) if callable(child) else child
        return Say(calls=calls) if request.step == 0 else "That is all."

    return respond


def once(*calls):
    return lambda request: Say(calls=list(calls)) if request.step == 0 else REPORT


async def test_a_subagent_gets_only_its_brief_and_its_parent_only_its_report(rig, sim):
    parts = {
        "background": "A shop",
        "scope": "Tents",
        "known_facts": "None",
        "boundaries": "Read",
        "returns": "Count",
    }
    long_report = "Conclusion: " + "word " * 400 + "\nEvidence: the shelf\n" + "Details. " * 300 + "THE END"
    sim.respond = family([task_call("Count them", type="explore", **parts)], long_report)
    task = await rig.start().run("A secret of the parent's", files=[{"name": "a.txt", "content": "hello"}])

    _, child, parent = sim.requests
    assert "secret" not in child.user_texts[0] and child.user_texts[0].startswith("Goal: Count them")
    assert all(text in child.user_texts[0] for text in parts.values())
    assert "Write" not in child.tools and "refund" not in child.tools
    report = dict(line.split(": ", 1) for line in parent.tool_results[0].splitlines())
    assert [*report] == ["Status", "Conclusion", "Evidence", "Unconfirmed", "Next step", "Full report"]
    assert len(report["Conclusion"]) == 600 and "THE END" not in parent.tool_results[0]
    [subagent] = task.subagents
    assert subagent.id in report["Full report"] and rig.reader.task(subagent.id).answer == long_report
    assert rig.events(task.id, "tool_result")[0]["content"] == long_report
    assert [listed.id for listed in rig.reader.tasks(10).tasks] == [task.id]


async def test_it_shares_its_parents_workspace(rig, sim):
    sim.respond = family([task_call("Read it")], once(Call("Read", {"file_path": "a.txt"})))
    await rig.start().run(files=[{"name": "a.txt", "content": "hello"}])
    assert sim.requests[2].tool_results == ["1\thello"]


async def test_a_task_shows_what_its_subagents_and_helpers_cost(rig, sim):
    def respond(request):
        if not request.tools:
            return Say("So far, seven.", output_tokens=100)
        if is_child(request):
            return Say(REPORT, output_tokens=1000)
        return Say(calls=[task_call("One"), task_call("Two")], output_tokens=500)

    sim.price, sim.respond = Price(**PER_OUTPUT_TOKEN), respond
    task = await rig.start().run(budget_usd="0.50", max_steps=1)
    one, two = (subagent.id for subagent in task.subagents)
    assert task.cost_usd == sim.bill_usd == Decimal("0.26")
    assert {(call.task_id, call.role): str(call.cost_usd) for call in task.calls} == {
        (task.id, "main"): "0.05",
        (one, "main"): "0.10",
        (two, "main"): "0.10",
        (task.id, "helper"): "0.01",
    }
    assert rig.reader.task(one).budget_usd <= Decimal("0.45") * Decimal("0.75") / 2


async def test_one_that_runs_out_reports_what_it_did_and_did_not_check(rig, sim):
    def child(request):
        return Say(calls=[Call("stock", {"sku": f"SKU-{request.step}"})], output_tokens=300)

    sim.price = Price(**PER_OUTPUT_TOKEN)
    sim.respond = family([task_call("Check every SKU", budget_usd=0.06)], child)
    task = await rig.start().run(budget_usd="1.00")
    report = sim.requests[-1].tool_results[0]
    assert (task.status, task.subagents[0].status) == ("done", "out_of_budget")
    assert report.startswith("Status: partial (out_of_budget") and "Not checked: all else" in report
    assert 'Checked: stock {"sku":"SKU-0"}; stock {"sku":"SKU-1"}\n' in report
    assert task.subagents[0].cost_usd == Decimal("0.06")


@pytest.mark.parametrize(
    ("agent", "model"), [("explore", "cheap"), ("data-query", "cheap"), ("review", "small")]
)
async def test_its_type_decides_its_model(rig, sim, agent, model):
    cheap = sim.config()["models"]["small"] | {"id": "cheap", "usd_per_mtok": {"input": 1, "output": 1}}
    sim.respond = family([task_call("Look", type=agent)], REPORT)
    rig.start({"models": {"cheap": cheap}, "tiers": {"budget": ["cheap"], "standard": ["small"]}})
    await rig.run(tier="standard")
    assert [request.model for request in sim.requests[:3]] == ["small", model, "small"]


async def test_depth_and_fan_out_are_bounded_and_waiting_parents_take_no_slot(rig, sim):
    sim.respond = lambda request: (
        REPORT if request.step else Say(calls=[task_call(f"Part {n}") for n in range(3)])
    )
    rig.start(
        {"subagents": {"max_parallel": 2}, "server": {"max_running": 1}, "policies": {"degradation": "off"}}
    )
    task = await rig.run(budget_usd="1.50")
    children = [rig.reader.task(each.id) for each in task.subagents]
    grandchildren = [rig.reader.task(each.id) for child in children for each in child.subagents]
    assert (task.status, len(children), len(grandchildren)) == ("done", 2, 4)
    assert not any(each.subagents for each in grandchildren) and sim.peak_in_flight == 1
    assert "at most 2 subagents" in sim.requests[-1].tool_results[2]


async def test_siblings_run_side_by_side_each_on_a_loop_of_its_own_which_then_goes(rig, sim):
    parts = [task_call(f"Part {n}") for n in range(3)]
    sim.respond = family(parts, lambda _: once_true(lambda: sim.peak_in_flight >= 3, REPORT))
    task = await rig.start({"server": {"spare_loop_idle_s": 0.01}}).run(budget_usd="1")
    assert sorted(each.loop for each in task.subagents) == ["Loop-2", "Loop-3", "Loop-4"]
    assert sim.peak_in_flight == 3
    await asyncio.sleep(0.05)
    assert await rig.dispatcher.spare_loops() == []


async def test_its_approvals_are_asked_through_its_parent_one_at_a_time(rig, sim):
    def child(request):
        return once(Call("wipe", {"table": request.user_texts[0][6]}))(request)

    sim.respond = family([task_call("a"), task_call("b")], child)
    task = await rig.start().run(budget_usd="1")
    assert (task.status, task.question.tool, task.question.arguments) == ("waiting", "wipe", {"table": "a"})
    task = await rig.answer(task.id, True)
    assert (task.question.arguments, rig.effects) == ({"table": "b"}, ["wipe a"])
    await rig.answer(task.id, False)
    assert rig.effects == ["wipe a"] and sim.requests[-1].tool_results[1].startswith("Status: ")


@pytest.mark.parametrize("happened", [True, False])
async def test_a_crash_in_its_write_stops_the_parent_until_a_person_says(rig, sim, happened):
    sim.respond = family([task_call("Refund it")], once(Call("refund", {"order": "7"})))
    (hold := rig.folder / "hold").touch()
    task_id = await rig.start().submit()
    await until(lambda: rig.effects)
    await rig.crash()
    hold.unlink()
    task = await rig.wait(task_id)
    assert (task.status, task.question.type, task.question.tool) == (
        "needs_human",
        "unknown_outcome",
        "refund",
    )
    task = await rig.resume(task_id, happened=happened)
    assert (task.status, len(task.subagents), len(rig.effects)) == ("done", 1, 1 if happened else 2)


async def test_cancelling_the_parent_cancels_it(rig, sim):
    sim.respond = family([task_call("Wait")], Hang())
    task_id = await rig.start().submit()
    await until(lambda: len(sim.requests) == 2)
    task = await rig.cancel(task_id)
    assert (task.status, (await rig.wait(task.subagents[0].id)).status) == ("cancelled", "cancelled")
    assert sim.bill_usd <= rig.budget.spent_usd + rig.budget.held_usd


async def test_the_parent_is_deferred_while_it_is(rig, sim):
    sim.respond = family([task_call("Look")], Status(429))
    rig.start({"retries": {"model": 0}, "deferral": {"first_s": 0.3}})
    task = await rig.run()
    assert task.status == "deferred" and task.subagents[0].id in task.reason
    sim.respond = family([], REPORT)
    assert (await rig.finish(task.id)).status == "done"
    assert (
        sim.requests[-1]
        .tool_results[0]
        .startswith("Status: done\nConclusion: Seven are there.\nEvidence: the stock")
    )
