"""No effect happens twice, whoever in a task's family asks for it."""

import asyncio

import pytest

from api_rig import http_for
from rig import until
from tuppence.core.errors import ConfigError, Conflict
from tuppence.features.lessons.store import AddLesson
from tuppence.features.lessons.views import NewLesson
from tuppence.testing import Call, Say, script
from tuppence.upkeep.retention import Prune

TOOLS = """
import time
from decimal import Decimal
from pathlib import Path

from tuppence import ToolError, tool

HERE = Path(__file__).parent


def note(line):
    with (HERE / "effects.log").open("a") as log:
        log.write(line + "\\n")
    while (HERE / "hold").exists():
        time.sleep(0.01)


@tool
def refund(order: int, note_: str = "", amount: float = 5) -> str:
    if order == 0:
        raise ToolError("There is no such order.")
    note(f"refund {order}")
    return {}["receipt"] if order == 13 else f"refunded {order}"


@tool(once_per=["order"])
def payout(order: str, note_: str = "") -> str:
    note(f"payout {order}")
    return {}["receipt"] if order == "13" else f"paid {order}"


@tool(repeatable=True)
def click(button: str) -> str:
    note(f"click {button}")
    assert button != "stuck"
    return f"page {time.monotonic()}"


@tool
def pay(amount: Decimal, version: str = "") -> str:
    note(f"pay {amount} {version}")
    return "paid"


@tool(effect="read", cost_usd=0.04)
def lookup() -> str:
    note("lookup")
    raise ConnectionResetError


@tool
def switch(on: bool) -> str:
    note(f"switch {on}")
    return f"it is {on}"
"""


def calls(*steps):
    return script(*(Say(calls=step if isinstance(step, list) else [step]) for step in steps), "That is all.")


def refund(order=52, **more):
    return Call("refund", {"order": order, **more})


def payout(order="A-1", **more):
    return Call("payout", {"order": order, **more})


@pytest.fixture
def shop(rig):
    return rig.start({"budget": {"daily_usd": 20}}, tools=TOOLS)


async def test_a_repeat_is_not_run_and_a_model_that_insists_meets_a_person_once(shop, sim):
    sim.respond = calls([refund(), refund(), refund()], refund(amount=5.0, note_=None), refund(), refund())
    task = await shop.run()
    assert (task.status, task.question.tool, task.steps) == ("waiting", "refund", 2)
    assert (
        sim.requests[1].tool_results[1].startswith("Not run")
        and "refunded 52" in sim.requests[1].tool_results[1]
    )
    assert (await shop.answer(task.id, False)).status != "waiting" and shop.effects == ["refund 52"]


async def test_a_switch_can_go_on_again_and_one_approval_covers_the_rest(shop, sim):
    on, off = (Call("switch", {"on": value}) for value in (True, False))
    sim.respond = calls(on, off, on, on, off, on)
    task = await shop.run()
    assert "for the rest of this task" in task.reason and shop.effects == ["switch True", "switch False"]
    assert shop.events(task.id, "tool_result")[2]["status"] == "refused"
    assert (await shop.answer(task.id, True)).status == "done" and len(shop.effects) == 5


async def test_what_is_repeatable_or_inside_the_workspace_runs_again_unasked(shop, sim):
    write = Call("Write", {"file_path": "a.txt", "content": "a"})
    sim.respond = calls(*[Call("click", {"button": "next"})] * 3, write, write)
    assert (await shop.run()).status == "done" and shop.effects == ["click next"] * 3
    assert all(result.startswith("Wrote") for result in sim.requests[-1].tool_results[3:])


