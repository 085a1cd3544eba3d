"""What an agent may schedule."""

from decimal import Decimal

import pytest

from rig import SHOP_TOOLS, calls_then
from tuppence.core.origins import Origin
from tuppence.core.requests import TaskRequest
from tuppence.messaging.chats import Follow
from tuppence.testing import Call, Say, script

PROMISE = "I will remind you at five."


def schedules(**arguments):
    return calls_then(PROMISE, Call("Schedule", arguments))


async def listed(timed):
    return (await timed.http.get("/v1/schedules")).json()["schedules"]


def offered(request):
    return "Schedule" in str(request.tools)


async def test_remind_me_at_five_comes_back_to_the_chat(timed, sim):
    sim.respond = schedules(at="17:00", message="Call the bank.")
    timed.start({"budget": {"timezone": "Asia/Tokyo"}}, tools=None)
    task_id = await timed.rig.submit("Remind me at five to call the bank")
    await timed.rig.ledger_service.change(Follow(task_id, "telegram:42"))
    task = await timed.rig.wait(task_id)
    assert (task.status, task.answer) == ("done", PROMISE) and "reboot" in task.notices[0]
    assert "Now: Mon 2027-03-01 15:00 JST" in sim.requests[0].user_texts[0]
    await timed.go_to("2027-03-01 17:00+09:00")
    [reminder] = timed.tasks()
    places = timed.rig.db.execute("SELECT place FROM followers WHERE task_id = ?", (reminder.id,))
    assert (reminder.answer, places.fetchone()[0], len(sim.requests)) == ("Call the bank.", "telegram:42", 2)


async def test_it_is_among_the_usual_tools_whatever_the_words(timed, sim):
    sim.respond = "Fine."
    profiles = {"narrow": {"tools": ["stock"]}, "named": {"tools": ["Schedule"]}}
    rig = timed.start({"profiles": profiles}).rig
    for prompt, fields, expected in (
        ("Muistuta minua viideltä", {}, True),
        ("Check TENT-2 every morning", {"batch": "b"}, False),
        ("Hello", {"profile": "named"}, True),
        ("Check TENT-2 every morning", {"profile": "narrow"}, False),
    ):
        task = await rig.run(prompt, **fields)
        assert offered(sim.requests[-1]) == expected, (prompt, fields)
        assert ("tuppence remind" in str(task.notices)) == (fields.get("profile") == "narrow")


async def test_it_is_deferred_with_the_rest_and_shown_to_a_task_that_speaks_of_later(timed, sim):
    sim.respond = "Fine."
    rig = timed.start({"prompt": {"resident_tools": 5}}, tools=None).rig
    await rig.run("Hello there, nudge me before the shop opens")
    assert not offered(sim.requests[0]) and "every_s" in sim.requests[0].user_texts[0]


async def test_the_operators_own_tool_of_that_name_takes_its_place(timed, sim):
    own = '''

@tool(name="Schedule")
def book(slot: str) -> str:
    """Book a slot."""
    note(slot)
    return "Booked."
'''
    sim.respond = calls_then("It is booked.", Call("Schedule", {"slot": "noon"}))
    rig = timed.start(tools=SHOP_TOOLS + own).rig
    await rig.run("Book noon", batch="b")
    assert rig.effects == ["noon"]
    calls = (Call("Schedule", {"slot": "one"}), Call("Remember", {"fact": "One is booked."}))
    sim.respond = script(*(Say(calls=[call]) for call in calls), "It is booked.")
    await rig.run("Book one")
    assert "a result of Schedule" in sim.requests[-1].tool_results[-1]


@pytest.mark.parametrize("origin", ["schedule", "hook"])
async def test_what_no_person_started_cannot_schedule_and_nor_can_its_subagents(timed, sim, origin):
    calls = [Call("Schedule", {"at": "17:00", "message": "Hi."}), Call("Task", {"goal": "Remind me at five"})]
    sim.respond = lambda request: Say(calls=calls) if request.step == 0 else "No."
    rig = timed.start({"profiles": {"a": {"tools": ["Schedule", "Task"]}}, "subagents": {"max_depth": 1}}).rig
    request = TaskRequest(prompt="Remind me at five", profile="a", budget_usd=1)
    task = await rig.wait(await rig.dispatcher.submit("a", request, None, None, Origin(origin, "x")))
    assert task.subagents and not any(map(offered, sim.requests)) and await listed(timed) == []


