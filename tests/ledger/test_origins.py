"""A task's origin: stored, inherited, listed, and limited."""

import time

from api_rig import http_for
from rig import calls_then, keeps_working
from tuppence.core.money import to_nanousd
from tuppence.core.origins import Origin
from tuppence.core.requests import TaskRequest
from tuppence.ledger.origins import LimitOrigin, spend_of
from tuppence.testing import Call

ORDERS = Origin("hook", "orders")


async def send(rig, task_id, origin, key=None, prompt="Is TENT-2 available?"):
    return await rig.wait(
        await rig.dispatcher.submit(task_id, TaskRequest(prompt=prompt, budget_usd=1), key, None, origin)
    )


async def test_it_is_shown_inherited_and_listed_but_no_caller_sets_it(rig, sim):
    delegates = calls_then("Seven.", Call("Task", {"goal": "Count the tents"}))
    sim.respond = lambda request: (
        "Seven." if "Count the tents" in request.user_texts[0] else delegates(request)
    )
    http = http_for(rig.start())
    hooked = await send(rig, "a", ORDERS, "one")
    assert hooked.origin == rig.reader.task(hooked.subagents[0].id).origin == ORDERS
    assert (await send(rig, "again", ORDERS, "one", "Other words")).id == "a"
    await send(rig, "b", Origin("schedule", "orders"), "one")
    await send(rig, "c", Origin(), "one")
    for origin, ids in {"person": "c", "hook": "a", "schedule:orders": "b", "hook:other": ""}.items():
        page = (await http.get("/v1/tasks", params={"origin": origin})).json()
        assert [task["id"] for task in page["tasks"]] == [*ids]
    forged = await http.post("/v1/tasks", json={"prompt": "Hello", "origin": {"type": "hook", "name": "x"}})
    assert forged.status_code == 422


async def test_its_tasks_share_its_limit(rig, sim):
    sim.respond = lambda request: keeps_working(request, 1000)
    await rig.start().ledger_service.change(LimitOrigin(ORDERS, daily_nanousd=to_nanousd("0.10")))
    tasks = [await send(rig, name, ORDERS) for name in "ab"]
    assert all("its hook's budget of $0.10" in task.reason for task in tasks)
    spent = spend_of(rig.db, ORDERS, time.time())
    assert 0 < spent.today_nanousd == to_nanousd(sum(task.cost_usd for task in tasks)) <= to_nanousd("0.10")
    assert spent.month_nanousd == spent.today_nanousd
