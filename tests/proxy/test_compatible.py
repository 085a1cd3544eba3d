"""The compatible endpoints, by the unmodified SDKs, over the in-process service."""

import asyncio
import json
from decimal import Decimal

import anthropic
import openai
import pytest

from api_rig import http_for
from rig import KEY, calls_then, until
from sdk_agent import SCHEMA, SYSTEM, Agent
from tuppence.proxy.request import PATHS, read_request
from tuppence.testing import Call, CutOff, Say, Status, StreamError, Tokens, script

APIS = [*PATHS]
STOCK = Call("stock", {"sku": "A"})
HELLO = [{"role": "user", "content": "Hello"}]
ERRORS = (openai.APIError, anthropic.APIError)


def post(rig, api="openai-chat", **fields):
    history = {"input" if api == "openai-responses" else "messages": HELLO}
    return http_for(rig).post(PATHS[api], json={"model": "small", **history, **fields})


def last_hold_usd(rig):
    return Decimal(rig.db.execute("SELECT hold FROM attempts ORDER BY number DESC").fetchone()[0]) / 10**9


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize(
    ("api", "provider", "model"),
    [*((api, api, "small") for api in APIS), *(("openai-chat", api, "auto") for api in APIS)],
)
async def test_a_tool_using_conversation_is_one_task_that_costs_what_was_billed(
    rig, sim, api, provider, model, stream
):
    sim.respond = script(Say("Looking.", [STOCK, Call("stock", {"sku": "B"})], thinking="Hm."), "Seven.")
    assert await Agent(rig.start(api=provider), api, stream, model).run() == "Seven."
    (task,) = rig.reader.tasks(10).tasks
    assert (task.status, task.steps, task.cost_usd, rig.budget.held_usd) == ("done", 2, sim.bill_usd, 0)
    assert sim.requests[1].extends(sim.requests[0]) and sim.requests[1].tool_results == ["7", "7"]
    assert sim.requests[1].tokens.cache_read > 0 and all(r.max_output_tokens for r in sim.requests)


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", APIS)
async def test_a_reply_says_what_it_cost_and_known_fields_are_kept(rig, sim, api, stream):
    response = await post(rig.start(api=api), api, stream=stream, metadata={"user_id": "a"})
    last = json.loads(
        [line[6:] for line in response.text.splitlines() if line.startswith("data: {")][-1]
        if stream
        else response.text
    )
    account = last.get("response", last)["tuppence"]
    assert (Decimal(account["cost_usd"]), Decimal(account["left_usd"])) == (sim.bill_usd, 2 - sim.bill_usd)
    assert sim.requests[0].body["metadata"] == {"user_id": "a"} and last.get("choices") != []
    assert stream or response.headers["x-tuppence-cost-usd"] == account["cost_usd"]
    assert rig.home.token() not in str(sim.requests[0].headers)


@pytest.mark.parametrize("api", APIS)
async def test_a_storm_spends_nearly_the_cap_and_ends_with_an_error_that_is_not_retried(rig, sim, api):
    sim.respond = lambda request: Say(calls=[Call("stock", {"sku": str(request.step)})], output_tokens=250)
    rig.start({"budget": {"daily_usd": 0.5}}, api=api)
    errors = await asyncio.gather(
        *(Agent(rig, api, n % 2).run(f"Count {n}") for n in range(12)), return_exceptions=True
    )
    assert {error.status_code for error in errors} == {402} and all(
        "It resets at 20" in str(e) for e in errors
    )
    assert {error.response.request.headers["x-stainless-retry-count"] for error in errors} == {"0"}
    assert errors[0].type == ("billing_error" if api == "anthropic" else "insufficient_quota")
    assert Decimal("0.47") < sim.bill_usd == rig.budget.spent_usd <= Decimal("0.5")


@pytest.mark.parametrize("api", APIS)
async def test_someone_elses_runaway_is_stopped(rig, sim, api):
    sim.respond = Say(calls=[STOCK])
    with pytest.raises(ERRORS, match="gave the same result 5 times"):
        await Agent(rig.start(api=api), api).run()
    assert len(sim.requests) == 5 and rig.reader.tasks(1).tasks[0].status == "stopped"


