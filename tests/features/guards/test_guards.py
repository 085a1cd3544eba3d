from itertools import pairwise

import pytest

from rig import SHOP_TOOLS
from tuppence.testing import Call, Say, script

SAME_LOOKUP = Say(calls=[Call("stock", {"sku": "TENT-2"})])
LOOPING = "Let me think about the stock of tents once more. " * 40


def runaway(reply):
    return lambda request: reply(request) if request.tools else Say("Seven tents are in stock.")


@pytest.mark.parametrize(
    "reply",
    [
        lambda request: SAME_LOOKUP,
        lambda request: Say(calls=[Call("Read", {"file_path": "missing.txt"})]),
        lambda request: Say(calls=[Call(f"invented_{request.step}", {})]),
    ],
    ids=["same call", "failing calls", "invented tools"],
)
async def test_a_runaway_is_warned_and_then_stopped_within_six_paid_calls(rig, sim, reply):
    sim.respond = runaway(reply)
    task = await rig.start().run(max_steps=100)
    assert (task.status, task.answer) == ("stopped", "Seven tents are in stock.")
    assert [call.role for call in task.calls] == ["main"] * 5 + ["helper"]
    assert [len(request.user_texts) for request in sim.requests[:4]] == [1, 1, 1, 2]
    assert "Already tried" in sim.requests[3].user_texts[1]
    assert all(later.extends(earlier) for earlier, later in pairwise(sim.requests[:5]))

    sim.respond = "Seven."
    assert (await rig.resume(task.id)).answer == "Seven."


async def test_like_replies_that_bring_nothing_new_are_stopped(rig, sim):
    words = "I will look at the stock once more."
    sim.respond = runaway(lambda request: Say(words, [Call("stock", {"sku": "ABC"[request.step % 3]})]))
    task = await rig.start().run(max_steps=100)
    assert (task.status, task.steps, task.reason) == ("stopped", 7, "5 replies in a row said much the same")


async def test_a_polling_tool_is_allowed_more(rig, sim):
    sim.respond = runaway(lambda request: SAME_LOOKUP)
    tools = SHOP_TOOLS.replace('@tool(effect="read")', '@tool(effect="read", polling=True)')
    assert (await rig.start(tools=tools).run(max_steps=100)).steps == 25


@pytest.mark.parametrize(("mode", "journalled"), [("shadow", True), (False, False)])
async def test_guards_in_shadow_mode_are_journalled_and_not_applied(rig, sim, mode, journalled):
    sim.respond = runaway(lambda request: SAME_LOOKUP)
    task = await rig.start({"policies": {"guards": mode}}).run(max_steps=9)
    shadows = [event for event in rig.events(task.id, "decision") if not event["applied"]]
    assert (task.steps, bool(shadows), rig.events(task.id, "nudge")) == (9, journalled, [])


async def test_a_call_limit_refuses_further_calls(rig, sim):
    sim.respond = script(Say(calls=[Call("stock", {"sku": sku}) for sku in "ABC"]), "Done.")
    await rig.start({"guards": {"call_limits": {"stock": 2}}}).run()
    assert ["in stock" in result for result in sim.requests[-1].tool_results] == [True, True, False]


@pytest.mark.parametrize("api", ["anthropic", "openai-responses", "openai-chat"])
@pytest.mark.parametrize(
    "flawed",
    [
        Say(""),
        Say("", thinking="Hm."),
        Say("I'll check the stock now."),
        Say('<tool_call>{"name": "stock", "arguments": {"sku": "A"}}</tool_call>'),
        Say(LOOPING, gap_s=0.001),
    ],
    ids=["empty", "thinking", "promise", "leaked", "looping"],
)
async def test_a_flawed_reply_is_journalled_and_kept_out_of_the_history(rig, sim, api, flawed):
    sim.respond = script(flawed, "Seven.")
    task = await rig.start(api=api).run()
    assert (task.answer, task.steps, len(rig.events(task.id, "discarded"))) == ("Seven.", 1, 1)
    assert (sim.requests[1].step, len(sim.requests[1].user_texts)) == (0, 2) and sim.bill_usd <= task.cost_usd


@pytest.mark.parametrize(
    ("flawed", "calls"), [(Say(""), 4), (Say("我现在就去查询库存。"), 4), (Say(LOOPING), 2)]
)
async def test_a_model_that_stays_flawed_is_stopped(rig, sim, flawed, calls):
    sim.respond = flawed
    task = await rig.start().run()
    assert (task.status, task.steps, len(sim.requests)) == ("stopped", 0, calls)


@pytest.mark.parametrize("text", ["CANNOT: there is no such tool.", "**CANNOT:** there is no such tool."])
async def test_the_agent_can_say_that_it_cannot(rig, sim, text):
    sim.respond = text
    task = await rig.start().run()
    assert (task.status, task.reason) == (
        "needs_human",
        "the agent cannot do the task: there is no such tool.",
    )
    assert "CANNOT:" in sim.requests[0].system
    sim.respond = "Seven."
    assert (await rig.resume(task.id, message="Use stock.")).answer == "Seven."
