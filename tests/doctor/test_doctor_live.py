import json
import re
from dataclasses import replace
from decimal import Decimal

import pytest

from api_rig import http_for
from rig import KEY
from served_rig import ServedRig
from tuppence.doctor.live import checks, commands
from tuppence.doctor.live.privacy import describe, publishable
from tuppence.testing import Call, Price, Say, SimulatedProvider, Status, Tokens

ALL_OK = dict.fromkeys(("answer", "tools", "cache", "limit", "usage"), "ok")
LOOK_UP = Call("stock", {"sku": "TENT-2"})


def sound(request):
    if request.tool_results:
        return Say(f"There are {request.tool_results[0]}.")
    if request.tools:
        return Say(calls=[LOOK_UP], thinking="I should look." if "thinking" in request.body else "")
    if found := re.match(r"Count from 1 to (\d+)", request.user_texts[0]):
        return Say(", ".join(map(str, range(1, int(found[1]) + 1))))
    return Say("Paris")


def sound_but(when, reply):
    return lambda request: reply if when(request) else sound(request)


def counts(request):
    return request.user_texts[0].startswith("Count")


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(checks, "CACHE_WAIT_S", 0)


async def check(rig, model="small", budget="0.10"):
    async with http_for(rig) as http:
        response = await http.post("/v1/doctor/live", json={"model": model, "budget_usd": budget})
    result = response.raise_for_status().json()
    result["states"] = {each["check"]: each["state"] for each in result["checks"]}
    return result | {each["check"]: f"{each['detail']}. {each['fix']}" for each in result["checks"]}


@pytest.mark.parametrize("api", ["anthropic", "openai-responses", "openai-chat"])
async def test_a_sound_provider_passes_in_four_calls_and_the_ledger_has_its_bill(rig, sim, api):
    sim.respond = sound
    result = await check(rig.start(api=api, tools=None))
    assert result["states"] == ALL_OK and len(sim.requests) == 4 and sim.requests[2].extends(sim.requests[1])
    budget = rig.reader.budget(rig.settings.config.budget.caps)
    assert Decimal(result["cost_usd"]) == sim.bill_usd == budget.spent_usd and not budget.held_usd
    assert [Decimal(call["cost_usd"]) for call in result["calls"]] == [each.cost_usd for each in sim.requests]
    assert [row[0] for row in rig.db.execute("SELECT status FROM tasks")] == ["done"]


@pytest.mark.parametrize(
    ("respond", "name", "state", "words"),
    [
        (Say(""), "answer", "problem", 'said ""'),
        (Say("No.", stop="refusal"), "answer", "problem", "`refusal`"),
        (Say("Paris", thinking_tokens=2000), "answer", "problem", "no answer in 1,024 tokens"),
        (sound_but(lambda r: r.tools, Say("Seven, I guess.")), "tools", "problem", "no call. It said"),
        (sound_but(lambda r: r.tools, Status(400, message="no tools")), "tools", "problem", "tools to false"),
        (sound_but(lambda r: r.tools, Say(calls=[Call("stock", "{")])), "tools", "problem", "does not fit"),
        (
            sound_but(lambda r: r.tool_results, Status(400, message="signature")),
            "tools",
            "problem",
            "sent back",
        ),
        (sound_but(lambda r: r.tool_results, Say("I saw nothing.")), "tools", "problem", "saw nothing"),
        (sound_but(counts, Say("1")), "limit", "note", "not tested"),
        (sound_but(counts, Say("1, 2", output_tokens=16)), "limit", "problem", "without saying so"),
        (sound_but(counts, Say("1", tokens=Tokens(5000, 0, 0, 1))), "usage", "problem", "allowance_tokens"),
        (sound_but(lambda r: r.tools, Say("?", tokens=Tokens(90, 0, 0, 1))), "usage", "problem", "was cut"),
    ],
)
async def test_each_fault_is_named(rig, sim, respond, name, state, words):
    sim.respond = respond
    result = await check(rig.start(tools=None))
    assert result["states"][name] == state and words in result[name]
    assert Decimal(result["cost_usd"]) == sim.bill_usd


async def test_a_provider_that_ignores_the_limit_is_caught_and_costs_little(rig):
    with SimulatedProvider(sound, ignores=("max_tokens",)) as rig.sim:
        result = await check(rig.start(tools=None))
        assert "the cap does not hold" in result["limit"] and "traits.output_field" in result["limit"]
        assert result["states"] == ALL_OK | {"limit": "problem", "usage": "problem"}
        assert rig.sim.requests[-1].tokens.output < 40


async def test_output_past_the_limit_is_only_a_note_where_the_hold_allows_for_it(rig):
    config = {"models": {"small": {"traits": {"unbounded_tokens": 100}}}}
    with SimulatedProvider(sound, ignores=("max_tokens",)) as rig.sim:
        assert (await check(rig.start(config, tools=None)))["states"] == ALL_OK | {"limit": "note"}


@pytest.mark.parametrize(("is_outside", "state"), [(False, "ok"), (True, "problem")])
async def test_a_cheap_model_that_thinks_is_held_to_the_limit_with_thinking_on(rig, is_outside, state):
    def respond(request):
        thinks = counts(request) and request.body["think"]
        return Say("1, 2", thinking_tokens=1000, output_tokens=1100) if thinks else sound(request)

    traits = {"thinking_on": {"think": True}, "thinking_off": {"think": False}}
    ignores = ("max_tokens",) * is_outside
    with SimulatedProvider(respond, price=Price(input=1, output=1), ignores=ignores) as rig.sim:
        result = await check(rig.start({"models": {"small": {"traits": traits}}}, tools=None))
    assert result["states"]["limit"] == state and "1,040" in result["limit"]