def user(*blocks):
    return [{"role": "user", "content": [*blocks]}]


@pytest.mark.parametrize(
    ("api", "fields", "name"),
    [
        ("anthropic", {"tools": [{"type": "web_search_20260209", "name": "web_search"}]}, "web_search"),
        ("openai-responses", {"tools": [{"type": "tool_search"}]}, "tool_search"),
        ("openai-responses", {"tools": [{"type": "namespace", "tools": [{"type": "mcp"}]}]}, "mcp"),
        (
            "openai-responses",
            {"input": [{"type": "additional_tools", "tools": [{"type": "shell"}]}]},
            "shell",
        ),
        (
            "openai-responses",
            {"input": [{"type": "configuration_update", "tools": {"add": [{"type": "file_search"}]}}]},
            "file_search",
        ),
        (
            "openai-responses",
            {"input": [{"type": "configuration_update", "reasoning": {"experimental": {"persistent": {}}}}]},
            "reasoning.experimental",
        ),
        ("openai-chat", {"messages": user({"type": "file", "file": {"file_data": "JVBERg=="}})}, "file"),
        (
            "anthropic",
            {"messages": user({"type": "document", "source": {"type": "url", "url": "a"}})},
            "document",
        ),
        ("anthropic", {"mcp_servers": [{"type": "url"}]}, "mcp_servers"),
        (
            "anthropic",
            {"context_management": {"edits": [{"type": "compact_20260112"}]}},
            "context_management.edits.type",
        ),
        ("openai-responses", {"previous_response_id": "resp_1"}, "previous_response_id"),
        ("openai-responses", {"input": [{"id": "msg_1"}]}, "item_reference"),
        ("openai-responses", {"tools": [{"type": "code_interpreter"}]}, "code_interpreter"),
        ("openai-responses", {"input": user({"type": "input_file", "file_id": "f"})}, "input_file"),
        ("anthropic", {"thread": {"type": "continue", "previous_message_id": "m"}}, "thread"),
        ("anthropic", {"resumption": {"type": "enabled"}}, "resumption.type"),
        ("openai-responses", {"reasoning": {"effort": "low", "mode": "pro"}}, "reasoning.mode"),
        ("openai-responses", {"reasoning": {"next_year": 1}}, "reasoning.next_year"),
        ("openai-responses", {"input": [{"type": "next_years_call", "call_id": "a"}]}, "next_years_call"),
        ("openai-chat", {"next_year": True}, "next_year"),
        ("openai-chat", {"web_search_options": {}}, "web_search_options"),
        ("openai-chat", {"messages": user({"type": "input_audio", "input_audio": {}})}, "input_audio"),
        ("openai-chat", {"modalities": ["text", "audio"]}, "audio"),
        ("openai-chat", {"service_tier": "platinum"}, "service_tier"),
    ],
)
async def test_what_cannot_be_bounded_is_refused_by_name(rig, sim, api, fields, name):
    response = await post(rig.start(api=api), api, **fields)
    assert (response.status_code, sim.requests) == (400, []) and response.json()["error"][
        "message"
    ].startswith(f"{name}:")


async def test_a_feature_with_a_price_is_held_and_charged(rig, sim):
    rig.start({"proxy": {"worst_case_usd": {"web_search_options": 0.25}}})
    assert (await post(rig, web_search_options={})).status_code == 200
    assert rig.budget.spent_usd == sim.bill_usd + Decimal("0.25")


async def test_choices_tiers_images_and_long_writes_are_priced_in(rig, sim):
    sim.respond = Say("Hi.", tokens=Tokens(input=100, output=10))
    await post(rig.start(), max_tokens=1000)
    plain, usual = last_hold_usd(rig), rig.budget.spent_usd
    await post(rig, max_tokens=1000, n=3)
    assert last_hold_usd(rig) > plain + Decimal("0.03")
    await post(
        rig,
        max_tokens=1000,
        messages=user({"type": "image_url", "image_url": {"url": "data:," + "A" * 10**6}}),
    )
    assert Decimal("0.135") <= last_hold_usd(rig) - plain < Decimal("0.14")
    before = rig.budget.spent_usd
    await post(rig, max_tokens=1000, service_tier="priority")
    # This provider says that it served the call at its default tier.
    assert last_hold_usd(rig) >= 2 * plain and rig.budget.spent_usd - before == usual


