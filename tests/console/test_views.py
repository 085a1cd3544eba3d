"""What the service says of its own state, which the console and the command line both show."""

import time
from dataclasses import replace
from functools import partial

import pytest

from api_rig import http_for
from rig import calls_then, keeps_working, until
from tuppence.console.markdown import MAX_DEPTH, render
from tuppence.ledger.alerts import ClearAlerts, RaiseAlert
from tuppence.service.descriptions import advice
from tuppence.store.alerts import MAX_ALERTS
from tuppence.testing import Call, Price, Say, Status, Tokens

SMALL_DAY = {"budget": {"daily_usd": "0.10", "monthly_usd": 9}}


def kinds(rig):
    return [alert.kind for alert in rig.budget.alerts]


async def obstacle(rig, **fields):
    quote = (await http_for(rig).post("/v1/quotes", json={"prompt": "Is TENT-2 available?", **fields})).json()
    assert quote["note"].startswith(quote["obstacle"] or "")
    return quote["obstacle"]


async def test_a_used_up_day_is_said_until_there_is_room_again(rig, sim):
    ahead = [0]
    rig.start(SMALL_DAY, clock=lambda: time.time() + ahead[0])
    assert rig.budget.used_up is None and await obstacle(rig) is None
    assert "its own budget is $0.0001" in await obstacle(rig, budget_usd="0.0001")
    sim.respond = partial(keeps_working, output_tokens=250)
    assert (await rig.run(budget_usd=1, max_steps=100)).status == "out_of_budget"
    assert rig.budget.used_up == "day" and rig.budget.spent_usd < rig.budget.cap_usd
    [mark] = [alert.message for alert in rig.budget.alerts if alert.kind == "budget"]
    assert mark.startswith("100% of today's budget would be passed")
    assert "left of today's budget" in await obstacle(rig)
    assert (await http_for(rig).get("/v1/overview")).json()["pace"]["runs_out_at"] is None

    raised = rig.reader.budget(replace(rig.settings.config.budget.caps, daily_nanousd=10**9))
    assert raised.used_up is None and "budget" not in [alert.kind for alert in raised.alerts]
    ahead[0] = rig.budget.resets_at.timestamp() - time.time() + 1
    assert rig.budget.used_up is None and "budget" not in kinds(rig)


async def test_waiting_tasks_do_not_push_out_the_service_s_own_alert(rig, sim):
    rig.start()
    await rig.ledger_service.change(RaiseAlert("overrun", "a call cost more than was reserved"))
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "old"}))
    for _ in range(MAX_ALERTS):
        await rig.run()
    assert kinds(rig) == ["approval"] * (MAX_ALERTS - 1) + ["overrun"]


async def test_one_call_that_is_too_large_does_not_use_up_the_day(rig):
    rig.start(SMALL_DAY)
    assert (await rig.run("tent " * 12_000, budget_usd=1)).status == "out_of_budget"
    assert rig.budget.used_up is None and "budget" not in kinds(rig)


async def test_the_limit_on_calls_uses_up_the_day(rig, sim):
    rig.start({"budget": {"daily_calls": 1}})
    sim.respond = keeps_working
    await rig.run()
    assert rig.budget.used_up == "calls" and "limit on paid calls" in await obstacle(rig)


async def test_a_task_s_alert_ends_when_it_goes_on(rig, sim):
    rig.start()
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "old"}))
    task = await rig.run()
    assert [(alert.kind, alert.task_id) for alert in rig.budget.alerts] == [("approval", task.id)]
    await rig.answer(task.id, True)
    assert kinds(rig) == []

    sim.respond = keeps_working
    task = await rig.run(max_steps=1)
    await rig.resume(task.id, max_steps=2)
    assert [alert.message[-7:] for alert in rig.budget.alerts] == ["2 steps"]


async def test_a_refused_key_s_alert_ends_with_an_answer_and_returns_with_the_fault(rig, sim):
    rig.start()
    for sim.respond, expected in ((Status(401), ["bad_key"]), ("Seven.", []), (Status(401), ["bad_key"])):
        await rig.run()
        assert kinds(rig) == expected


async def test_a_reset_ends_the_alerts_of_a_breaker_and_a_surge(rig, sim):
    rig.start({"budget": {"surge_calls": 2}})
    sim.respond = calls_then("Seven.", Call("stock", {"sku": "A"}))
    await rig.run()
    sim.respond = Status(503)
    await rig.submit()
    await until(lambda: {*kinds(rig)} == {"surge", "breaker"})
    await http_for(rig).post("/v1/overrides", json={"reset": True, "paused": True})
    assert kinds(rig) == []


async def test_an_alert_can_be_cleared_and_raised_again(rig):
    rig.start()
    raised, cleared = RaiseAlert("sign_in", "Sign in", ("sign_in", "shop")), ClearAlerts(("sign_in", "shop"))
    for change, expected in ((raised, ["sign_in"]), (cleared, []), (raised, ["sign_in"])):
        await rig.ledger_service.change(change)
        assert kinds(rig) == expected