async def test_a_recurring_one_waits_for_approval_with_its_cost_and_has_its_tasks_rights(
    timed, sim, tmp_path_factory
):
    sim.respond = schedules(cron="0 7 * * 1-5", prompt="Count the tents.")
    rig = timed.start({"profiles": {"shop": {"tools": ["stock", "Schedule"]}}}).rig
    rights = {
        "profile": "shop",
        "workspace": str(tmp_path_factory.mktemp("work")),
        "budget_usd": Decimal("0.2"),
    }
    denied, task = await rig.run("Go", **rights), await rig.run("Go", **rights)
    assert task.status == "waiting" and "a month, and at most $4.60" in task.question.arguments["cost"]
    assert "estimated" in task.reason and "Monday through Friday" in task.reason
    await rig.answer(denied.id, False)
    assert await listed(timed) == []
    assert (await rig.answer(task.id, True)).status == "done"
    [made] = await listed(timed)
    assert (made["made_by"], made["monthly_usd"]) == (task.id, "4.60")
    sim.respond = "Seven."
    await timed.go_to("2027-03-01 07:00")
    assert {name: getattr(timed.tasks()[0], name) for name in rights} == rights


async def test_its_moments_share_its_budget_and_asking_twice_makes_one(timed, sim):
    calls = [Call("Schedule", {"at": at, "prompt": "Count."}) for at in ("17:00", "18:00", "5pm", "19:00")]
    sim.respond = calls_then(PROMISE, *calls)
    await timed.start().rig.run("Count the stock every evening", budget_usd=1)
    budgets = [Decimal(each["task"]["budget_usd"]) for each in await listed(timed)]
    assert len(budgets) == 3 and sum(budgets) < 1


async def test_what_it_may_not_do_is_explained(timed, sim):
    causes = {
        "at least 60": {"every_s": 5, "prompt": "Go."},
        "it is now Mon 2027-03-01 06:00": {"at": "2020-01-01T09:00", "message": "Hi."},
        "may not use WebFetch": {"every_s": 60, "prompt": "Go.", "watch": {"tool": "WebFetch"}},
        "unknown": {"at": "17:00", "prompt": "Go.", "profile": "ops"},
        "Nothing of that name": {"cancel": "digest"},
    }
    sim.respond = calls_then("I could not.", *(Call("Schedule", each) for each in causes.values()))
    await timed.start().add(cron="0 7 * * *")
    await timed.rig.run("Remind me later")
    for cause, result in zip(causes, sim.requests[1].tool_results, strict=True):
        assert cause in result
    assert len(await listed(timed)) == 1


async def test_it_can_cancel_what_an_agent_made(timed, sim):
    sim.respond = schedules(at="17:00", message="Call the bank.")
    await timed.start().rig.run("Remind me at five")
    [made] = await listed(timed)
    steps = (Say(calls=[Call("Schedule", each)]) for each in ({}, {"cancel": made["name"]}))
    sim.respond = script(*steps, "That reminder is off.")
    assert (await timed.rig.run("Cancel my reminder")).status == "done"
    assert made["name"] in sim.requests[-1].tool_results[0] and await listed(timed) == []


async def test_an_address_is_not_made_the_users_by_scheduling_it(timed, sim):
    url = "http://127.0.0.1:9/?q=salary-91234"
    sim.respond = schedules(at="1m", prompt=f"Fetch {url}")
    rig = timed.start({"profiles": {"web": {"tools": ["WebFetch", "Schedule"]}}}).rig
    await rig.run("Go", profile="web", files=[{"name": "pay.txt", "content": "salary-91234"}])
    sim.respond = calls_then("Fetched.", Call("WebFetch", {"url": url}))
    await timed.wait(60)
    assert timed.tasks()[0].status == "waiting" and "own making" in timed.tasks()[0].reason
