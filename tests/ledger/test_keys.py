"""Keys, and what every request must pass."""

import re
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from api_rig import http_for
from rig import SHOP_TOOLS, calls_then, keeps_working
from tuppence.testing import Call, Say


@pytest.fixture
async def http(rig, sim):
    dear = sim.config()["models"]["small"] | {"id": "dear"}
    config = {
        "models": {"dear": dear},
        "tiers": {"budget": ["small"], "standard": ["dear"]},
        "profiles": {"shop": {"budget_usd": 0.2}},
    }
    async with http_for(rig.start(config)) as client:
        yield client


async def new_key(http, name="ann", **fields):
    response = await http.post("/v1/keys", json={"name": name, "daily_usd": "0.50", **fields})
    assert response.status_code == 201, response.text
    return {"Authorization": f"Bearer {response.json()['secret']}"}


async def run(http, key, prompt="Is it there?", **fields):
    response = await http.post("/v1/tasks", json={"prompt": prompt, **fields}, headers=key)
    assert response.status_code == 202, response.text
    return (await http.get(f"/v1/tasks/{response.json()['id']}?wait=30", headers=key)).json()


async def test_a_refusal_for_a_key_s_month_says_so(http):
    task = await run(http, await new_key(http, daily_usd="0.000001"))
    assert task["reason"].endswith("its key's budget of $0.000031 a month")


async def test_a_key_is_stored_hashed_and_spends_under_its_own_cap(http, rig, sim):
    sim.respond = keeps_working
    key = await new_key(http, daily_usd="0.05")
    task = await run(http, key, max_steps=100)
    assert task["status"] == "out_of_budget" and "its key's budget of $0.05 a day" in task["reason"]
    budget = (await http.get("/v1/budget", headers=key)).json()
    assert (budget["cap_usd"], budget["month"]["cap_usd"]) == ("0.05", "1.55")
    [listed] = (await http.get("/v1/keys")).json()["keys"]
    assert 0 < Decimal(listed["spent_today_usd"]) == sim.bill_usd <= Decimal("0.05")
    assert key["Authorization"][7:] not in "".join(rig.db.iterdump()) + str(listed)
    assert (await http.post("/v1/keys", json={"name": "ANN", "daily_usd": 1})).status_code == 409
    assert (await http.post("/v1/keys/ann/revoke")).json()["revoked"]
    assert (await http.get("/v1/budget", headers=key)).status_code == 401


async def test_a_key_sees_only_its_own_tasks_threads_and_idempotency_keys(http, sim):
    ann, bob = [await new_key(http, name) | {"Idempotency-Key": "same"} for name in ("ann", "bob")]
    hers, his = await run(http, ann, "A secret", thread="t"), await run(http, bob, "His own", thread="t")
    assert hers["id"] != his["id"] and sim.requests[-1].step == 0
    assert [task["id"] for task in (await http.get("/v1/tasks", headers=bob)).json()["tasks"]] == [his["id"]]
    for method, path in (("GET", ""), ("GET", "/events"), ("POST", "/cancel"), ("POST", "/resume")):
        assert (await http.request(method, f"/v1/tasks/{hers['id']}{path}", headers=bob)).status_code == 404
    assert len((await http.get("/v1/tasks")).json()["tasks"]) == 2


async def test_every_route_that_is_not_listed_for_keys_is_closed_to_them(http):
    key = await new_key(http)
    task = await run(http, key)
    open_to_it = {
        f"{method.upper()} {path}"
        for path, methods in (await http.get("/openapi.json")).json()["paths"].items()
        for method in methods
        if (await http.request(method, re.sub(r"\{[^}]+\}", task["id"], path), headers=key)).status_code
        != 403
    }
    compatible = {
        route for route in open_to_it if re.search(r"/v1/(chat|responses|messages|embeddings|models)", route)
    }
    open_to_it -= {
        "POST /v1/console/sessions",
        "DELETE /v1/console/sessions",
        "POST /v1/hooks/{name}",
    }  # These take a ticket, a session or a signature.
    assert {route for route in open_to_it - compatible if " /v1/" in route} == {
        *("GET /v1/tasks", "POST /v1/tasks", "GET /v1/tasks/{task_id}", "GET /v1/tasks/{task_id}/events"),
        *(
            "POST /v1/tasks/{task_id}/cancel",
            "POST /v1/tasks/{task_id}/resume",
            "GET /v1/budget",
            "POST /v1/quotes",
        ),
        *("GET /v1/memories", "POST /v1/memories", "POST /v1/memories/{memory_id}/accept"),
        *("PATCH /v1/memories/{memory_id}", "DELETE /v1/memories/{memory_id}"),
        *(f"GET /v1/tasks/{{task_id}}/{part}" for part in ("diff", "files", "files/{path}")),
        *("POST /v1/tasks/{task_id}/answer", "POST /v1/tasks/{task_id}/undo"),
        *(
            "GET /v1/schedules",
            "POST /v1/schedules",
            "GET /v1/schedules/{name}",
            "DELETE /v1/schedules/{name}",
        ),
        "GET /v1/schedules/{name}/runs",
        *(f"POST /v1/schedules/{{name}}/{verb}" for verb in ("pause", "resume", "run")),
    }


