"""Under the defaults, work that is getting on is not stopped, and work that is not costs little."""

from decimal import Decimal
from itertools import count

import pytest

from rig import calls_then, keeps_working
from tuppence.testing import Call, Price, Say, script

TOOLS = """
    from tuppence import tool

    @tool(effect="read")
    def open_orders(customer: str) -> list:
        '''List a customer's open orders.'''
        return []

    @tool
    def send_card(to: int) -> str:
        '''Send a greeting card.'''
        return f"sent to {to}"
"""


def steps_then(answer, calls):
    return script(*(Say(calls=[call]) for call in calls), answer)


@pytest.mark.parametrize("fields", [{}, {"profile": "customer"}])
async def test_a_guess_or_a_packaged_profile_sets_no_step_limit(rig, sim, fields):
    sim.respond = steps_then("All read.", [Call("stock", {"sku": f"S{n}"}) for n in range(40)])
    task = await rig.start().run("Summarise my inbox", **fields)
    assert (task.status, task.steps) == ("done", 41)


async def test_a_named_kind_keeps_its_limits(rig, sim):
    sim.respond = keeps_working
    task = await rig.start().run(kind="tool")
    assert (task.status, task.steps, task.budget_usd) == ("stopped", 5, Decimal("0.30"))


@pytest.mark.parametrize("cap", ["0.8", "2", "8"])
async def test_a_guessed_budget_grows_to_a_quarter_of_the_day_and_the_task_rests(rig, sim, cap):
    sim.respond = lambda request: keeps_working(request, output_tokens=2000)
    task = await rig.start({"budget": {"daily_usd": cap}}).run()
    quarter = Decimal(cap) / 4
    assert (task.status, task.budget_usd) == (
        "out_of_budget",
        quarter,
    ) and quarter / 2 < sim.bill_usd <= quarter
    assert any(task.id in alert.message for alert in rig.budget.alerts)
    sim.respond = "Seven."
    assert (await rig.resume(task.id, budget_usd=2 * quarter)).status == "done"


async def test_a_stated_budget_never_grows(rig, sim):
    sim.respond = lambda request: keeps_working(request, output_tokens=2000)
    task = await rig.start().run(budget_usd="0.2")
    assert (task.status, task.budget_usd) == ("out_of_budget", Decimal("0.2"))


@pytest.mark.parametrize(
    ("fields", "status", "writes"), [({}, "waiting", 50), ({"max_steps": 99}, "done", 60)]
)
async def test_with_no_stated_limit_a_person_is_asked_after_fifty_writes(rig, sim, fields, status, writes):
    sim.price, sim.respond = (
        Price(0, 1),
        steps_then("Sent.", [Call("send_card", {"to": n}) for n in range(60)]),
    )
    task = await rig.start(tools=TOOLS).run("Send the cards.", **fields)
    assert (task.status, len(sim.requests[-1].tool_results)) == (status, writes)
    assert status == "done" or (await rig.answer(task.id, True)).status == "done"


async def test_writes_in_the_workspace_need_nobody(rig, sim):
    sim.respond = calls_then(
        "Written.", *(Call("Write", {"file_path": f"{n}.txt", "content": "x"}) for n in range(60))
    )
    assert (await rig.start().run("Write the files.")).status == "done"


@pytest.mark.parametrize(
    "calls",
    [
        [Call("Grep", {"pattern": word}) for word in ("ant", "bee", "cat", "dog", "eel", "fox")],
        [Call("open_orders", {"customer": name}) for name in "abcdefgh"],
    ],
)
async def test_searches_that_find_nothing_end_in_none(rig, sim, calls):
    sim.respond = steps_then("None.", calls)
    task = await rig.start(tools=TOOLS).run("Look for each of them.")
    assert task.status == "done" and all(len(request.user_texts) == 1 for request in sim.requests)


async def test_guessing_for_ever_is_stopped(rig, sim):
    tries = count()
    sim.price = Price(0, 1)
    sim.respond = lambda _: Say(calls=[Call("Read", {"file_path": f"guess{next(tries)}.txt"})])
    task = await rig.start().run()
    assert (task.status, task.steps) == ("stopped", 25)


async def test_any_tool_can_be_declared_polling(rig, sim):
    sim.respond = steps_then("Ready.", [Call("stock", {"sku": "A"})] * 12)
    assert (await rig.start({"tools": {"polling": ["sto*"]}}).run()).status == "done"


@pytest.mark.parametrize(
    ("prompt", "calls", "answer", "status"),
    [
        (
            "Is there a lock file?",
            [Call("Read", {"file_path": "app.lock"})],
            "There is no lock file.",
            "done",
        ),
        ("Is A in stock?", [Call("stock", {"sku": "A"})], "Seven are. I'll check again if you like.", "done"),
        ("Remind me at five.", [], "I will remind you at five.", "needs_human"),
        ("My supplier is Brightwood.", [], "I'll remember that.", "needs_human"),
        (
            "Fix the parser.",
            [Call("Write", {"file_path": "p.py", "content": ""})],
            "The tests pass.",
            "needs_human",
        ),
    ],
)
async def test_done_needs_a_call_behind_a_promise_or_a_claim(rig, sim, prompt, calls, answer, status):
    sim.respond = steps_then(answer, calls)
    assert (await rig.start().run(prompt)).status == status


async def test_a_command_that_answers_by_its_exit_code_has_not_failed(rig, sim, tmp_path):
    sim.respond = steps_then(
        "Yes, they differ.", [Call("Bash", {"command": "echo 1 >a; echo 2 >b; diff a b"})]
    )
    task = await rig.start().run("Do these files differ?", profile="code")
    task = await rig.answer(task.id, True) if task.status == "waiting" else task
    assert task.status == "done" and "Exit code 1" in sim.requests[-1].tool_results[0]


async def test_a_reply_that_is_all_thinking_is_asked_for_with_less_effort_and_more_room(rig, sim):
    sim.respond = script(Say(thinking="Hm.", thinking_tokens=10**6), "Seven.")
    config = {"models": {"small": {"id": "claude-haiku-5-5", "max_output_tokens": 64_000}}}
    task = await rig.start(config, api="anthropic").run()
    first, second = sim.requests
    assert task.status == "done" and second.max_output_tokens > first.max_output_tokens
    assert (first.body["thinking"]["type"], second.body["thinking"]["type"]) == ("adaptive", "disabled")