async def test_an_alert_that_asks_for_a_change_to_the_config_ends_with_that_change(rig, sim):
    http = http_for(rig.start(api="anthropic"))
    sim.respond = Say("Yes.", tokens=Tokens(input=50_000, cache_write=0, cache_read=0, output=2))
    await rig.run()
    sim.respond = "Yes."
    body = {"model": "small", "max_tokens": 50, "messages": [{"role": "user", "content": "Hello"}]}
    await http.post("/v1/messages", json=body, headers={"anthropic-beta": "novel"})
    priced = {"proxy": {"worst_case_usd": {"novel": 0}}}
    dearer = priced | {"models": {"small": {"usd_per_mtok": {"input": 9, "output": 9}}}}
    for config, expected in (
        ({"budget": {"daily_usd": 3}}, ["dropped_beta", "overrun"]),
        (priced, ["overrun"]),
        (dearer, []),
    ):
        await rig.stop()
        rig.start(config, api="anthropic")
        assert kinds(rig) == expected


async def test_an_open_breaker_is_an_obstacle_only_to_models_that_it_would_stop(rig, sim):
    rig.start()
    sim.respond = Status(503)
    await rig.submit()
    await until(lambda: "breaker" in kinds(rig))
    await rig.stop()
    assert "its models are not answering" in await obstacle(rig.start())
    await rig.stop()
    sim.price = Price(0, 0)
    assert await obstacle(rig.start()) is None


async def test_a_deferred_task_says_what_it_waits_for(rig, sim):
    rig.start()
    sim.respond = calls_then("Wiped.", Call("wipe", {"table": "old"}))
    await rig.run(thread="chat")
    later = await rig.run(thread="chat")
    assert later.goes_on == "after_earlier_turn" and "when that turn has ended" in advice(later)[-1]
    await rig.override(paused=True)
    assert (await rig.run()).goes_on == "when_unpaused" and rig.budget.paused
    assert "everything is paused" in await obstacle(rig)


async def test_a_task_with_no_thread_can_be_followed(rig, sim):
    http = http_for(rig.start({"profiles": {"clerk": {"tools": ["Read", "Write"]}}}))
    sim.respond = calls_then("Seven.", Call("Write", {"file_path": "count.txt", "content": "7 tents"}))
    first = await rig.run("How many tents?", profile="clerk")
    replies = [Say(calls=[Call("Read", {"file_path": "count.txt"})])]
    sim.respond = lambda _: replies.pop() if replies else Say("None.")
    thread = (await http.post(f"/v1/tasks/{first.id}/thread")).json()["thread"]
    second = await rig.run("And kayaks?", thread=thread, profile="clerk")
    assert "7 tents" in sim.requests[-1].tool_results[-1]
    assert second.status == "done" and sim.requests[-1].user_texts[0].startswith("How many tents?")
    turns = (await http.get(f"/v1/tasks/{second.id}/details")).json()["turns"]
    assert [turn["id"] for turn in turns] == [first.id, second.id]

    secret = (await http.post("/v1/keys", json={"name": "ann", "daily_usd": 1})).json()["secret"]
    hers = await http.post(
        "/v1/tasks?wait=20", json={"prompt": "Hi"}, headers={"x-api-key": secret, "Authorization": ""}
    )
    assert (hers.json()["key"], first.key) == ("ann", None)
    assert (await http.post(f"/v1/tasks/{hers.json()['id']}/thread")).status_code == 409


def elements(nodes, depth=0):
    for node in nodes:
        if not isinstance(node, str):
            yield node, depth
            yield from elements(node.children, depth + 1)


@pytest.mark.parametrize(
    "text",
    [
        "<script>alert(1)</script> <img src=https://a.example/x> <a href=https://a.example>a</a>",
        "[a](javascript:alert(1)) [b](JaVaScRiPt&#58;x) [c](data:text/html,x) [d](#/needs-you) [e](//a.example)",
        "![a](data:image/png;base64,AAAA) ![b](/console/coin.svg)",
        "> " * 500 + "deep",
        "*a **b " * 500 + "c** d* " * 500,
    ],
)
def test_markdown_gives_no_html_image_script_or_inward_link(text):
    found = [*elements(render(text))]
    assert {node.tag for node, _ in found} <= {"p", "span", "blockquote", "em", "strong"}
    assert max(depth for _, depth in found) <= MAX_DEPTH and not any(node.attributes for node, _ in found)


@pytest.mark.parametrize(
    "text",
    [
        ("|a" * 250 + "\n" + "|-" * 250 + "\n" + "b\n" * 250 + "\n") * 60,
        f"[a]: https://a.example/{'x' * 20_000}\n\n" + "[a] " * 2000,
    ],
    ids=["short rows", "one address"],
)
def test_markdown_that_would_swell_is_shown_as_it_is(text):
    [whole] = render(text)
    assert (whole.tag, whole.children) == ("pre", [text])
