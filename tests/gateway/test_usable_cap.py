"""A fault costs the day little more than the provider billed, on both ways in."""

import asyncio
import json
from decimal import Decimal

import pytest

from api_rig import http_for
from rig import once_true, until
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError
from tuppence.ledger.batches import LimitBatch
from tuppence.providers.usage import anthropic_bill
from tuppence.proxy.request import PATHS
from tuppence.testing import Call, Price, Reset, Say, Status, StreamError, script, text_of_tokens
from tuppence.testing.openai_chat import OpenAIChat

TENTH = Decimal("0.20")
HELLO = [{"role": "user", "content": "Hello"}]
ROOMY = {"models": {"small": {"max_output_tokens": 64000}}}


def post(rig, api="openai-chat", headers=None, **fields):
    return http_for(rig).post(
        PATHS[api], json={"model": "small", "messages": HELLO, **fields}, headers=headers
    )


def excess_usd(rig, sim):
    assert sim.bill_usd <= rig.budget.spent_usd and rig.budget.held_usd == 0
    return rig.budget.spent_usd - sim.bill_usd


@pytest.mark.parametrize("batch", ["rows", None])
@pytest.mark.parametrize("billed", [False, True])
async def test_an_outage_of_gateway_timeouts_presumes_under_a_tenth_and_the_work_goes_on(
    rig, sim, batch, billed
):
    sim.respond = lambda _: Status(504, billed=billed) if 5 < len(sim.requests) < 11 else "Yes."
    await rig.start().ledger_service.change(LimitBatch("rows", None))
    ids = [await rig.submit(f"Row {number}", batch=batch) for number in range(60)]
    assert {(await rig.finish(task_id)).status for task_id in ids} == {"done"}
    assert 0 < excess_usd(rig, sim) <= rig.budget.presumed_usd <= TENTH
    assert any(request.max_output_tokens == 16 for request in sim.requests)


@pytest.mark.parametrize(("batch", "most_usd"), [("rows", TENTH), (None, 1)])
async def test_many_tasks_do_not_stake_the_day_on_a_slow_failure(rig, sim, monkeypatch, batch, most_usd):
    monkeypatch.setattr("tuppence.ledger.exposure.SPACING_S", 0.05)
    monkeypatch.setattr("tuppence.ledger.exposure.CROWD", 5)
    is_over = []
    sim.respond = lambda _: "Yes." if is_over else once_true(lambda: is_over, Status(504))
    await rig.start().ledger_service.change(LimitBatch("rows", None))
    ids = await asyncio.gather(*(rig.submit(f"Row {number}", batch=batch) for number in range(30)))
    await until(lambda: sim.in_flight)
    await asyncio.sleep(1.5)
    is_over.append(True)
    assert {(await rig.finish(task_id)).status for task_id in ids} == {"done"}
    assert 0 < excess_usd(rig, sim) <= most_usd


@pytest.mark.parametrize("fault", [StreamError(), Reset()])
async def test_a_clients_streams_that_break_off_presume_under_a_tenth(rig, sim, fault):
    faults = [fault] * 3
    sim.respond = lambda request: faults.pop() if faults and not request.is_probe else "Yes."
    rig.start(ROOMY | {"breakers": {"failures": 4}} if fault == Reset() else ROOMY, api="anthropic")
    messages = [{"role": "user", "content": text_of_tokens(2000)}]
    for _ in range(4):
        reply = await post(rig, "anthropic", messages=messages, max_tokens=32000, stream=True)
    assert "message_stop" in reply.text and 0 < excess_usd(rig, sim) <= TENTH
    await post(rig, "anthropic", max_tokens=32000)
    assert [each.max_output_tokens for each in sim.requests if not each.is_probe] == [
        8192,
        2048,
        2048,
        2048,
        8192,
    ]


