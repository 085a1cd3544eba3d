import json
import random
from dataclasses import replace
from datetime import UTC, datetime
from itertools import pairwise

import pytest

from tuppence.core.calls import Prompt
from tuppence.core.messages import ToolResult, ToolSpec, UserMessage, portable
from tuppence.gateway import bounds
from tuppence.providers.base import Attempt
from tuppence.testing import Call, Price, Say, Tokens, text_of_tokens

NOW = datetime(2026, 12, 25, tzinfo=UTC)
STOCK = ToolSpec("stock", "Look up a SKU.", {"type": "object", "properties": {"sku": {"type": "string"}}})
START = Prompt(text_of_tokens(1500), (UserMessage("Which tents are in stock?"),), (STOCK,), cache=True)
LOOK = Say(
    "Looking.", [Call("stock", {"sku": "テント"}), Call("stock", {"sku": "B"})], thinking="Both, then."
)
THINKERS = [
    ("anthropic", "claude-sonnet-5-5", "anthropic"),
    ("openai-responses", "gpt-6.2-sol", "openai"),
    ("openai-chat", "deepseek-flash", "deepseek"),
]
CACHERS = [
    *THINKERS,
    ("openai-chat", "anthropic/claude-haiku-5.5", "openrouter"),
    ("openai-chat", "gpt-6-luna", "openai"),
]


def answered(prompt, reply, result="7"):
    results = [ToolResult(call.id, result) for call in reply.message.tool_calls] or [UserMessage(result)]
    return replace(prompt, messages=(*prompt.messages, reply.message, *results))


async def test_text_streams_and_is_billed(sim, connect, api):
    sim.respond = "Sieben Zelte, 七張り ⛺. " * 9
    line = connect(api)
    reply = await line.ask()
    assert reply.message.text == "".join(line.streamed) == sim.respond and reply.stop == "end"
    assert bounds.cost_nanousd(reply.bill, line.model, NOW) == sim.bill_usd * 10**9 > 0


@pytest.mark.parametrize(
    ("say", "stop"), [(Say(text_of_tokens(500)), "length"), (Say("No.", stop="refusal"), "refusal")]
)
async def test_a_reply_says_why_it_stopped(sim, connect, api, say, stop):
    sim.respond = say
    reply = await connect(api).ask(output=100)
    assert (reply.stop, sim.requests[0].max_output_tokens) == (stop, 100)


@pytest.mark.parametrize(("api", "model", "dialect"), CACHERS)
async def test_each_step_extends_the_last_and_reads_it_from_cache(sim, connect, api, model, dialect):
    sim.respond, line, prompt = LOOK, connect(api, model, dialect=dialect), START
    for _ in range(4):
        reply = await line.ask(prompt, thinking=2048)
        assert [json.loads(call.arguments) for call in reply.message.tool_calls] == [
            {"sku": "テント"},
            {"sku": "B"},
        ]
        prompt = answered(prompt, reply)
    for earlier, later in pairwise(sim.requests):
        assert later.extends(earlier) and later.tokens.cache_read == earlier.prompt_tokens


@pytest.mark.parametrize("first", THINKERS)
@pytest.mark.parametrize("second", THINKERS)
async def test_thinking_is_replayed_in_its_segment_and_dropped_after(sim, connect, first, second):
    sim.respond, line, prompt = LOOK, connect(*first[:2], dialect=first[2]), START
    for _ in range(3):
        prompt = answered(prompt, await line.ask(prompt, thinking=2048))
    assert json.dumps(sim.requests[-1].body).count(LOOK.thinking) == 2
    moved = replace(prompt, system="New rules.", messages=tuple(portable(prompt.messages)))
    assert (await connect(*second[:2], dialect=second[2]).ask(moved, thinking=2048)).stop == "end"
    assert LOOK.thinking not in json.dumps(sim.requests[-1].body)
    assert sim.requests[-1].tool_results == ["7"] * 6


