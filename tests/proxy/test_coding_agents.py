"""What coding agents send beyond plain calls: their own kinds of tool, files, and the provider's search."""

import base64
import json
import random
from dataclasses import replace
from decimal import Decimal

import pytest

from api_rig import http_for
from attachments import pdf
from tuppence.providers.client import WIRES
from tuppence.proxy.request import PATHS
from tuppence.testing import Call, CutOff, Say, script

ANTHROPIC, RESPONSES = "anthropic", "openai-responses"
HELLO = [{"role": "user", "content": "Hello"}]
EXEC = {"type": "custom", "name": "exec", "format": {"type": "text"}}
OWN = {
    ANTHROPIC: {"name": "Read", "input_schema": {"type": "object"}},
    RESPONSES: {"type": "function", "name": "Read", "parameters": {"type": "object"}},
}
SEARCH = {ANTHROPIC: {"type": "web_search_20250305", "name": "web_search"}, RESPONSES: {"type": "web_search"}}
each_protocol = pytest.mark.parametrize("api", [ANTHROPIC, RESPONSES])


def start(rig, api, config=None, is_maker=True):
    """The simulator stands for the protocol's maker, whose fees are known."""
    dialect = {"providers": {"sim": {"dialect": api.partition("-")[0]}}} if is_maker else {}
    return rig.start(dialect | (config or {}), api=api)


def post(rig, api, history=HELLO, secret=None, **fields):
    body = {"model": "small", "input" if api == RESPONSES else "messages": history, **fields}
    return http_for(rig).post(
        PATHS[api], json=body, headers={"Authorization": f"Bearer {secret}"} if secret else {}
    )


async def exec_secret(rig):
    return (await http_for(rig).post("/v1/keys/exec", json={"name": "exec"})).json()["secret"]


def searching(api, uses):
    if api == ANTHROPIC:
        return {"tools": [SEARCH[api] | {"max_uses": uses}]}
    return {"tools": [SEARCH[api]], "max_tool_calls": uses}


def with_file(api, content):
    data = base64.b64encode(content).decode()
    file = {"type": "input_file", "filename": "a.pdf", "file_data": f"data:application/pdf;base64,{data}"}
    document = {
        "type": "document",
        "source": {"type": "base64", "media_type": "application/pdf", "data": data},
    }
    return [{"role": "user", "content": [file if api == RESPONSES else document]}]


def holds_usd(rig):
    return [Decimal(hold) / 10**9 for (hold,) in rig.db.execute("SELECT hold FROM attempts ORDER BY number")]


@pytest.mark.parametrize("stream", [False, True])
async def test_a_conversation_of_custom_calls_in_a_namespace_is_one_task(rig, sim, stream):
    sim.respond = script(Say(calls=[Call("exec", "text(1)")], thinking="Hm."), "Done.")
    namespace = {"type": "namespace", "name": "functions", "description": "", "tools": [EXEC]}
    history = [
        {"type": "additional_tools", "role": "developer", "tools": [namespace]},
        {"role": "user", "content": "<environment_context>\n<cwd>/work</cwd>\n</environment_context>"},
        *HELLO,
    ]
    fields = {"tools": [{"type": "tool_search", "execution": "client"}], "stream": stream}
    reply = await post(start(rig, RESPONSES), RESPONSES, history, **fields)
    last = json.loads(reply.text.rpartition("data: ")[2])
    thought, call = last.get("response", last)["output"]
    assert (call["type"], call["namespace"], call["input"]) == ("custom_tool_call", "functions", "text(1)")
    result = {"type": "custom_tool_call_output", "call_id": call["call_id"], "output": "1"}
    await post(rig, RESPONSES, [*history, thought, call, result], **fields)
    (task,) = rig.reader.tasks(10).tasks
    assert (task.title, task.steps, task.cost_usd) == ("Hello", 2, sim.bill_usd)


async def test_each_reference_to_a_deferred_tool_is_held_as_its_definition(rig, sim):
    tool = OWN[ANTHROPIC] | {"description": "word " * 1000, "defer_loading": True}
    start(rig, ANTHROPIC, {"models": {"small": {"traits": {"count_tokens": False}}}})
    for references in (1, 2):
        content = [{"type": "tool_reference", "tool_name": "Read"}] * references
        await post(rig, ANTHROPIC, [{"role": "user", "content": content}], tools=[tool], max_tokens=10)
    once, twice = holds_usd(rig)
    assert twice - once > 5000 * Decimal("3.75") / 10**6


@each_protocol
async def test_a_small_file_of_many_pages_is_held_by_its_providers_count(rig, sim, api):
    start(rig, api, {"budget": {"daily_usd": 0.5}})
    assert (await post(rig, api, with_file(api, pdf(90)))).status_code == 402 and not sim.requests
    system = with_file(ANTHROPIC, pdf(90))[0]["content"]
    assert (await post(rig, api, system=system)).status_code in (400, 402) and not sim.requests
    assert (await post(rig, api, with_file(api, pdf(40)))).status_code == 200
    assert Decimal("0.24") < sim.bill_usd == rig.budget.spent_usd < holds_usd(rig)[0]


@each_protocol
async def test_a_file_is_counted_once_in_a_conversation_and_again_when_another_comes(rig, sim, api):
    sim.respond = lambda request: f"Reply {request.step}."
    history = with_file(api, pdf(2))
    start(rig, api)
    for step, (added, counts) in enumerate([(HELLO, 1), (with_file(api, pdf(30)), 1), (HELLO, 2)]):
        assert (await post(rig, api, history)).status_code == 200 and len(sim.count_requests) == counts
        history += [{"role": "assistant", "content": f"Reply {step}."}, *added]
    assert all(request.cost_usd < hold for request, hold in zip(sim.requests, holds_usd(rig), strict=True))