async def test_a_new_turn_starts_afresh_but_once_per_holds_across_tasks_and_retention(shop, sim):
    for order, thread in (("A-1", "t"), (" a-1", "t"), ("A-1", None)):
        sim.respond = calls([refund(), payout(order, note_=str(thread))])
        assert (await shop.run(thread=thread)).status == "done"
    assert (
        "in an earlier task" in sim.requests[-1].tool_results[-1]
        and "paid A-1" in sim.requests[-1].tool_results[-1]
    )
    await shop.ledger_service.change(Prune(float("inf")))
    sim.respond = calls(payout(), payout("A-2"))
    await shop.run()
    assert [each for each in shop.effects if "payout" in each] == ["payout A-1", "payout A-2"]
    assert shop.effects.count("refund 52") == 3


async def test_a_doubt_outlasts_a_new_turn_until_a_person_has_spoken(shop, sim):
    async def turn(*steps):
        sim.respond = calls(*steps)
        return await shop.run(thread="t")

    await turn(refund(13))
    assert (await turn(refund(52))).status == "done"
    task = await turn(refund(13, note_="again"))
    assert (task.status, shop.effects) == ("waiting", ["refund 13", "refund 52"])
    await shop.answer(task.id, True)
    assert shop.effects.count("refund 13") == 2


async def test_a_repeatable_tool_waits_once_after_a_doubt(shop, sim):
    sim.respond = calls(*(Call("click", {"button": name}) for name in ("stuck", "next", "next")))
    task = await shop.run()
    assert (task.status, shop.effects) == ("waiting", ["click stuck"])
    await shop.answer(task.id, True)
    assert shop.effects.count("click next") == 2


async def test_another_spelling_of_a_number_is_the_same_write_but_not_of_a_text(shop, sim):
    spellings = [(5, "1.1"), ("5.00", "1.1"), (5, "1.10")]
    sim.respond = calls(*(Call("pay", {"amount": amount, "version": text}) for amount, text in spellings))
    await shop.run()
    assert shop.effects == ["pay 5 1.1", "pay 5 1.10"]


async def test_a_costly_tool_that_breaks_is_not_paid_for_again_and_again(rig, sim):
    sim.respond = calls(Call("lookup"))
    await rig.start(tools=TOOLS).run()
    assert rig.effects == ["lookup"]


async def test_tasks_that_race_for_one_effect_make_it_once(shop, sim):
    sim.respond = lambda r: "That is all." if r.step else Say(calls=[payout(note_=r.user_texts[0][:6])])
    (hold := shop.folder / "hold").touch()
    ids = [await shop.submit(f"Task {number}") for number in range(8)]
    await until(lambda: len(sim.requests) == 8 and shop.effects)
    await asyncio.sleep(0.2)
    hold.unlink()
    assert {(await shop.wait(each)).status for each in ids} == {"done"} and shop.effects == ["payout A-1"]
    assert all("paid A-1" in request.tool_results[0] for request in sim.requests[8:])


async def test_after_an_exception_any_call_of_that_tool_waits(shop, sim):
    sim.respond = calls(refund(13), refund(14), refund(15), refund(13, note_="again"))
    task = await shop.run()
    assert (task.status, task.question.arguments, shop.effects) == ("waiting", {"order": 14}, ["refund 13"])
    assert "nobody knows" in sim.requests[1].tool_results[0] and "nobody knows" in task.notices[0]
    task = await shop.answer(task.id, True)
    assert task.question.arguments["order"] == 13 and shop.effects == ["refund 13", "refund 14", "refund 15"]


async def test_the_tools_own_word_leaves_no_doubt_and_a_doubt_about_once_per_reaches_other_tasks(shop, sim):
    sim.respond = calls(refund(0), refund(1), payout("13"))
    await shop.run()
    sim.respond = calls(payout("14"), payout("13"))
    assert (await shop.run()).status == "waiting" and shop.effects == ["refund 1", "payout 13", "payout 14"]