async def test_an_answered_probe_admits_one_real_call_and_the_pauses_go_on_growing(rig, sim):
    sim.respond = lambda request: "Yes." if request.is_probe else Status(504)
    rig.start(ROOMY | {"retries": {"max_wait_s": 0.8}}, api="anthropic")
    statuses = []
    for _ in range(6):
        statuses.append((await post(rig, "anthropic", max_tokens=32000)).status_code)
        await rig.ledger_service.set_caps(rig.settings.config.budget.caps)  # As a reload does.
    assert statuses.count(504) <= 3 and excess_usd(rig, sim) <= TENTH


async def test_the_endpoints_probe_too(rig, sim):
    sim.respond = lambda _: Status(504) if len(sim.requests) < 5 else "Yes."
    rig.start()
    statuses = [reply.status_code for reply in await asyncio.gather(*(post(rig) for _ in range(20)))]
    assert sorted(set(statuses)) == [200, 504] and statuses.count(504) <= 3 and excess_usd(rig, sim) <= TENTH
    assert {task.status for task in rig.reader.tasks(50).tasks} == {"done", "failed"}


async def test_the_count_that_opens_a_stream_bounds_what_is_presumed(rig, sim):
    sim.respond = script(Say(calls=[Call("stock", {"sku": "A"})]), *[StreamError()] * 3, "Seven.")
    task = await rig.start(api="anthropic").run(text_of_tokens(80_000), budget_usd=2)
    assert (task.status, sum(call.presumed for call in task.calls)) == ("done", 3)
    assert 0 < excess_usd(rig, sim) <= TENTH


async def test_cancelled_replies_end_and_are_settled(rig, sim):
    cancelled = []
    sim.respond = lambda _: once_true(lambda: cancelled, Say("Long.", output_tokens=900))
    rig.start()
    ids = [await rig.submit(text_of_tokens(10_000, f"Task {number}"), budget_usd=1) for number in range(6)]
    await until(lambda: sim.in_flight == 6)
    cancelled += [(await rig.cancel(task_id)).status for task_id in ids]
    await until(lambda: rig.budget.held_usd == 0)
    assert cancelled == ["cancelled"] * 6 and excess_usd(rig, sim) == 0 < sim.bill_usd


async def test_a_whole_reply_without_usage_is_used_and_charged_once(rig, sim, monkeypatch):
    render = OpenAIChat.render

    def without_usage(*arguments):
        rendered = render(*arguments)
        rendered.closing[:] = [event for event in rendered.closing if not event.get("usage")]
        return rendered

    monkeypatch.setattr(OpenAIChat, "render", without_usage)
    sim.respond = "Yes."
    task = await rig.start().run()
    assert (task.answer, len(sim.requests), [call.presumed for call in task.calls]) == ("Yes.", 1, [True])
    assert [alert.kind for alert in rig.budget.alerts] == ["no_usage"]


@pytest.mark.parametrize(("traits", "is_believed"), [({}, False), ({"reports_cost": True}, True)])
async def test_a_reported_cost_counts_only_where_the_traits_say_so(rig, sim, traits, is_believed):
    sim.respond = Say("Yes.", output_tokens=1000, cost_usd=0)
    await rig.start({"providers": {"sim": {"traits": traits}}}).run()
    await post(rig)
    assert rig.budget.spent_usd == 0 if is_believed else rig.budget.spent_usd > Decimal("0.03")


def test_iterations_are_counted():
    rounds = [{"type": kind, "input_tokens": 1000, "output_tokens": 10} for kind in ("compaction", "message")]
    usage = anthropic_bill({"input_tokens": 1000, "output_tokens": 10, "iterations": rounds}).usage
    assert (usage.input, usage.output) == (2000, 20)


@pytest.mark.parametrize("tokens", [95_000, 120_000])
async def test_a_clients_large_call_holds_a_fair_share_and_a_small_task_passes_those_that_wait(
    rig, sim, tokens
):
    released = []
    sim.respond = lambda r: once_true(lambda: released, "Done.") if r.prompt_tokens > 10_000 else "Hello."
    rig.start(ROOMY, api="anthropic")

    def large(number):
        messages = [{"role": "user", "content": text_of_tokens(tokens, str(number))}]
        return asyncio.create_task(post(rig, "anthropic", messages=messages, max_tokens=64000))

    calls = [large(number) for number in range(6)]
    await until(lambda: sim.in_flight == 3 and len(sim.count_requests) == 6)
    await asyncio.sleep(0.5)
    assert {request.max_output_tokens for request in sim.requests} == {8192}
    assert (await rig.run("Hello")).answer == "Hello." and sim.in_flight == 3
    released.append(True)
    assert [reply.status_code for reply in await asyncio.gather(*calls)].count(200) >= 4


