import asyncio
import time

import pytest

from rig import keeps_working, once_true, until
from tuppence.service.ports import free_port
from tuppence.testing import Call, Hang, Say, Status, StreamError, script

APIS = ["anthropic", "openai-responses", "openai-chat"]
PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
CHEAP = {"input": 1, "output": 5}
TWO_MODELS = {
    "models": {"twin": {"provider": "sim", "usd_per_mtok": PRICE}},
    "tiers": {"budget": ["small", "twin"]},
}
SOON = {"deferral": {"first_s": 0.05, "max_s": 0.05}}


def down(model, fault=Status(500), otherwise="Yes."):  # noqa: B008
    return lambda request: fault if request.model == model else Say(otherwise)


@pytest.mark.parametrize("api", APIS)
@pytest.mark.parametrize("fault", [Status(429), Status(529), Status(503), StreamError(billed=False)])
async def test_a_busy_provider_gets_three_retries(rig, sim, api, fault):
    sim.respond = script(fault, fault, fault, "Yes.")
    task = await rig.start({"budget": {"daily_usd": 10}}, api=api).run(budget_usd=1)
    assert (task.status, task.steps, len(sim.requests)) == ("done", 1, 4)
    assert rig.reader.conditions().breakers == []


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (Status(429, "insufficient_quota"), "no_credit"),
        (Status(402), "no_credit"),
        (Status(401), "bad_key"),
        (Status(400), "bad_request"),
    ],
)
async def test_what_no_retry_can_mend_gets_none_and_one_alert(rig, sim, fault, kind):
    sim.respond = fault
    rig.start()
    tasks = await asyncio.gather(*(rig.run() for _ in range(20)))
    assert {task.status for task in tasks} == {"failed"} and len(sim.requests) == 20
    assert [alert.kind for alert in rig.budget.alerts] == [kind] and rig.budget.spent_usd == 0


async def test_a_model_that_takes_no_tools_is_named_with_the_fix_which_works(rig, sim):
    refusal = Status(400, message="library/small:latest does not support tools")
    sim.respond = lambda request: refusal if request.tools else Say("Yes.")
    task = await rig.start(tools=None).run("Is water wet?")
    assert task.status == "failed" and task.reason.endswith("; set models.small.tools to false")
    await rig.stop()
    task = await rig.start({"models": {"small": {"tools": False}}}, tools=None).run("Is water wet?")
    assert (task.status, task.answer) == ("done", "Yes.")


async def test_retry_after_is_honoured_with_jitter_and_no_more_tries_than_configured(rig, sim):
    sent = {}

    def respond(request):
        sent.setdefault(request.user_texts[0], []).append(time.monotonic())
        return Status(429, retry_after_s=2) if sum(map(len, sent.values())) <= 20 else Say("Yes.")

    sim.respond = respond
    rig.start({"retries": {"base_s": 0.2}, "budget": {"daily_usd": 20}})
    tasks = await asyncio.gather(*(rig.run(f"Task {number}") for number in range(20)))
    assert {task.status for task in tasks} == {"done"} and max(map(len, sent.values())) <= 4
    assert all(times[1] - times[0] >= 2 for times in sent.values() if len(times) > 1)
    waits = {event["reason"][-5:] for task in tasks for event in rig.events(task.id, "decision")}
    assert len(waits) > 1


async def test_while_a_provider_refuses_one_probe_goes_out_and_waiting_uses_no_retry(rig, sim):
    probes = []

    async def respond(request):
        if len(sim.requests) <= 50:
            await until(lambda: len(sim.requests) >= 50)
        elif len(probes) < 8:
            probes.append(sim.in_flight)
            await asyncio.sleep(0.02)
        else:
            return Say("Yes.", delay_s=0.02)
        return Status(429)

    sim.respond = respond
    rig.start({"budget": {"daily_usd": 10}})
    tasks = await asyncio.gather(*(rig.run() for _ in range(50)))
    assert {task.status for task in tasks} == {"done"} and probes == [1] * 8
    assert len(sim.requests) == 50 + 8 + 50


async def test_retries_in_flight_are_capped(rig, sim):
    seen, in_flight = set(), []

    def respond(request):
        if request.user_texts[0] in seen:
            in_flight.append(sim.in_flight)
            return Say("Yes.", delay_s=0.05)
        seen.add(request.user_texts[0])
        return Status(429, retry_after_s=0.5)

    sim.respond = respond
    rig.start({"retries": {"max_in_flight": 3}, "budget": {"daily_usd": 100}})
    ids = [await rig.submit(f"Task {number}") for number in range(12)]
    assert {(await rig.finish(task_id)).status for task_id in ids} == {"done"} and max(in_flight) == 3


async def test_overflow_is_deferred_and_still_finishes(rig, sim):
    sim.respond = Status(429, retry_after_s=0.3)
    rig.start({"retries": {"max_waiting": 1}} | SOON)
    ids = [await rig.submit() for _ in range(6)]
    await until(lambda: rig.reader.tasks(10, status="deferred").tasks)
    sim.respond = "Yes."
    assert {(await rig.finish(task_id)).status for task_id in ids} == {"done"}


async def test_a_timeout_goes_to_the_backup_at_once_and_the_task_stays_there(rig, sim):
    sim.respond = lambda request: (
        Hang() if request.model == "small" else keeps_working(request) if not request.step else Say("Yes.")
    )
    task = await rig.start(TWO_MODELS | {"providers": {"sim": {"timeout_s": 0.3}}}).run()
    assert [request.model for request in sim.requests] == ["small", "twin", "twin"]
    assert (task.status, task.model) == ("done", "twin")


