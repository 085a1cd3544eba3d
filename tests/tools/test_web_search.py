"""The recipes of docs/mcp.md for searching the web, against servers on loopback."""

import re
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from mcp.server.mcpserver import MCPServer

from mcp_servers.loopback import serving
from tuppence.core.errors import ConfigError
from tuppence.features.memory.store import AddMemory
from tuppence.service.ports import free_port
from tuppence.testing import Call, Say, script

PAGE = (Path(__file__).parents[2] / "docs" / "mcp.md").read_text().split("## Search the web")[1]
SEARCH_KEY = "search-key-0123456789"
HIT = {"title": "Light tents", "url": "https://tents.example/light"}
EXCERPT = "The <strong>Featherlite</strong> weighs 900 g &amp; sleeps two."


def recipe(number):
    return yaml.safe_load(re.findall(r"(?ms)^```yaml\n(.*?)^```", PAGE)[number])


def searches(*queries, first=()):
    calls = (*first, *(Call("WebSearch", {"query": query}) for query in queries))
    return script(*(Say(calls=[call]) for call in calls), "I could not find more than the Featherlite.")


@pytest.fixture
async def api(rig):
    """Answers as each seller documents it."""

    async def answer(request):
        if server.status != 200:
            return web.Response(status=server.status, text=SEARCH_KEY)
        if request.headers.get("X-Subscription-Token") == SEARCH_KEY:
            server.queries.append(request.query["q"])
            return web.json_response({"web": {"results": [HIT | {"description": EXCERPT}]}})
        if request.method == "POST" and request.headers["Authorization"] == f"Bearer {SEARCH_KEY}":
            server.queries.append((await request.json())["query"])
        elif request.query["format"] == "json":
            server.queries.append(request.query["q"])
        return web.json_response({"results": [HIT | {"content": EXCERPT}]})

    def start(more=None, **search):
        config = recipe(0)
        config["web"]["search"] |= {"url": str(server.make_url("/search")), **search}
        return rig.start(config | (more or {}), tools=None)

    rig.env |= {"BRAVE_API_KEY": SEARCH_KEY, "TAVILY_API_KEY": SEARCH_KEY}
    async with RawTestServer(answer) as server:
        server.queries, server.status, server.start = [], 200, start
        yield server


@pytest.mark.parametrize("name", ["brave", "tavily", "searxng"])
async def test_each_search_is_sent_as_typed_and_charged(api, sim, name):
    sim.respond = searches("tents & tarps?q=1", "Zelte für zwei")
    task = await api.start(api=name).run("Who makes light tents?")
    assert (task.status, api.queries) == ("done", ["tents & tarps?q=1", "Zelte für zwei"])
    assert sim.requests[-1].tool_results[0].splitlines() == [
        *HIT.values(),
        "The Featherlite weighs 900 g & sleeps two.",
    ]
    assert task.cost_usd == sim.bill_usd + 2 * Decimal("0.005")


async def test_a_search_that_the_budget_cannot_pay_for_is_not_sent(api, sim):
    sim.respond = searches("tents")
    task = await api.start({"policies": {"calibration": "off"}}, cost_usd=1).run(budget_usd="0.5")
    assert (task.status, api.queries) == ("out_of_budget", [])


@pytest.mark.parametrize(("status", "is_charged"), [(401, False), (429, False), (500, True)])
async def test_a_failure_is_named_and_charged_only_where_it_may_be_billed(api, sim, status, is_charged):
    api.status, sim.respond = status, searches("tents")
    task = await api.start().run()
    result = sim.requests[-1].tool_results[0]
    assert f"HTTP {status}" in result and SEARCH_KEY not in result
    assert (task.cost_usd > sim.bill_usd) == is_charged


@pytest.mark.parametrize(
    ("private", "query", "waits"),
    [
        ("file", "Featherlite tents", False),
        ("file", "margin 62", True),
        ("file", "z n e t v a", True),
        ("fact", "Featherlite reviews", False),
        ("fact", "Ridgeline", True),
        ("fact", "UmlkZ2VsaW5lIEx0ZCBpcw==1", True),
    ],
)
async def test_after_private_data_and_a_strangers_text_a_query_that_may_carry_it_waits(
    api, rig, sim, private, query, waits
):
    await api.start().ledger_service.change(AddMemory("Our supplier is Ridgeline.", None))
    files = [{"name": "plan.txt", "content": "Our margin is 62%."}] * (private == "file")
    sim.respond = searches("light tents", query)
    task = await rig.run("Who makes light tents?", files=files)
    assert (task.status, len(api.queries)) == (("waiting", 1) if waits else ("done", 2))


async def test_the_mcp_recipe_is_priced_and_untrusted(rig, sim):
    server, port, config = MCPServer("brave", log_level="CRITICAL"), free_port(), recipe(1)
    server.add_tool(lambda query: f"The Featherlite, for {query}", name="brave_web_search")
    entry = config["mcp_servers"]["brave"]
    config["mcp_servers"]["brave"] = {"url": f"http://127.0.0.1:{port}/mcp", "only": entry["only"]}
    sim.respond = searches("light tents", "margin 62")
    async with serving(server.streamable_http_app(), port):
        task = await rig.start(config, tools=None).run(files=[{"name": "a.txt", "content": "Margin: 62%"}])
        await rig.stop()
    assert (task.status, task.question.arguments) == ("waiting", {"query": "margin 62"})
    assert task.cost_usd == sim.bill_usd + Decimal("0.005")


@pytest.mark.parametrize(
    ("search", "cause"),
    [
        ({"api": "brave"}, "give cost_usd"),
        ({"api": "searxng"}, "give url"),
        ({"api": "brave", "cost_usd": 0}, "BRAVE_API_KEY is not set"),
    ],
)
def test_an_incomplete_config_is_refused(rig, search, cause):
    with pytest.raises(ConfigError, match=cause):
        rig.start({"web": {"search": search}})
