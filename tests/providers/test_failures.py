import json
import socket

import httpx2
import pytest

from tuppence.core.calls import Usage
from tuppence.core.messages import ToolCall
from tuppence.providers.client import WIRES, read_reply
from tuppence.testing import CutOff, Hang, Reset, SimulatedProvider, Status, StreamError


@pytest.mark.parametrize(
    ("fault", "cause", "maybe_billed"),
    [
        (Status(400), "bad_request", False),
        (Status(400, message="Your credit balance is too low."), "no_credit", False),
        (Status(401), "bad_key", False),
        (Status(402), "no_credit", False),
        (Status(404), "bad_request", False),
        (Status(413), "too_long", False),
        (Status(429), "busy", False),
        (Status(429, "insufficient_quota"), "no_credit", False),
        (Status(429, error_code="enforced_spend_limit_reached"), "no_credit", False),
        (Status(500), "busy", False),
        (Status(529), "busy", False),
        (Status(408), "timeout", True),
        (Status(504), "timeout", True),
        (Hang(), "timeout", True),
        (Hang(after_headers=True), "timeout", True),
        (Hang(0), "malformed", True),
        (CutOff(), "malformed", True),
        (Reset(), "malformed", True),
        (StreamError(), "busy", True),
    ],
)
async def test_a_fault_has_its_cause_and_takes_one_request(sim, connect, api, fault, cause, maybe_billed):
    sim.respond = fault
    failure = await connect(api, timeout_s=0.4 if getattr(fault, "seconds", 0) else 60).ask()
    assert (failure.cause, failure.maybe_billed, failure.bill) == (cause, maybe_billed, None)
    assert len(sim.requests) == 1


async def test_a_server_that_is_down_bills_nothing(connect, api):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        failure = await connect(api, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}").ask()
    assert (failure.cause, failure.maybe_billed) == ("unreachable", False)


async def test_a_requested_wait_and_a_full_context_are_reported(sim, connect, api):
    line = connect(api)
    sim.respond = Status(429, retry_after_s=2)
    assert (await line.ask()).retry_after_s == 2
    sim.context_tokens = 1
    assert (await line.ask()).cause == "too_long"


async def test_a_key_that_the_server_quotes_is_hidden(sim, connect, api):
    sim.respond = Status(401, message="Wrong key: the-sim-key")
    assert (await connect(api).ask()).detail == "HTTP 401: Wrong key: [redacted]"


@pytest.mark.parametrize("variable", ["SIM_KEY", None])
async def test_another_providers_credentials_are_never_sent(sim, connect, api, monkeypatch, variable):
    headers = ("X-Team", "Authorization", "authorization", "x-api-key")
    for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        for maker in ("ANTHROPIC", "OPENAI"):
            monkeypatch.setenv(f"{maker}_{name}", "private")
            monkeypatch.setenv(
                f"{maker}_CUSTOM_HEADERS",
                "\n".join(f"{each}: private" for each in headers),
            )
    sim.api_key = "the-sim-key" if variable else None
    assert (await connect(api, api_key_env=variable).ask()).stop == "end"
    assert "private" not in str([*sim.requests[0].headers.items()])


async def test_a_makers_headers_go_with_its_own_key(sim, connect, api, monkeypatch):
    maker = api.partition("-")[0].upper()
    monkeypatch.setenv(f"{maker}_CUSTOM_HEADERS", "X-Team: shop")
    await connect(api, api_key_env=f"{maker}_API_KEY").ask()
    assert sim.requests[0].headers["X-Team"] == "shop"


async def test_a_local_server_is_not_reached_through_a_proxy(sim, connect, api, monkeypatch):
    with SimulatedProvider() as proxy:
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("http_proxy", proxy.base_url("anthropic"))
        await connect(api).ask()
    assert (len(sim.requests), len(proxy.requests)) == (1, 0)


async def read(line, **body):
    reader = WIRES[line.model.endpoint.api].reader(line.model)
    return await read_reply(httpx2.Response(200, **body), reader, lambda delta: None)


@pytest.mark.parametrize("body", ["<html>Sign in</html>", "", "[]", "{}", '{"choices": 7, "content": 7}'])
async def test_a_reply_in_no_protocol_may_have_been_billed(connect, api, body):
    failure = await read(connect(api), text=body)
    assert (failure.cause, failure.maybe_billed) == ("malformed", True)


@pytest.mark.parametrize(
    ("counts", "usage"),
    [((10, 5, 15), Usage(10, 0, 0, 5)), ((10, 5, 315), Usage(10, 0, 0, 305)), ((0, 0, 0), None)],
    ids=["plain", "thinking in the total alone", "placeholder"],
)
async def test_a_compatible_servers_usage_is_never_understated(connect, counts, usage):
    body = {
        "choices": [{"message": {"content": "Yes."}, "finish_reason": "stop"}],
        "usage": dict(zip(("prompt_tokens", "completion_tokens", "total_tokens"), counts, strict=True)),
    }
    bill = (await read(connect("openai-chat"), json=body)).bill
    assert (bill and bill.usage) == usage


async def test_half_a_surrogate_pair_never_reaches_the_journal(connect):
    call = {"id": "\ud83d", "function": {"name": "\ud83d", "arguments": "\ud83d"}}
    body = {"choices": [{"message": {"content": "\ud83d", "tool_calls": [call]}, "finish_reason": "stop"}]}
    message = (await read(connect("openai-chat"), text=json.dumps(body))).message
    assert (message.text, message.tool_calls) == ("\ufffd", (ToolCall(*"\ufffd" * 3),))