async def test_foreign_thinking_is_left_out_when_a_task_moves_to_anthropic(rig, sim):
    def respond(request):
        if request.api == "anthropic":
            return Say("Seven.")
        return (
            Status(503)
            if request.step
            else Say(calls=[Call("stock", {"sku": "A"}, id="call_theirs")], thinking="Hm.")
        )

    sim.respond = respond
    claude = sim.config(api="anthropic")["providers"]["sim"]
    config = TWO_MODELS | {
        "providers": {"claude": claude},
        "models": {"twin": {"provider": "claude", "usd_per_mtok": PRICE}},
    }
    task = await rig.start(config).run()
    moved = sim.requests[-1]
    assert (task.answer, moved.api, moved.tool_results) == ("Seven.", "anthropic", ["A: 7 in stock"])
    assert "call_theirs" not in str(moved.body)
    assert "Hm." not in str(moved.body) and [request.api for request in sim.requests].count("anthropic") == 1


@pytest.mark.parametrize("split", [False, True])
async def test_a_cheaper_model_stands_in_and_takes_the_task_in_parts_where_the_profile_allows(
    rig, sim, split
):
    def respond(request):
        if request.model == "big":
            return Status(500)
        return (
            Say("1. Count the tents\n2. Count the poles")
            if "Divide" in request.system
            else Say(f"Reply {request.step}.")
        )

    sim.respond = respond
    models = {"big": {"provider": "sim", "usd_per_mtok": PRICE}, "small": {"usd_per_mtok": CHEAP}}
    config = {
        "models": models,
        "tiers": {"standard": ["big"]},
        "profiles": {"p": {"tier": "standard", "split": split}},
    }
    task = await rig.start(config).run(profile="p")
    assert (task.model, task.answer) == ("small", "Reply 2." if split else "Reply 0.")
    assert ("Count the poles" in str(sim.requests[-1].user_texts)) == split


async def test_with_no_model_left_a_task_is_deferred_through_a_restart_and_then_finishes(rig, sim):
    sim.respond = Status(429)
    task = await rig.start({"deferral": {"first_s": 1}}).run()
    assert (task.status, len(sim.requests)) == ("deferred", 4) and "429" in task.reason and task.wakes_at
    sim.respond = "Yes."
    await rig.crash()
    assert (await rig.finish(task.id)).answer == "Yes."


async def test_a_deferred_task_fails_at_its_deadline_and_can_be_resumed(rig, sim):
    sim.respond = Status(429)
    task = await rig.finish(await rig.start({"deferral": {"first_s": 0.1, "deadline_s": 0.3}}).submit())
    assert task.status == "failed" and "deadline" in task.reason
    sim.respond = "Yes."
    assert (await rig.resume(task.id)).status == "done"


async def test_an_open_breaker_outlasts_a_restart_and_spares_later_tasks_the_calls(rig, sim):
    sim.respond = down("small")
    await rig.start(TWO_MODELS).run()
    assert [breaker.target for breaker in rig.reader.conditions().breakers] == ["model:small"]
    assert [alert.kind for alert in rig.budget.alerts] == ["breaker"]
    await rig.crash()
    sim.reset()
    assert (await rig.run()).model == "twin" and len(sim.requests) == 1


async def test_a_provider_that_cannot_be_reached_is_opened_as_a_whole(rig):
    task = await rig.start(
        TWO_MODELS | {"providers": {"sim": {"base_url": f"http://127.0.0.1:{free_port()}/v1"}}}
    ).run()
    assert (task.status, task.cost_usd) == ("deferred", 0)
    assert [breaker.target for breaker in rig.reader.conditions().breakers] == ["provider:sim"]


@pytest.mark.parametrize("recovered", [False, True])
async def test_after_its_time_a_breaker_lets_exactly_one_probe_through(rig, sim, recovered):
    sim.respond = down("small")
    await rig.start(TWO_MODELS | {"breakers": {"open_s": 1}}).run()
    await until(lambda: time.time() > rig.reader.conditions().breakers[0].probe_at.timestamp())
    sim.reset()
    respond = down("small", Say("Back.") if recovered else Status(500))
    sim.respond = lambda request: once_true(lambda: len(sim.requests) >= 10, respond(request))
    await rig.semaphore.reset()
    await asyncio.gather(*(rig.run() for _ in range(10)))
    assert [request.model for request in sim.requests].count("small") == 1
    assert len(rig.reader.conditions().breakers) == (0 if recovered else 1)


async def test_neither_rate_limits_nor_failures_at_one_time_open_a_breaker(rig, sim):
    def together(request):
        return once_true(lambda: len(sim.requests) >= 10, Status(500))

    rig.start({"retries": {"model": 0}})
    for sim.respond in (together, Status(429)):
        await asyncio.gather(*(rig.run() for _ in range(10)))
    assert rig.reader.conditions().breakers == []


async def test_a_task_can_ask_to_wait_for_tomorrows_budget(rig, sim):
    now = [time.time()]
    rig.start({"budget": {"daily_calls": 1}}, clock=lambda: now[0])
    assert (await rig.run()).status == "done"
    refused, waiting = await rig.run(), await rig.run(wait_for_budget=True)
    assert refused.status == "out_of_budget" and "daily_calls" in refused.reason
    assert (waiting.status, waiting.wakes_at) == ("deferred", rig.budget.resets_at)
    now[0] += 24 * 3600
    assert (await rig.finish(waiting.id)).status == "done"