@pytest.mark.parametrize(("order", "status"), [(52, "done"), (13, "waiting")])
async def test_a_parent_shares_its_subagents_record(shop, sim, order, status):
    def respond(request):
        if "Settle it" in request.user_texts[0]:
            return "CANNOT: tell more." if request.step else Say(calls=[refund(order)])
        steps = [Say(calls=[Call("Task", {"goal": "Settle it"})]), Say(calls=[refund(order)]), "That is all."]
        return steps[request.step]

    sim.respond = respond
    assert (await shop.run()).status == status and shop.effects == [f"refund {order}"]


async def interrupted(shop, sim, by_subagent=False):
    """A task whose refund was cut off by a crash."""

    def respond(request):
        delegates = by_subagent and "Settle" not in request.user_texts[0]
        call = Call("Task", {"goal": "Settle"}) if delegates else refund()
        return "That is all." if request.step else Say(calls=[call])

    sim.respond = respond
    (hold := shop.folder / "hold").touch()
    task_id = await shop.submit()
    await until(lambda: shop.effects)
    await shop.crash()
    hold.unlink()
    return await shop.wait(task_id)


@pytest.mark.parametrize("by_subagent", [False, True])
async def test_a_question_outlasts_cancelling_and_a_stale_answer_changes_nothing(shop, sim, by_subagent):
    asked = await interrupted(shop, sim, by_subagent)
    assert (await shop.cancel(asked.id)).status == "cancelled"
    for answer in ({"happened": False}, {"happened": False, "question_id": asked.question.id}):
        assert (await http_for(shop).post(f"/v1/tasks/{asked.id}/resume", json=answer)).status_code == 409
    assert (await shop.resume(asked.id)).question == asked.question and shop.effects == ["refund 52"]
    assert (await shop.resume(asked.id, happened=True, question_id=asked.question.id)).status == "done"
    assert shop.effects == ["refund 52"]


async def test_an_answer_about_one_run_of_a_call_is_not_taken_for_the_next(shop, sim):
    first = await interrupted(shop, sim)
    (hold := shop.folder / "hold").touch()
    body = {"happened": False, "question_id": first.question.id}
    await http_for(shop).post(f"/v1/tasks/{first.id}/resume", json=body)
    await until(lambda: len(shop.effects) == 2)
    await shop.crash()
    hold.unlink()
    assert (await shop.wait(first.id)).question.id != first.question.id
    with pytest.raises(Conflict, match="another question"):
        await shop.resume(first.id, **body)


async def test_a_blocking_lesson_holds_for_a_task_that_is_running(shop, sim):
    sim.respond = calls(refund(1), refund(2))
    (hold := shop.folder / "hold").touch()
    task_id = await shop.submit()
    await until(lambda: shop.effects)
    await shop.ledger_service.change(
        AddLesson(NewLesson(text="No more refunds.", tool="refund", blocks=True))
    )
    hold.unlink()
    await shop.wait(task_id)
    assert shop.effects == ["refund 1"]


async def test_the_config_gives_any_tool_a_price_and_the_other_options(rig, sim):
    options = {"refund": {"once_per": ["order"]}, "sw*": {"repeatable": True}, "Glob": {"cost_usd": 0.01}}
    on = Call("switch", {"on": True})
    sim.respond = calls(refund(), refund(note_="b"), on, on, Call("Glob", {"pattern": "*"}))
    task = await rig.start(
        {"tools": {"options": options}, "policies": {"calibration": "off"}}, tools=TOOLS
    ).run()
    assert rig.effects == ["refund 52", "switch True", "switch True"]
    assert [(call.model, str(call.cost_usd)) for call in task.calls if call.role == "tool"] == [
        ("Glob", "0.01")
    ]


@pytest.mark.parametrize(
    ("options", "problem"),
    [({"refnd": {}}, "did you mean 'refund'"), ({"refund": {"once_per": ["id"]}}, "has no argument 'id'")],
)
async def test_an_option_that_would_guard_nothing_is_refused(rig, options, problem):
    with pytest.raises(ConfigError, match=problem):
        rig.start({"tools": {"options": options}}, tools=TOOLS)