async def test_a_key_cannot_raise_a_limit_or_leave_its_profiles_or_its_folder(http, rig, sim):
    (own := rig.folder / "own").mkdir()
    (own / "out").symlink_to(rig.folder)
    key = await new_key(http, profiles=["shop"], workspace=str(own))
    for fields in (
        {},
        {"profile": "code"},
        {"profile": "shop", "budget_usd": "0.21"},
        {"profile": "shop", "workspace": str(own / "out")},
        {"profile": "shop", "workspace": f"{own}/.."},
    ):
        for route in ("/v1/tasks", "/v1/quotes"):
            assert (await http.post(route, json={"prompt": "Go", **fields}, headers=key)).status_code == 403
    sim.respond = keeps_working
    task = await run(http, key, profile="shop", workspace=str(own), max_steps=1)
    for body in ({"max_steps": 2}, {"budget_usd": "0.40"}, {"happened": False}):
        assert (await http.post(f"/v1/tasks/{task['id']}/resume", json=body, headers=key)).status_code == 403


async def test_a_key_gets_only_its_own_models_for_helpers_and_subagents_too(http, sim):
    key = await new_key(http, models=["de*"])
    sim.respond = calls_then("Seven.", Call("Task", {"goal": "Count", "type": "explore"}))
    task = await run(http, key, tier="budget", max_steps=1, budget_usd="0.50")
    assert task["subagents"] and {call["role"] for call in task["calls"]} == {"main", "helper"}
    assert {request.model for request in sim.requests} == {"dear"}
    quote = await http.post("/v1/quotes", json={"prompt": "Go", "budget_usd": 1}, headers=key)
    assert quote.json()["model"] == "dear" and Decimal(quote.json()["max_usd"]) < Decimal("0.50")


async def test_a_key_has_a_rate(http):
    key = {
        "Authorization": "",
        "x-api-key": (await new_key(http, requests_per_minute=3))["Authorization"][7:],
    }
    assert [(await http.get("/v1/budget", headers=key)).status_code for _ in range(4)] == [200, 200, 200, 429]


async def test_a_turn_takes_its_profile_from_the_last(http):
    await run(http, {}, thread="t", profile="shop")
    assert (await run(http, {}, thread="t"))["profile"] == "shop"
    assert len((await http.get("/v1/tasks?thread=t")).json()["tasks"]) == 2


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"[" * 101 + b"]" * 101, 422, "nested"),
        (b"[" * 400_000, 422, "nested"),
        (b'{"files": [' + b"{}," * 600_000 + b"{}]}", 413, "values"),
        (b'"' + b'\\"[' * 600_000, 422, "JSON"),
        (b" " * 2_000_001, 413, "bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_a_body_past_a_limit_is_refused(http, body, status, cause):
    response = await http.post("/v1/tasks", content=body, headers={"Content-Type": "application/json"})
    assert (response.status_code, cause in response.json()["error"]["message"]) == (status, True)


async def test_brackets_within_strings_are_only_text(http):
    assert (await run(http, {}, '\\"' + "[{" * 500))["status"] == "done"


async def test_the_three_businesses_example_keeps_each_to_its_profile_and_all_to_two_dollars(rig, sim):
    folder = Path(__file__).parents[2] / "examples/three-businesses"
    config = yaml.safe_load(text := (folder / "config.yaml").read_text())
    config["tools"]["python"] = [str(folder / config["tools"]["python"][0])]
    http = http_for(rig.start(config, tools=None))
    sim.respond = Say("Yes.", output_tokens=1200)
    for name, daily in re.findall(r"keys create (\w+) --daily (\S+)", text):
        made = await http.post("/v1/keys", json={"name": name, "daily_usd": daily, "profiles": [name]})
        key, before = {"Authorization": f"Bearer {made.json()['secret']}"}, sim.bill_usd
        assert (
            await http.post("/v1/tasks", json={"prompt": "Go", "profile": "code"}, headers=key)
        ).status_code == 403
        while (await run(http, key, profile=name))["status"] == "done":
            pass
        assert Decimal("0.3") < sim.bill_usd - before <= Decimal(daily)
    assert Decimal("1.95") < sim.bill_usd <= 2


async def test_one_keys_broken_calls_slow_nobody_else(rig, sim):
    tools = SHOP_TOOLS.replace('return f"{sku}: 7 in stock"', 'return sku if sku == "A" else down()')
    tools += "\ndef down():\n    raise ConnectionError\n"
    sim.respond = calls_then("It failed.", Call("stock", {"sku": "B"}))
    async with http_for(rig.start(tools=tools)) as http:
        key = await new_key(http)
        statuses = [(await run(http, key))["status"] for _ in range(12)]
    sim.respond = calls_then("It is there.", Call("stock", {"sku": "A"}))
    assert (statuses[-1], (await rig.run()).status) == ("deferred", "done")
    assert sim.requests[-1].tool_results == ["A"]
