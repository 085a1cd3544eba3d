import asyncio
import resource
import subprocess
import sys

import aiohttp
import httpx2
import pytest

from tuppence.testing import Hang, Price, Say, SimulatedProvider, Tokens, script, text_of_tokens
from tuppence.testing.request import Request

BODY = {"model": "small", "messages": [{"role": "user", "content": "Hi"}]}


def chat_url(provider):
    return provider.base_url("openai-chat") + "/chat/completions"


async def test_a_thousand_requests_at_once(sim):
    # Both ends of each connection are in this process.
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
    all_here = asyncio.Event()

    async def respond(request):
        if len(sim.requests) == 1000:
            all_here.set()
        await all_here.wait()
        return Say(tokens=Tokens(input=1000))

    async def post(session):
        async with session.post(chat_url(sim), json=BODY) as response:
            return response.status

    sim.respond = respond
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0)) as session:
        statuses = await asyncio.gather(*(post(session) for _ in range(1000)))
    assert (set(statuses), sim.peak_in_flight, sim.bill_usd) == ({200}, 1000, 3)


async def test_leaving_drops_hanging_requests():
    async with aiohttp.ClientSession() as session:
        with SimulatedProvider(Hang(after_headers=True)) as provider:
            response = await session.post(chat_url(provider), json=BODY)
            assert provider.in_flight == 1
        with pytest.raises(aiohttp.ClientError):
            await response.read()
    assert provider.in_flight == 0


@pytest.mark.parametrize(
    ("respond", "error"),
    [(lambda request: request.user_texts[5], IndexError), (lambda request: None, TypeError)],
)
def test_a_broken_script_fails_the_test(respond, error):
    with pytest.raises(error), SimulatedProvider(respond) as provider:
        response = httpx2.post(chat_url(provider), json=BODY)
    assert (response.status_code, provider.bill_usd) == (500, 0)


def test_a_script_repeats_its_last_reply():
    respond = script("a", lambda request: request.api, "c")
    assert [respond(Request("b", {})) for _ in range(4)] == ["a", "b", "c", "c"]


def test_config_points_at_the_provider(sim):
    config = sim.config(api="anthropic", model="large", tier="frontier")
    assert config["providers"]["sim"].pop("traits") == {"slow_routes": {"batch": {"api": "anthropic-batch"}}}
    assert config["providers"] == {
        "sim": {"api": "anthropic", "base_url": sim.base_url("anthropic"), "api_key_env": "SIM_KEY"}
    }
    rates = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
    assert (config["models"]["large"]["usd_per_mtok"], config["tiers"]) == (rates, {"frontier": ["large"]})


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (lambda: Price(-1, 1), "not negative"),
        (lambda: Price("three", 1), "not an amount"),
        (lambda: Tokens(input=-1), "negative"),
        (lambda: Say(output_tokens=200, thinking_tokens=3000), "includes thinking"),
        (lambda: text_of_tokens(1, "too long"), "does not fit"),
        (lambda: SimulatedProvider().base_url("gemini"), "unknown api"),
        (script, "at least one"),
    ],
)
def test_mistakes_name_their_cause(mistake, cause):
    with pytest.raises(ValueError, match=cause):
        mistake()


def test_it_shares_no_code_with_what_it_witnesses():
    code = "import sys, tuppence; old = {*sys.modules}; import tuppence.testing; print(*{*sys.modules} - old)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    suspects = [name for name in loaded if name.startswith(("tuppence", "anthropic", "openai"))]
    assert suspects and all(name.startswith("tuppence.testing") for name in suspects)