async def test_a_missed_cache_is_tried_again_and_is_a_problem_only_if_writes_are_billed(rig, sim):
    sim.respond, sim.caching = sound, False
    assert (await check(rig.start(tools=None)))["states"] == ALL_OK | {"cache": "note"}
    assert len(sim.requests) == 5 and sim.requests[3].body == sim.requests[2].body
    sim.respond = lambda r: replace(sound(r), tokens=Tokens(9, 1200, 0, 9)) if r.tools else sound(r)
    assert (await check(rig))["states"] == ALL_OK | {"cache": "problem"}


async def test_a_model_without_tools_still_has_its_cache_checked(rig, sim):
    sim.respond = sound
    result = await check(rig.start({"models": {"small": {"tools": False}}}, tools=None))
    assert result["states"]["cache"] == "ok" and not any(request.tools for request in sim.requests)


async def test_a_local_models_call_may_come_as_text(rig, sim):
    written = Say('<tool_call>{"name": "stock", "arguments": {"sku": "TENT-2"}}</tool_call>')
    sim.respond = sound_but(lambda request: request.tools and not request.step, written)
    result = await check(rig.start({"models": {"small": {"usd_per_mtok": 0}}}, tools=None), budget="0")
    assert (result["states"]["tools"], result["cost_usd"]) == ("note", "0.00")


@pytest.mark.parametrize(
    ("config", "budget", "fix"),
    [({}, "0.004", "raise --budget"), ({"budget": {"daily_usd": 0.004}}, "1", "tuppence budget")],
)
async def test_it_stops_at_its_own_limit_and_at_the_cap(rig, sim, config, budget, fix):
    sim.respond = sound
    result = await check(rig.start(config, tools=None), budget=budget)
    assert (
        result["states"] == {"answer": "ok", "stopped": "problem", "usage": "ok"} and fix in result["stopped"]
    )
    assert 0 < sim.bill_usd <= Decimal("0.004")


@pytest.mark.parametrize("override", [{"paused": True}, {"tier": "local"}])
async def test_an_override_is_obeyed(rig, sim, override):
    await rig.start({"tiers": {"local": ["embedded"]}}, tools=None).override(**override)
    assert (await check(rig))["states"] == {"stopped": "problem"} and not sim.requests


async def test_a_refused_key_costs_one_call_and_is_not_shown(rig, sim):
    sim.respond = Status(401, message=f"Bad key {KEY} (sim-k****6789) for org-Ab12Cd34Ef56, ann@shop.example")
    result = await check(rig.start(tools=None))
    assert (
        result["states"] == {"answer": "problem"} and len(sim.requests) == 1 and "SIM_KEY" in result["answer"]
    )
    assert not re.search("sim-k|6789|Ab12|ann@", json.dumps(result))


async def test_a_host_of_the_operators_own_is_not_shown(rig):
    settings = rig.start(tools=None).settings
    model = settings.models["small"]
    url = "https://ann:open-sesame@llm.acme.example:8443/team-7/v1"
    model = replace(model, id="/home/ann/models/m.gguf", endpoint=replace(model.endpoint, base_url=url))
    said = "no LLM.acme.example:8443/team-7/v1 at ('10.1.2.3', 8443), open-sesame, /home/ann/m"
    assert publishable(said, model, settings) == "no [host] at ('[host]', 8443), [redacted], ~/m"
    assert describe(model) == "m.gguf at a host of its own, by openai-chat"


def test_the_command_checks_the_default_models_of_three_keys_within_its_default_budget(tmp_path, sim):
    sim.respond = sound
    chat, messages = sim.base_url("openai-chat"), sim.base_url("anthropic")
    urls = {"anthropic": messages, "openai": chat, "openrouter": chat}
    config = {"providers": {name: {"base_url": url} for name, url in urls.items()}}
    served = ServedRig(tmp_path, config, tools=None)
    served.env |= {f"{name.upper()}_API_KEY": KEY for name in urls}
    with served:
        result = served.cli("doctor", "--live")
        assert result.returncode == 0, result.stdout + result.stderr
        assert "9 models" in result.stderr and "at most $0.10" in result.stderr
        assert "9 of 9 models passed" in result.stdout and KEY not in result.stdout

        sim.reset()
        result = served.cli("doctor", "--live", "--json", "--model", "claude-opus-5-5", "--budget", "$0.001")
        assert (result.returncode, json.loads(result.stdout)["ok"], sim.requests) == (1, False, [])
        for wrong in (("--model", "opus"), ("--budget", "-1")):
            result = served.cli("doctor", "--live", *wrong)
            assert result.returncode == 2 and wrong[0] in result.stderr


async def test_the_default_limit_makes_room_for_a_dear_models_hold(rig):
    with SimulatedProvider(sound, price=Price(input=20, output=100, cache_read=2, cache_write=25)) as rig.sim:
        limit = commands._limit_usd([*rig.start(tools=None).settings.models.values()], None)
        assert (await check(rig))["states"]["stopped"] == "problem"
        assert (await check(rig, budget=str(limit)))["states"] == ALL_OK