@pytest.mark.parametrize(("api", "model", "dialect"), [c for c in CACHERS if c[2] != "deepseek"])
async def test_a_one_off_call_pays_for_no_cache_write(sim, connect, api, model, dialect):
    reply = await connect(api, model, dialect=dialect).ask(replace(START, cache=False))
    body = json.dumps(sim.requests[0].body)
    assert "cache_control" not in body and "breakpoint" not in body
    assert reply.bill.usage.cache_write == 0 or dialect == "openrouter"


async def test_a_call_with_broken_arguments_can_be_sent_back(sim, connect, api):
    sim.respond, line = Say(calls=[Call("stock", '{"sku": ')]), connect(api)
    reply = await line.ask(START)
    assert reply.message.tool_calls[0].arguments == '{"sku": '
    assert (await line.ask(answered(START, reply))).stop == "end"


@pytest.mark.parametrize(
    ("price", "say", "nanousd"),
    [
        (Price(3, 15, "0.30", "3.75"), Say("Yes.", tokens=Tokens(100, 10_000, 20_000, 500)), 51_300_000),
        (Price(0, 10), Say("Yes.", thinking_tokens=3000, output_tokens=3200), 32_000_000),
    ],
)
async def test_cache_and_thinking_tokens_are_each_charged_once(sim, connect, api, price, say, nanousd):
    sim.price, sim.respond = price, say
    line = connect(api)
    bill = (await line.ask()).bill
    assert bounds.cost_nanousd(bill, line.model, NOW) == nanousd
    assert (bill.thinking_tokens or 0) == say.thinking_tokens


async def test_a_growing_conversation_is_billed_at_a_fraction_of_its_tokens(sim, connect, api):
    sim.price, sim.respond = Price(1, 0, "0.1", "1.25"), text_of_tokens(10)
    line = connect(api, "gpt-6-luna", dialect="openai") if api != "anthropic" else connect(api)
    prompt = Prompt(text_of_tokens(20_000), (UserMessage(text_of_tokens(2000)),), cache=True)
    sent = nanousd = 0
    for _ in range(20):
        reply = await line.ask(prompt)
        sent += reply.bill.usage.prompt
        nanousd += bounds.cost_nanousd(reply.bill, line.model, NOW)
        prompt = answered(prompt, reply, text_of_tokens(1990))
    assert (sent, nanousd // 1000) == (820_000, 151_000)


@pytest.mark.parametrize(("api", "model", "dialect"), THINKERS)
async def test_no_bound_is_below_the_providers_count(sim, connect, api, model, dialect):
    rng = random.Random(api)

    def text():
        return "x" + "".join(rng.choices('a "\\\n\x01é語⛺', k=rng.choice([0, 5, 3000])))

    def respond(request):
        calls = [Call("stock", {"sku": text()}) for _ in range(rng.randrange(3))]
        return Say(text(), calls, thinking=text())

    sim.respond, line = respond, connect(api, model, dialect=dialect)
    for _ in range(5):
        tools = tuple(replace(STOCK, name=f"t{n}", description=text()) for n in range(rng.randrange(4)))
        prompt = Prompt(text(), (UserMessage(text()),), tools, cache=True)
        size = bounds.measure(prompt, line.model)
        for _ in range(4):
            reply = await line.ask(prompt, output=20_000, thinking=2048)
            counted = sim.requests[-1].prompt_tokens
            assert counted <= min(size.bound, bounds.measure(prompt, line.model).bound)
            index, prompt = len(prompt.messages), answered(prompt, reply, text())
            size = bounds.measure_growth(
                reply.bill.usage, reply.message, prompt.messages[index + 1 :], line.model
            )


async def test_tokens_are_counted_for_free_where_the_protocol_can(sim, connect, api):
    line = connect(api)
    tokens = await line.provider.count_tokens(Attempt(line.model, START, 0, 100))
    assert sim.requests == []
    usage = (await line.ask(START)).bill.usage
    assert tokens == (None if api == "openai-chat" else usage.prompt)
