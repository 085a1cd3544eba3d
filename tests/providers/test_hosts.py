"""Tasks and proxied requests with only one host's key, against servers that refuse what that host would."""

import asyncio
import json
from decimal import Decimal

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from api_rig import http_for
from rig import KEY, QUICK, SHOP_TOOLS, until
from tuppence.config.loader import merge
from tuppence.config.resolver import load_settings
from tuppence.proxy.request import PATHS
from tuppence.testing import Call, Say, script

USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
NO_SIGNATURE = "skip_thought_signature_validator"
NEVER = object()
HELLO = [{"role": "user", "content": "Hello"}]


def says(text, finish="stop", usage=USAGE):
    return {"choices": [{"delta": {"content": text}, "finish_reason": finish}], "usage": usage}


def calls(name, signature=None, **arguments):
    call = {"id": f"{name:x<9}", "function": {"name": name, "arguments": json.dumps(arguments)}}
    call |= {"extra_content": {"google": {"thought_signature": signature}}} if signature else {}
    return {"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "stop"}], "usage": USAGE}


def fails(status, message, **more):
    return status, {"error": {"message": message, **more}}


def signatures(body):
    made = (call for message in body["messages"] for call in message.get("tool_calls", ()))
    return [call.get("extra_content", {}).get("google", {}).get("thought_signature") for call in made]


def as_gemini(body):
    return None in signatures(body) and "Function call is missing a thought_signature."


def as_mistral(body):
    roles = " ".join(message["role"] for message in body["messages"])
    return ("stream_options" in body and "Extra inputs") or ("tool user" in roles and "Unexpected role")


class Host:
    """Gives its replies in turn, and then the last again."""

    def __init__(self, rig):
        self.rig, self.replies, self.bodies, self.refuses = rig, [], [], lambda body: None

    async def answer(self, request):
        self.bodies.append(body := await request.json())
        self.key = request.headers["Authorization"]
        problem = self.refuses(body)
        reply = fails(400, problem) if problem else self.replies[min(len(self.bodies), len(self.replies)) - 1]
        if reply is NEVER:
            await asyncio.Event().wait()
        if isinstance(reply, tuple):
            return web.json_response(reply[1], status=reply[0])
        return web.Response(
            text=f"data: {json.dumps(reply)}\n\ndata: [DONE]\n\n", content_type="text/event-stream"
        )

    def start(self, provider, *replies, **config):
        """With the default tiers, unless the config has its own."""
        rig, self.replies = self.rig, replies
        (rig.folder / "shop_tools.py").write_text(SHOP_TOOLS)
        config = merge(
            QUICK | {"tools": {"python": ["shop_tools.py"]}, "policies": {"review": "off"}}, config
        )
        (path := rig.folder / "config.yaml").write_text(yaml.safe_dump(config))
        env = rig.env | {f"{provider.upper()}_API_KEY": KEY, f"{provider.upper()}_BASE_URL": self.url}
        return rig.start_with(load_settings(rig.home, path, env))

    def start_as(self, dialect, *replies, price=3, **model):
        provider = {"api": "openai-chat", "base_url": self.url, "dialect": dialect}
        model |= {"provider": "host", "usd_per_mtok": {"input": price, "output": price}}
        tiers = {"budget" if price else "local": ["own"]}
        return self.start("host", *replies, providers={"host": provider}, models={"own": model}, tiers=tiers)


@pytest.fixture
async def host(rig):
    host = Host(rig)
    async with RawTestServer(host.answer, host="127.0.0.1") as server:
        host.url = str(server.make_url("/v1"))
        yield host


@pytest.mark.parametrize(
    ("provider", "model", "usd"),
    [
        ("gemini", "gemini-3.5-flash-lite", "0.0011"),
        ("deepseek", "deepseek-flash", None),
        ("mistral", "mistral-small-2603", "0.00042"),
        ("groq", "openai/gpt-oss-20b", "0.000412"),
        ("xai", "grok-4.3", "0.003"),
    ],
)
async def test_a_key_is_enough_for_a_task_with_tools(host, provider, model, usd):
    host.refuses = {"gemini": as_gemini, "mistral": as_mistral}.get(provider, host.refuses)
    rig = host.start(provider, calls("stock", "c2ln", sku=KEY), says("There are 7."))
    task = await rig.run(tier="budget")
    assert (task.status, task.answer, host.key) == ("done", "There are 7.", f"Bearer {KEY}")
    assert [body["model"] for body in host.bodies] == [model] * 2
    assert task.cost_usd == Decimal(usd) if usd else task.cost_usd > 0  # DeepSeek's goes by the hour.
    assert host.bodies[1]["messages"][-1]["content"].startswith("[redacted]")


async def test_a_signature_survives_a_crash_and_goes_to_no_other_provider(host, sim):
    host.refuses, other = as_gemini, sim.config("openai-chat")
    replies = (
        calls("stock", "first", sku="A"),
        calls("ship", "second", order="7"),
        NEVER,
        fails(401, "Revoked."),
    )
    rig = host.start("gemini", *replies, **other | {"tiers": {"budget": ["gemini-3.8-flash", "small"]}})
    task_id = await rig.submit(tier="budget")
    await until(lambda: len(host.bodies) == 3)
    await rig.crash()
    assert (await rig.finish(task_id)).status == "done"
    assert signatures(host.bodies[3]) == ["first", "second"]
    assert signatures(sim.requests[0].body) == [None, None]


async def test_gemini_takes_over_another_models_calls(host, sim):
    host.refuses, other = as_gemini, sim.config("openai-chat")
    sim.respond = script(Say(calls=[Call("stock", {"sku": "A"})]), Say("Half an", stop="error"))
    rig = host.start("gemini", says("Seven."), **other | {"tiers": {"budget": ["small", "gemini-3.8-flash"]}})
    assert (await rig.run(tier="budget")).answer == "Seven."
    assert signatures(host.bodies[0]) == [NO_SIGNATURE]


async def test_mistral_is_corrected_after_a_tools_result_and_its_history_only_grows(host):
    host.refuses = as_mistral
    rig = host.start("mistral", calls("stock", sku="A"), says(""), calls("stock", sku="B"), says("Seven."))
    assert (await rig.run(tier="budget")).answer == "Seven."
    corrected, last = (body["messages"] for body in host.bodies[2:])
    assert corrected[-1]["role"] == "user" and last[: len(corrected)] == corrected


@pytest.mark.parametrize(("provider", "refuses"), [("mistral", as_mistral), ("gemini", as_gemini)])
async def test_a_proxied_request_gets_the_same_mending(host, provider, refuses):
    host.refuses = refuses
    rig = host.start(provider, says("Seven.", finish=None))
    call = {"id": "c00000000", "type": "function", "function": {"name": "stock", "arguments": "{}"}}
    turn = [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": "7"},
    ]
    body = {"model": "budget", "stream": True, "messages": [*HELLO, *turn, *HELLO]}
    response = await http_for(rig).post(PATHS["openai-chat"], json=body)
    assert "Seven." in response.text and "error" not in response.text and len(host.bodies) == 1
    assert rig.budget.spent_usd > rig.budget.presumed_usd == 0


@pytest.mark.parametrize(
    ("dialect", "fault", "is_corrected"),
    [
        ("deepseek", says("There are", "insufficient_system_resource"), False),
        ("dashscope", fails(429, "Allocated quota exceeded.", code="insufficient_quota"), False),
        ("groq", fails(400, "Failed to call a function.", code="tool_use_failed"), True),
        ("groq", fails(400, "Failed to call a function.", code="tool_use_failed", status_code=400)[1], True),
        ("gemini", says("There are", "function_call_filter: MALFORMED_FUNCTION_CALL"), True),
    ],
)
async def test_a_passing_fault_is_retried_or_corrected(host, dialect, fault, is_corrected):
    task = await host.start_as(dialect, fault, says("There are 7.")).run()
    assert (task.status, task.answer, task.steps, len(host.bodies)) == ("done", "There are 7.", 1, 2)
    assert ("could not read" in str(host.bodies[1]["messages"])) == is_corrected


async def test_groqs_free_plan_is_asked_again_for_as_much_output_as_its_minute_allows(host):
    refusal = "Request too large on tokens per minute (TPM): Limit 8000, Requested {}, please reduce it"
    rig = host.start("groq", fails(413, refusal.format(3000 + 6144)), says("Seven."))
    assert (await rig.run(tier="budget")).answer == "Seven."
    assert [body["max_completion_tokens"] for body in host.bodies] == [6144, 5000]
    host.replies = [fails(413, refusal.format(7900 + 6144))]
    assert "Limit 8000" in (await rig.run(tier="budget")).reason and len(host.bodies) == 3


async def test_a_proxied_conversation_whose_replies_hold_thinking_is_one_task(host):
    written = "<think>Hm.</think>Seven."
    rig = host.start_as("vllm", says(written))
    for history in (HELLO, [*HELLO, {"role": "assistant", "content": written}, *HELLO]):
        body = {"model": "own", "stream": True, "messages": history}
        assert written in (await http_for(rig).post(PATHS["openai-chat"], json=body)).text
    assert [task.steps for task in rig.reader.tasks(10).tasks] == [2]


async def test_moderation_is_a_refusal_and_blames_no_key(host):
    flagged = fails(403, "Your input was flagged.", code=403, metadata={"reasons": ["violence"]})
    rig = host.start_as("openrouter", flagged)
    task = await rig.run()
    assert (task.status, task.cost_usd, len(host.bodies)) == ("needs_human", 0, 1)
    assert "filter refused" in task.reason
    assert [kind for (kind,) in rig.db.execute("SELECT kind FROM alerts")] == ["stopped"]
    response = await http_for(rig).post(PATHS["openai-chat"], json={"model": "own", "messages": HELLO})
    assert (response.status_code, response.headers["x-should-retry"]) == (403, "false")


async def test_thinking_is_left_out_of_an_answer_and_its_checks(host):
    rig = host.start_as("vllm", says('Not {"units": 3}.\n</think>\n\n{"units": 7}'))
    task = await rig.run(checks=[{"max_chars": 12}])
    assert (task.status, task.answer, len(host.bodies)) == ("done", '{"units": 7}', 1)


async def test_a_hold_has_room_for_what_xai_bills_past_the_limit(host):
    usage = USAGE | {"total_tokens": 1000 + 100 + 30_000}
    rig = host.start_as("xai", says("Seven.", usage=usage))
    task = await rig.run()
    (hold,) = rig.db.execute("SELECT hold FROM attempts").fetchone()
    assert task.cost_usd == Decimal("0.0933") <= Decimal(hold) / 10**9


@pytest.mark.parametrize(
    "words", ["在庫を確認してください。" * 400, "12,34;" * 1500], ids=["Japanese", "figures"]
)
async def test_ollama_is_sent_no_prompt_that_it_would_cut(host, words):
    assert len(words.encode()) // 4 < 4096
    rig = host.start_as("ollama", says("Seven."), price=0)
    task = await rig.run(words, tier="local")
    assert task.status == "failed" and "models.own.context_tokens" in task.reason
    body = {"model": "own", "messages": [{"role": "user", "content": words}]}
    response = await http_for(rig).post(PATHS["openai-chat"], json=body)
    assert (response.status_code, host.bodies) == (400, [])


@pytest.mark.parametrize("stated", [4096, 32768])
async def test_an_answer_to_a_prompt_that_ollama_did_cut_is_not_used(host, stated):
    cut = says("Seven.", usage=USAGE | {"prompt_tokens": 4096})
    rig = host.start_as("ollama", cut, price=0, context_tokens=stated)
    task = await rig.run("The tent is in stock. " * 200, tier="local")
    assert task.status == "failed" and "cut the prompt" in task.reason
    assert {body["reasoning_effort"] for body in host.bodies} == {"none"}


async def test_half_an_emoji_in_a_tasks_history_is_mended(rig, sim, api):
    tools = """
    from tuppence import tool

    @tool(effect="read")
    def review(sku: str) -> str:
        '''Read a review \\ud83d.'''
        return "Lovely \\ud83d"
    """
    sim.respond = script(
        Say("\ufffd", [Call("review", '{"sku": "\\ud83d"}'), Call("review", {"sku": "A"})]), "It is lovely."
    )
    assert (await rig.start(api=api, tools=tools).run()).status == "done"
    assert sim.requests[1].tool_results[1] == "Lovely \ufffd"


@pytest.mark.parametrize(
    ("asked", "provider"), [*zip(PATHS, PATHS, strict=True), ("openai-chat", "anthropic")]
)
async def test_half_an_emoji_in_a_proxied_history_is_mended(rig, sim, asked, provider):
    history = [{"role": "user", "content": "Lovely \ud83d, and \U0001f600"}]
    body = {"model": "small", "input" if asked == "openai-responses" else "messages": history}
    response = await http_for(rig.start(api=provider)).post(
        PATHS[asked], content=json.dumps(body), headers={"Content-Type": "application/json"}
    )
    assert (response.status_code, sim.requests[0].user_texts) == (200, ["Lovely \ufffd, and \U0001f600"])