@pytest.mark.parametrize("model", ["big", "standard"])
async def test_a_surge_reaches_a_conversation_that_is_under_way(rig, sim, model):
    sim.price, sim.respond = {"small": Price(3, 15), "big": Price(5, 25)}, "Yes."
    big = sim.config(model="big", tier="standard")
    rig.start({"models": big["models"], "tiers": big["tiers"], "budget": {"surge_calls": 2}})
    history = [*HELLO]
    for _ in range(3):
        reply = (await post(rig, model=model, messages=history)).json()
        history += [reply["choices"][0]["message"], {"role": "user", "content": f"And {len(history)}?"}]
    assert [request.model for request in sim.requests] == ["big", "big", "small"]


async def test_an_unknown_beta_is_dropped_and_reported(rig, sim):
    headers = {"anthropic-beta": "interleaved-thinking-2025-05-14, next-year-2027-01-01"}
    reply = await post(rig.start(api="anthropic"), "anthropic", headers, max_tokens=300)
    assert sim.requests[0].headers["anthropic-beta"] == "interleaved-thinking-2025-05-14"
    assert reply.json()["tuppence"]["dropped_betas"] == ["next-year-2027-01-01"]
    assert "next-year-2027-01-01" in rig.budget.alerts[0].message


async def test_the_line_that_a_refusal_gives_allows_the_field_and_a_free_model_needs_none(rig, sim):
    message = (await post(rig.start(), novel=1)).json()["error"]["message"]
    assert '`proxy: {worst_case_usd: {"novel": 0.25}}`' in message
    for config in ({"proxy": {"worst_case_usd": {"novel": 0}}}, {"models": {"small": {"usd_per_mtok": 0}}}):
        await rig.stop()
        assert (await post(rig.start(config), novel=1)).status_code == 200
    assert [request.body["novel"] for request in sim.requests] == [1, 1]


def settings_for(rig, url, model_id, name="host", **more):
    config = {
        "providers": {name: {"api": "openai-chat", "base_url": url, "api_key_env": "SIM_KEY"}},
        "models": {"m": {"provider": name, "id": model_id}},
        "tiers": {"budget": ["m"]},
    }
    (path := rig.folder / "config.yaml").write_text(json.dumps(config | more))
    return load_settings(rig.home, path, rig.env)


@pytest.mark.parametrize(
    ("name", "url", "is_priced"),
    [
        ("host", "https://api.deepseek.com", True),
        ("deepseek", "http://127.0.0.1:9", True),
        ("host", "https://llm.example.com/v1", False),
        ("deepseek", "https://llm.example.com/v1", False),
        ("host", "https://api.deepseek.com.example.com", False),
    ],
)
async def test_a_price_belongs_to_a_model_at_a_host(rig, name, url, is_priced):
    if is_priced:
        assert not settings_for(rig, url, "deepseek-flash", name).models["m"].price.is_free
    else:
        with pytest.raises(ConfigError, match=r"no price is known for 'deepseek-flash' at .*example\.com"):
            settings_for(rig, url, "deepseek-flash", name)


async def test_a_model_that_searches_needs_a_worst_case_and_is_charged_it(rig, sim):
    with pytest.raises(ConfigError, match="searches by itself"):
        settings_for(rig, "https://api.perplexity.ai", "sonar")
    rig.start(
        {"models": {"small": {"id": "small:online"}}, "proxy": {"worst_case_usd": {"small:online": 0.05}}}
    )
    await rig.run()
    await post(rig)
    assert excess_usd(rig, sim) == Decimal("0.10")


async def test_the_database_is_synced_through_the_disks_cache(rig):
    assert rig.start().db.execute("PRAGMA fullfsync").fetchone()[0] == 1