@each_protocol
async def test_a_file_that_is_not_counted_is_not_sent(rig, sim, api, monkeypatch):
    broken = await post(start(rig, api), api, with_file(api, b"%PDF-"))
    assert (broken.status_code, broken.json()["error"]["message"]) == (
        400,
        "The PDF specified was not valid.",
    )
    monkeypatch.setitem(WIRES, api, replace(WIRES[api], count_path="/nowhere"))
    uncounted = await post(rig, api, with_file(api, pdf(1)))
    assert uncounted.status_code == 400 and "does not count it" in uncounted.text and not sim.requests


@pytest.mark.parametrize("stream", [False, True])
@each_protocol
async def test_a_search_is_charged_its_fees_and_its_uses_are_lowered_to_a_share_of_the_cap(
    rig, sim, api, stream
):
    sim.respond = Say("Found.", searches=[9000] * 8)
    start(rig, api, {"budget": {"daily_usd": 8}})
    assert (await post(rig, api, stream=stream, **searching(api, 8))).status_code == 200
    assert sim.requests[0].search_limit == 2 and rig.budget.spent_usd == sim.bill_usd > Decimal("0.10")


@each_protocol
async def test_searches_that_find_the_most_stay_within_their_holds_and_the_cap(rig, sim, api):
    numbers = random.Random(3)
    sim.respond = lambda _: Say(output_tokens=4000, searches=[numbers.choice([128_000, 50])] * 20)
    start(rig, api, {"budget": {"daily_usd": 14}})
    for _ in range(100):
        history = [{"role": "user", "content": "word " * numbers.choice([1, 30_000])}]
        if (await post(rig, api, history, **searching(api, numbers.randint(1, 5)))).status_code == 402:
            break
    assert all(request.cost_usd <= hold for request, hold in zip(sim.requests, holds_usd(rig), strict=True))
    assert 9 < sim.bill_usd == rig.budget.spent_usd <= 14 and {r.search_limit for r in sim.requests} == {
        1,
        2,
        3,
    }


@each_protocol
async def test_a_search_that_breaks_off_is_presumed_to_cost_its_hold(rig, sim, api):
    sim.respond = CutOff(Say("Found.", searches=[100_000]))
    await post(start(rig, api), api, stream=True, **searching(api, 1))
    assert sim.bill_usd < rig.budget.presumed_usd == holds_usd(rig)[0]


@each_protocol
async def test_a_stated_worst_case_is_held_and_only_the_searches_made_are_charged(rig, sim, api):
    sim.respond = script("No need.", Say("Found.", searches=[500] * 3))
    start(rig, api, {"proxy": {"worst_case_usd": {"web_search": 0.25}}})
    for _ in range(2):
        await post(rig, api, tools=[SEARCH[api]])
    assert min(holds_usd(rig)) > Decimal("0.25") and rig.budget.spent_usd == sim.bill_usd > Decimal("0.03")


@pytest.mark.parametrize(
    ("api", "fields", "is_maker"),
    [
        (ANTHROPIC, {"tools": [SEARCH[ANTHROPIC]]}, True),
        (RESPONSES, {"tools": [SEARCH[RESPONSES]]}, True),
        (ANTHROPIC, searching(ANTHROPIC, 1), False),
        (ANTHROPIC, {"tools": [{"type": "web_search_20260209", "name": "web_search", "max_uses": 1}]}, True),
        (
            RESPONSES,
            {"tools": [{"type": "web_search", "return_token_budget": "unlimited"}], "max_tool_calls": 1},
            True,
        ),
    ],
)
async def test_an_unbounded_search_is_refused_but_left_out_for_a_key_of_exec(rig, sim, api, fields, is_maker):
    refused = await post(start(rig, api, is_maker=is_maker), api, **fields)
    assert refused.status_code == 400 and refused.json()["error"]["message"].startswith("web_search:")
    secret = await exec_secret(rig)
    alone = await post(rig, api, secret=secret, **fields)
    await post(rig, api, secret=secret, **fields | {"tools": [OWN[api], *fields["tools"]]})
    assert [(r.tools, "search is turned off" in r.system) for r in sim.requests] == [
        ([], True),
        (["Read"], False),
    ]
    assert (
        alone.json()["tuppence"]["dropped_tools"] == ["web_search"] and rig.budget.spent_usd == sim.bill_usd
    )
    assert rig.budget.alerts[0].message == rig.reader.tasks(1).tasks[0].notices[0]
    forced = {"type": "tool", "name": "web_search"} if api == ANTHROPIC else "required"
    assert (await post(rig, api, secret=secret, tool_choice=forced, **fields)).status_code == 400


@pytest.mark.parametrize(
    ("config", "fields", "notice"),
    [
        ({"budget": {"daily_usd": 0.02}}, {}, "its cap could pay for no more"),
        ({"budget": {"daily_usd": 0.2}, "proxy": {"output_tokens": 1000}}, {}, "raise proxy.output_tokens"),
        ({}, {"max_output_tokens": 1000}, None),
    ],
)
async def test_a_reply_that_is_cut_by_a_limit_of_ours_has_a_notice(rig, sim, config, fields, notice):
    sim.respond = Say("Long.", output_tokens=3000)
    await post(start(rig, RESPONSES, config), RESPONSES, **fields)
    assert [notice in each for each in rig.reader.tasks(1).tasks[0].notices] == [True] * bool(notice)
