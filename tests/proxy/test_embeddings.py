"""/v1/embeddings, by the unmodified SDK."""

import asyncio
from decimal import Decimal
from itertools import product

import openai
import pytest

from api_rig import http_for
from rig import KEY
from tuppence.testing import Hang, Price, Say, Status, Tokens, script


def embedder(rig, secret=None):
    options = {"base_url": "http://127.0.0.1/v1", "max_retries": 0, "http_client": http_for(rig)}
    return openai.AsyncOpenAI(api_key=secret or rig.home.token(), **options).embeddings


def post(rig, **fields):
    return http_for(rig).post("/v1/embeddings", json={"model": "small", "input": "Hello", **fields})


async def test_the_providers_vectors_come_back_for_what_it_billed(rig, sim):
    embeddings = embedder(rig.start())
    inputs = ["Tents, in 日本語", ["a", "b"], [5, 6, 7], [[5], [6, 7]], [f"row {n}" for n in range(513)]]
    async with openai.AsyncOpenAI(base_url=sim.base_url("openai-chat"), api_key=KEY) as direct:
        for given, form in product(inputs, [openai.omit, "float"]):
            request = {"model": "small", "input": given, "dimensions": 4, "encoding_format": form}
            reply = await embeddings.create(**request)
            assert Decimal(reply.tuppence["cost_usd"]) == sim.requests[-1].cost_usd > 0
            assert reply.data == (await direct.embeddings.create(**request)).data
    assert 2 * rig.budget.spent_usd == sim.bill_usd


async def test_an_openai_key_is_enough_and_a_days_calls_are_one_task_that_is_no_surge(rig, sim):
    sim.price = Price("0.02", 0)
    rig.start(
        {"providers": {"sim": {"dialect": "openai"}}, "budget": {"surge_calls": 3}}, api="openai-responses"
    )
    key = {"name": "index", "daily_usd": 1, "models": ["text-embedding-3-small"]}
    embeddings = embedder(rig, (await http_for(rig).post("/v1/keys", json=key)).json()["secret"])
    await asyncio.gather(
        *(embeddings.create(model="text-embedding-3-small", input="A secret.") for _ in range(5))
    )
    (task,) = rig.reader.tasks(10).tasks
    assert (task.title, task.status, task.cost_usd) == (
        "Embeddings by text-embedding-3-small",
        "done",
        sim.bill_usd,
    )
    assert rig.budget.alerts == [] and "A secret" not in "".join(rig.db.iterdump())
    with pytest.raises(openai.PermissionDeniedError):
        await embeddings.create(model="text-embedding-3-large", input="a")


async def test_a_storm_in_which_each_byte_is_a_token_stays_under_the_cap(rig, sim):
    sim.respond = Say(tokens=Tokens(input=3000))
    rig.start({"budget": {"daily_usd": 0.1}})
    replies = await asyncio.gather(*(post(rig, input="語" * 1000) for _ in range(20)))
    assert {reply.status_code for reply in replies} == {200, 402}
    assert Decimal("0.08") < sim.bill_usd == rig.budget.spent_usd <= Decimal("0.1")


async def test_a_refusal_costs_nothing_and_a_lost_reply_is_presumed_and_then_probed_for(rig, sim):
    sim.respond = script(Status(400, message="too long"), Hang(0), Say())
    rig.start()
    assert (await post(rig)).json()["error"]["message"] == "too long" and rig.budget.spent_usd == 0
    assert [(await post(rig, input="a" * 40_000)).status_code for _ in range(2)] == [502, 200]
    assert [(r.api, r.prompt_tokens < 10) for r in sim.requests[2:]] == [
        ("openai-embeddings", n) for n in (True, False)
    ]
    assert sim.bill_usd <= rig.budget.spent_usd and rig.budget.held_usd == 0


async def test_what_cannot_be_embedded_is_refused_by_its_cause(rig, sim):
    rig.start()
    for fields, status, words in [
        *(
            ({"input": odd}, 400, "input: should be")
            for odd in (None, [], 7, [[]], [{"image": "a"}], ["a", 1])
        ),
        ({"input": ["a"] * 2049}, 400, "the limit is 2,048"),
        ({"next_year": 1}, 400, "next_year: it is not known to have a bounded cost"),
        ({"model": "auto"}, 404, "there is no model 'auto'"),
    ]:
        response = await post(rig, **fields)
        assert (response.status_code, sim.requests) == (status, []) and words in response.text


async def test_a_provider_without_embeddings_says_so(rig, sim):
    assert "small has no embeddings" in (await post(rig.start(api="anthropic"))).text


@pytest.mark.parametrize(("override", "status"), [({"paused": True}, 503), ({"tier": "local"}, 400)])
async def test_an_override_keeps_the_text_at_home(rig, sim, override, status):
    await rig.start({"tiers": {"local": ["embedded"]}}).override(**override)
    assert ((await post(rig)).status_code, sim.requests) == (status, [])


async def test_a_small_window_limits_each_text_and_not_their_sum(rig, sim):
    rig.start({"providers": {"sim": {"dialect": "ollama"}}, "models": {"small": {"context_tokens": 512}}})
    assert len((await post(rig, input=["word " * 100] * 20)).json()["data"]) == 20