async def test_an_hours_cache_write_is_held_and_charged_at_its_own_price(rig, sim):
    system = [{"type": "text", "text": SYSTEM * 5, "cache_control": {"type": "ephemeral", "ttl": "1h"}}]
    await post(rig.start(api="anthropic"), "anthropic", system=system, max_tokens=10)
    assert rig.budget.spent_usd == sim.bill_usd and last_hold_usd(rig) > sim.bill_usd > Decimal("0.04")
    assert json.dumps(sim.requests[0].body).count("cache_control") == 1


async def test_the_limit_goes_in_the_field_that_the_provider_honours_and_shrinks_to_fit(rig, sim):
    await post(rig.start({"budget": {"daily_usd": 0.02}}), max_completion_tokens=100_000)
    assert (
        "max_completion_tokens" not in sim.requests[0].body
        and 256 <= sim.requests[0].body["max_tokens"] < 1333
    )


async def test_a_long_conversation_is_bounded_by_its_last_count(rig, sim):
    sim.respond = calls_then("Seven.", STOCK)
    await Agent(rig.start(), "openai-chat").run("word " * 40_000)
    first, second = (hold for (hold,) in rig.db.execute("SELECT hold FROM attempts ORDER BY number"))
    assert second < first / 3


@pytest.mark.parametrize("fault", [CutOff(), StreamError()])
@pytest.mark.parametrize("api", APIS)
async def test_a_broken_stream_is_an_error_and_is_presumed_spent(rig, sim, api, fault):
    sim.respond = fault
    with pytest.raises(ERRORS):
        await Agent(rig.start(api=api), api, stream=True).run()
    assert 0 < sim.bill_usd <= rig.budget.presumed_usd and rig.budget.held_usd == 0


async def test_a_providers_errors_pass_on_and_its_back_off_is_shared_with_tasks(rig, sim):
    sim.respond = script(
        Status(400, message=f"no good: {KEY}", error_code="odd"), Status(401), Status(429, retry_after_s=30)
    )
    rig.start({"retries": {"max_wait_s": 1}})
    bad, key, busy, barred = [await post(rig) for _ in range(4)]
    assert (bad.status_code, bad.json()["error"]["code"], bad.json()["error"]["message"]) == (
        400,
        "odd",
        "no good: [redacted]",
    )
    assert (key.status_code, key.headers["x-should-retry"], rig.budget.alerts[0].kind) == (
        502,
        "false",
        "bad_key",
    )
    assert (busy.status_code, busy.headers["retry-after"], barred.status_code) == (429, "30", 503)
    assert (await rig.run()).status == "deferred" and len(sim.requests) == 3 and rig.budget.spent_usd == 0


async def test_a_caller_that_goes_away_is_settled_on_the_real_usage(rig, sim):
    sim.respond = Say("Some words, " * 20, gap_s=0.01)
    asked = read_request(
        "openai-chat", json.dumps({"model": "small", "messages": HELLO, "stream": True}).encode(), None, {}
    )
    outputs = rig.start().proxy.answer(asked, lambda: asyncio.sleep(0, False))
    await anext(outputs)
    await outputs.aclose()
    assert rig.budget.held_usd > 0
    await until(lambda: rig.budget.held_usd == 0)
    assert (rig.budget.spent_usd, rig.budget.presumed_usd) == (sim.bill_usd, 0)


async def test_a_crash_presumes_a_call_in_flight_and_no_loop_takes_it_up(rig, sim):
    sim.respond = Say("Late.", delay_s=5)
    call = asyncio.create_task(post(rig.start()))
    await until(lambda: sim.requests)
    call.cancel()
    await rig.crash()
    assert rig.budget.presumed_usd >= sim.bill_usd > 0 and rig.reader.tasks(1).tasks[0].status == "failed"


def two_models(sim):
    small = sim.config()["models"]["small"]
    dear = small | {"id": "dear-1", "usd_per_mtok": {"input": 5, "output": 25}}
    return {"models": {"dear": dear, "spare": small | {"id": "spare-1"}}, "tiers": {"standard": ["dear"]}}


