import asyncio
import json
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
import yaml
from starlette.responses import Response

from harness import eventually
from mcp_servers import notes
from mcp_servers.loopback import gated, serving
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.service.ports import free_port
from tuppence.service.processes import is_alive
from tuppence.tools.base import ToolOutcome
from tuppence.tools.mcp.hub import McpHub

SERVERS = Path(notes.__file__).parent
NOTES = {"command": sys.executable, "args": [str(SERVERS / "notes.py")]}
DO = {"name": "do", "inputSchema": {"type": "object"}}
TOKEN = "nt_4f9a8b7c6d5e"


@pytest.fixture
async def hub_of(tmp_path, monkeypatch):
    monkeypatch.setattr("tuppence.tools.mcp.stdio_transport.GRACE_S", 0.1)
    hubs = []

    def hub_of(servers, **mcp):
        config = {"mcp_servers": servers, "mcp": {"reconnect_s": 0.05} | mcp}
        (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        hubs.append(McpHub(load_settings(Home(tmp_path / "home"), path)))
        return hubs[-1]

    yield hub_of
    await asyncio.gather(*(hub.close() for hub in hubs))


@pytest.fixture
def unruly(tmp_path):
    def unruly(name, **plan):
        (tmp_path / f"{name}.json").write_text(json.dumps({"tools": [DO]} | plan))
        return {"command": sys.executable, "args": ["-IS", str(SERVERS / "unruly.py"), f"{name}.json"]}

    return unruly


async def until(hub, condition):
    async with asyncio.timeout(30):
        while not condition(listing := await hub.listing()):  # noqa: ASYNC110
            await asyncio.sleep(0.02)
    return listing


def names(listing):
    return [tool.spec.name for tool in listing.tools]


@pytest.mark.parametrize("transport", ["stdio", "http", "json", "newer only", "sse"])
async def test_tools_are_listed_called_and_followed(hub_of, transport):
    server, port = notes.build([]), free_port()
    app = (
        server.sse_app()
        if transport == "sse"
        else server.streamable_http_app(json_response=transport == "json")
    )
    if transport == "newer only":
        app = gated(app, lambda _, body: b'"initialize"' in body and Response(status_code=400))
    url = f"http://127.0.0.1:{port}/{'sse' if transport == 'sse' else 'mcp'}"
    async with serving(app, port):
        hub = hub_of({"notes": NOTES if transport == "stdio" else {"url": url}})
        first = await hub.listing()
        assert first.problems == {}
        effects = {tool.own_name: (tool.effect, tool.idempotent) for tool in first.tools}
        assert (effects["find"], effects["add"]) == (("read", True), ("write", False))
        assert await hub.call("mcp__notes__add", {"text": "tent ⛺"}) == ToolOutcome("Kept note 1.")
        assert await hub.call("mcp__notes__find", {"word": "tent"}) == ToolOutcome("tent ⛺")
        missing = await hub.call("mcp__notes__find", {"word": "stove"})
        assert missing.status == "error" and "no note holds stove" in missing.content
        picture = await hub.call("mcp__notes__picture", {})
        assert (
            picture.content == "A chart:\n[image/png, 5 bytes: left out, since it cannot be read as an image]"
        )
        assert (await hub.call("mcp__notes__count", {})).status == "not_run"
        await hub.call("mcp__notes__grow", {})
        await until(hub, lambda listing: listing.version != first.version)
        assert await hub.call("mcp__notes__count", {}) == ToolOutcome("1")
        await hub.close()


async def test_a_server_gets_its_own_secret_and_no_other(hub_of, unruly, monkeypatch, tmp_path):
    others = dict.fromkeys(("OPENAI_API_KEY", "TUPPENCE_TOKEN", "RAY_AUTH_TOKEN", "OTHER"), "not-for-servers")
    for name, value in (others | {"MINE": TOKEN}).items():
        monkeypatch.setenv(name, value)
    env = {"env": {"NOTES_TOKEN": "${MINE}"}}
    hub = hub_of({"notes": NOTES | env, "loud": unruly("loud", stderr=f"bad {TOKEN}", exit=3) | env})
    seen = (await hub.call("mcp__notes__environment", {})).content
    assert "NOTES_TOKEN=[redacted]" in seen and "not-for-servers" not in seen
    assert not any(f"{name}=" in seen for name in others)
    problem = (await hub.listing()).problems["loud"]
    assert problem == "not connected: exit code 3, after printing: bad [redacted]"
    assert set((tmp_path / "home/mcp/loud.log").read_text().splitlines()) == {"bad [redacted]"}


async def test_bad_servers_leave_the_others_working(hub_of, unruly):
    servers = {
        "good": unruly("good", noisy=True),
        "absent": {"command": "no-such-server"},
        "astray": unruly("astray") | {"cwd": "nowhere"},
        "hung": unruly("hung", sleep=60),
        "flood": unruly("flood", flood=True),
        "closed": {"url": f"http://127.0.0.1:{free_port()}/mcp"},
        "unset": {"command": "x", "env": {"KEY": "${NO_SUCH_VARIABLE}"}},
    }
    hub = hub_of(servers, connect_timeout_s=1, reconnect_s=60)
    listing = await until(hub, lambda listing: listing.tools and "lines" in listing.problems["flood"])
    assert names(listing) == ["mcp__good__do"]
    causes = {
        "absent": "no-such-server cannot be started",
        "astray": "there is no folder",
        "hung": "has not answered in 1 s",
        "flood": "1,000 lines in a row that are not MCP",
        "closed": "cannot be reached",
        "unset": "NO_SUCH_VARIABLE is not set",
    }
    assert listing.problems.keys() == causes.keys()
    assert [name for name, cause in causes.items() if cause not in listing.problems[name]] == []
    assert await hub.call("mcp__good__do", {"text": "hi"}) == ToolOutcome("hi")
    for name in ("absent", "closed", "unset"):
        assert (await hub.call(f"mcp__{name}__do", {})).status == "not_run"


async def test_a_slow_server_joins_when_it_is_ready(hub_of, unruly):
    hub = hub_of({"slow": unruly("slow", sleep=0.4)}, connect_timeout_s=0.2)
    assert (await hub.listing()).tools == ()
    assert names(await until(hub, lambda listing: not listing.problems)) == ["mcp__slow__do"]


async def test_a_crash_is_unknown_and_the_tools_stay_listed(hub_of, unruly, tmp_path):
    hub = hub_of({"s": unruly("s")})
    before = await hub.listing()
    unruly("s", exit=1)
    outcome = await hub.call("mcp__s__do", {"crash": True})
    assert outcome.status == "unknown" and "exit code 1, after printing: out of cheese" in outcome.content
    assert (await hub.call("mcp__s__do", {})).status == "not_run"
    down = await hub.listing()
    assert (down.version, down.tools) == (before.version, before.tools) and "s" in down.problems
    unruly("s")
    assert await until(hub, lambda listing: not listing.problems) == before
    assert await hub.call("mcp__s__do", {"text": "back"}) == ToolOutcome("back")
    assert len((tmp_path / "s.calls").read_text().splitlines()) == 2


async def test_a_hung_server_is_replaced_and_a_busy_one_is_not(hub_of, unruly):
    hub = hub_of({"s": unruly("s") | {"timeout_s": 1.5}}, connect_timeout_s=0.5, refresh_s=0.05)
    await until(hub, lambda listing: listing.tools)
    pid = (await hub.call("mcp__s__do", {})).content
    assert await hub.call("mcp__s__do", {"sleep": 0.8}) == ToolOutcome(pid)
    assert await hub.call("mcp__s__do", {}) == ToolOutcome(pid)
    outcome = await hub.call("mcp__s__do", {"sleep": 60})
    assert outcome.status == "unknown" and "did not answer in 1.5 s" in outcome.content
    await until(hub, lambda listing: not listing.problems and not psutil.pid_exists(int(pid)))
    assert await hub.call("mcp__s__do", {"text": "new"}) == ToolOutcome("new")


async def test_each_kind_of_reply(hub_of, unruly):
    hub = hub_of({"s": unruly("s")}, max_message_bytes=100_000)
    text = {"type": "text", "text": '{"a": 1}'}
    resource = {"type": "resource", "resource": {"uri": "file:///a", "text": "A"}}
    link = {"type": "resource_link", "uri": "file:///b", "name": "b"}
    for arguments, status, content in [
        ({"result": {"content": []}}, "ok", "[No output.]"),
        ({"result": {"content": [], "structuredContent": {"a": 1}}}, "ok", '{"a":1}'),
        ({"result": {"content": [text], "structuredContent": {"a": 1}}}, "ok", '{"a": 1}'),
        ({"result": {"content": [resource, link]}}, "ok", "[file:///a]\nA\n[Link: b file:///b]"),
        ({"result": {"content": 7}}, "unknown", "its reply is not valid MCP."),
        ({"error": {"code": -32602, "message": "no such day"}}, "error", "no such day"),
        ({"error": {"code": -32603, "message": "disk full"}}, "broken", "failed: disk full"),
        ({"text": "x", "times": 200_000}, "unknown", "over mcp.max_message_bytes."),
        ({"text": "again"}, "ok", "again"),
    ]:
        outcome = await hub.call("mcp__s__do", arguments)
        assert outcome.status == status and outcome.content.endswith(content), outcome


async def test_pages_are_followed_within_bounds_and_bad_tools_skipped(hub_of, unruly, tmp_path):
    good = [DO | {"name": f"t{number}"} for number in range(7)]
    odd = {"name": "a.b", "description": "cut \ud83d", "inputSchema": {"properties": {"$top": {}}}}
    bad = [None, {"name": "text", "inputSchema": {"type": "string"}}, odd]
    servers = {
        "paged": unruly("paged", tools=[*good, *bad], page=3),
        "endless": unruly("endless", endless=True),
        "many": unruly("many", tools=[DO | {"name": f"t{number}"} for number in range(11)]),
    }
    hub = hub_of(servers, max_pages=4, max_tools=10)
    listing = await hub.listing()
    paged = [tool for tool in listing.tools if tool.server == "paged"]
    assert [tool.own_name for tool in paged] == ["a.b", *(tool["name"] for tool in good)]
    assert paged[0].spec.description == "cut \ufffd" and len(listing.tools) == 8 + 1 + 10
    assert listing.problems == {
        "endless": "its list has more pages than mcp.max_pages (4)",
        "many": "it has more tools than mcp.max_tools (10)",
        "paged": 'a tool with no name was skipped; "text" was skipped: its inputSchema does not describe an object',
    }
    await hub.call("mcp__paged__a_b", {"_top": 5})
    assert json.loads((tmp_path / "paged.calls").read_text()) == ["a.b", {"$top": 5}]


async def test_over_http_a_write_is_sent_again_only_if_it_was_not_taken(hub_of):
    kept, port, refusals = [], free_port(), []

    def gate(headers, body):
        if headers.get(b"authorization") != f"Bearer {TOKEN}".encode():
            return Response(status_code=401)
        return b"tools/call" in body and refusals and refusals.pop()

    def app():
        return gated(notes.build(kept).streamable_http_app(), gate)

    url = {"url": f"http://127.0.0.1:{port}/mcp"}
    hub = hub_of(
        {
            "n": url | {"headers": {"Authorization": f"Bearer {TOKEN}"}},
            "stranger": url,
            "wrong": url | {"headers": {"Authorization": "Bearer old"}},
        },
        reconnect_s=60,
        max_message_bytes=100_000,
    )
    async with serving(app(), port):
        assert (await hub.listing()).problems == {
            "stranger": "not connected: it needs a sign-in or a key (HTTP 401); run `tuppence mcp login stranger`",
            "wrong": "not connected: it answered HTTP 401 Unauthorized",
        }
        huge = Response(b" " * 200_000, media_type="application/json")
        for refusal, status in [
            (Response(status_code=429), "not_run"),
            (Response(status_code=504), "unknown"),
        ]:
            refusals.append(refusal)
            assert (await hub.call("mcp__n__add", {"text": "refused"})).status == status
        refusals.append(huge)
        assert "max_message_bytes" in (await hub.call("mcp__n__add", {"text": "refused"})).content
        await asyncio.sleep(0.3)
    async with serving(app(), port):  # It has forgotten the session.
        assert await hub.call("mcp__n__add", {"text": "once"}) == ToolOutcome("Kept note 1.")
        cut = asyncio.create_task(hub.call("mcp__n__add", {"text": "cut", "takes_s": 60}))
        await until(hub, lambda _: "cut" in kept)
    assert (await cut).status == "unknown"
    assert (await hub.call("mcp__n__add", {"text": "unsent"})).status == "not_run"
    assert kept == ["once", "cut"]


async def test_closing_ends_a_server_that_ignores_being_asked(hub_of, unruly):
    hub = hub_of({"s": unruly("s", stubborn=True)})
    server = psutil.Process(int((await hub.call("mcp__s__do", {})).content))
    await hub.close()
    assert not is_alive(server)
    assert (await hub.call("mcp__s__do", {})).status == "not_run"


HOST = """
import asyncio, os, sys
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.tools.mcp.hub import McpHub

async def main():
    home = Home.default()
    await McpHub(load_settings(home, None)).listing()
    assert "mcp" not in sys.modules
    print((await McpHub(load_settings(home, home.config_path())).call("mcp__s__do", {})).content, flush=True)
    await asyncio.sleep(60)

asyncio.run(main())
"""


def test_the_sdk_loads_only_for_a_server_and_a_server_dies_with_its_host(unruly, tmp_path):
    (tmp_path / "config.yaml").write_text(yaml.safe_dump({"mcp_servers": {"s": unruly("s", stubborn=True)}}))
    env = os.environ | {"TUPPENCE_HOME": str(tmp_path)}
    with subprocess.Popen([sys.executable, "-c", HOST], env=env, stdout=subprocess.PIPE) as host:
        server = psutil.Process(int(host.stdout.readline()))
        host.kill()
    eventually(lambda: not is_alive(server), 20)