async def test_auto_keeps_a_conversation_on_its_model(rig, sim):
    sim.respond = lambda request: Say(f"Reply {len(sim.requests)}.")
    rig.start(two_models(sim) | {"router": {"strong": {"sums": {"keywords": ["calculate"]}}}})
    history = [{"role": "user", "content": "Calculate 17% of 240"}]
    reply = (await post(rig, model="auto", messages=history)).json()["choices"][0]["message"]
    await post(rig, model="auto", messages=[*history, reply, *HELLO])
    for model in ("auto", "standard", "spare-1"):
        await post(rig, model=model)
    assert [request.model for request in sim.requests] == ["dear-1", "dear-1", "small", "dear-1", "spare-1"]
    assert (await post(rig, model="smal")).status_code == 404


async def test_the_local_tier_answers_for_nothing_and_is_held_to_a_schema(rig, sim):
    rig.engine.answers = ["no idea", '{"sku": "A"}']
    form = {"type": "json_schema", "json_schema": {"name": "item", "schema": SCHEMA}}
    reply = (
        await post(rig.start({"tiers": {"local": ["embedded"]}}), model="local", response_format=form)
    ).json()
    assert json.loads(reply["choices"][0]["message"]["content"]) == {"sku": "A"}
    assert (reply["tuppence"]["cost_usd"], sim.requests) == ("0.00", [])


@pytest.mark.parametrize(("api", "field"), [("anthropic", "output_config"), ("openai-responses", "text")])
async def test_a_schema_is_translated(rig, sim, api, field):
    form = {"type": "json_schema", "json_schema": {"name": "item", "schema": SCHEMA}}
    await post(rig.start(api=api), model="auto", response_format=form)
    assert sim.requests[0].body[field]["format"]["schema"] == SCHEMA


async def test_a_key_has_its_own_cap_and_models_and_a_pause_stops_it(rig, sim):
    http = http_for(rig.start(two_models(sim), api="anthropic"))
    secret = (
        await http.post("/v1/keys", json={"name": "a", "daily_usd": "0.02", "models": ["small"]})
    ).json()["secret"]
    agent = Agent(rig, "anthropic", key=secret)
    assert [model.id async for model in agent.anthropic.models.list()] == ["auto", "budget", "small"]
    assert [model.id async for model in agent.openai.models.list()] == ["auto", "budget", "small"]
    assert (
        await agent.anthropic.messages.count_tokens(model="small", messages=HELLO)
    ).input_tokens == sim.count_requests[0].prompt_tokens
    with pytest.raises(anthropic.PermissionDeniedError):
        await Agent(rig, "anthropic", model="dear", key=secret).run()
    sim.respond = lambda request: Say(calls=[Call("stock", {"sku": str(request.step)})], output_tokens=300)
    with pytest.raises(anthropic.APIStatusError, match="its key's budget of"):
        await agent.run()
    assert 0 < sim.bill_usd <= Decimal("0.02")
    await rig.override(paused=True)
    assert (await post(rig, "anthropic")).status_code == 503


@pytest.mark.parametrize("api", APIS)
async def test_no_misshapen_body_is_an_internal_error_or_leaves_a_hold(rig, sim, api):
    rig.start(api=api)
    odd = [
        None,
        7,
        "x",
        [],
        [7],
        [{}],
        {"type": 7},
        [{"type": []}],
        [{"role": "user", "content": [7]}],
        [{"role": "tool"}],
    ]
    names = (
        "messages",
        "input",
        "system",
        "tools",
        "thinking",
        "stream_options",
        "include",
        "provider",
        "tool_choice",
    )
    names += (
        "n",
        "max_tokens",
        "response_format",
        "cache_control",
        "service_tier",
        "modalities",
        "context_management",
    )
    for name in names:
        for value in odd:
            for protocol, model in {(api, "small"), ("openai-chat", "auto")}:
                response = await post(rig, protocol, **{"model": model, "stream": True, name: value})
                assert response.status_code in (200, 400), (protocol, name, value, response.text)
    assert (rig.budget.held_usd, rig.budget.presumed_usd) == (0, 0)
    sim.reset()
