"""Images from a real MCP server, through the loop, to each protocol."""

import json
from base64 import b64encode
from dataclasses import replace
from io import BytesIO
from itertools import groupby, pairwise

import pytest
from mcp import types
from mcp.server.mcpserver import MCPServer
from PIL import Image

from mcp_servers.loopback import one_ssl_context, serving
from tuppence.config.loader import merge
from tuppence.service.ports import free_port
from tuppence.testing import Call, Say, Status, script

APIS = ["anthropic", "openai-responses", "openai-chat"]
QUIET = {"policies": {"compaction": "off"}}


def png(page):
    Image.new("RGB", (1000, 750), (page, 0, 0)).save(file := BytesIO(), "PNG")
    return b64encode(file.getvalue()).decode()


def look(*pages, **more):
    return Say(calls=[Call("mcp__screen__look", {"page": page, **more}) for page in pages])


def pages_in(request):
    return [page for image in request.images for page in range(12) if PAGES[page] in json.dumps(image)]


PAGES = [png(page) for page in range(12)]


@pytest.fixture
async def start(rig, sim, monkeypatch):
    monkeypatch.setattr("httpx2.create_ssl_context", one_ssl_context)
    server, port = MCPServer("screen", log_level="CRITICAL"), free_port()
    turns = iter(PAGES)

    @server.tool(annotations=types.ToolAnnotations(read_only_hint=True))
    def look(page: int | None = None, fails: bool = False) -> types.CallToolResult:
        """Take a screenshot."""
        image = types.ImageContent(data=next(turns) if page is None else PAGES[page], mime_type="image/png")
        return types.CallToolResult(
            content=[types.TextContent(text="The screen."), image],
            structured_content={"tabs": 2},
            is_error=fails,
        )

    def start(config=None, api="openai-chat", **traits):
        own = {"mcp_servers": {"screen": {"url": f"http://127.0.0.1:{port}/mcp"}}}
        own["providers"] = {name: {"traits": traits} for name in sim.config(api=api)["providers"]}
        return rig.start(merge(own, config or {}), api=api)

    async with serving(server.streamable_http_app(), port):
        yield start
        await rig.stop()


@pytest.mark.parametrize("api", APIS)
async def test_images_reach_the_model_within_their_holds_and_outlast_a_crash(start, rig, sim, api):
    sim.respond = script(look(1, 2), look(3, fails=True), look(4), "It is red.", "Still red.")
    marks = {"cache_mark": {"cache_control": {"type": "ephemeral"}}} if api == "openai-chat" else {}
    task = await start(QUIET, api, tool_image_tokens=4784, **marks).run("What colour is it?", thread="t")
    assert task.status == "done" and pages_in(sim.requests[-1]) == [1, 2, 3, 4]
    first = sim.requests[1].tool_results[0]
    assert first.startswith("The screen.\n[Image ") and first.endswith(', 1000x750]\n{"tabs":2}')
    assert rig.events(task.id, "tool_result")[-1]["images"][0]["base64"] == PAGES[4]
    holds = [commit.hold for commit in rig.line.commits if commit.hold]
    rate = rig.settings.models[holds[0].model].price.dearest(0, task.created_at).input
    assert len(holds) == 4 and task.cost_usd == sim.bill_usd
    assert all(h.fixed_picousd >= r.prompt_tokens * rate for h, r in zip(holds, sim.requests, strict=True))
    await rig.crash()
    await rig.run("And now?", thread="t")
    assert all(later.extends(earlier) for earlier, later in pairwise(sim.requests))


async def test_a_screen_that_changes_is_progress(start, sim):
    sim.respond = script(*[look(None)] * 8, "It has loaded.")
    task = await start(QUIET).run("Watch the screen until it has loaded.")
    assert task.status == "done" and pages_in(sim.requests[-1]) == [*range(8)]
    assert len(sim.requests[-1].user_texts) == 1 + 8


async def test_old_images_leave_in_halves_and_recall_brings_one_back(start, sim):
    recall = Say(calls=[Call("Recall", {"result": "1.1"})], thinking="The first one.")
    sim.respond = script(*(replace(look(page), thinking="Next.") for page in range(6)), recall, "Red.")
    task = await start(QUIET, "anthropic", max_images=4).run("Compare the pages.")
    seen = [pages_in(request) for request in sim.requests]
    assert task.status == "done" and seen[4:] == [[0, 1, 2, 3], [3, 4], [3, 4, 5], [3, 4, 5, 0]]
    assert 'result="1.1" to see them' in sim.requests[-1].tool_results[0]
    assert [later.extends(earlier) for earlier, later in pairwise(sim.requests)].count(False) == 1


async def test_a_model_that_cannot_see_is_told_so_and_so_is_the_user(start, sim):
    sim.respond = script(look(1), look(2), "I cannot see it.")
    task = await start(max_images=0).run("What colour is it?")
    assert [request.images for request in sim.requests] == [[]] * 3 and sim.requests[2].extends(
        sim.requests[1]
    )
    assert "You cannot see images" in sim.requests[-1].tool_results[0]
    assert ["was not shown the images" in notice for notice in task.notices] == [True]


@pytest.mark.parametrize(
    ("most", "refusal", "sent"),
    [
        (0, Status(400, message="messages[3].content must be a string"), [0, 4, 2, 1, 0]),
        (0, Status(500, message="image input is not supported"), [0, 4, 0]),
        (3, Status(400, message="Too many images"), [0, 4, 2, 1]),
        (3, Status(413, message="Request too large"), [0, 4, 2, 1]),
    ],
)
async def test_a_model_that_refuses_images_gets_fewer_or_none(start, rig, sim, most, refusal, sent):
    steps = [look(1, 2, 3, 4), look(5), Say("That is all I could see.")]
    sim.respond = lambda request: refusal if len(request.images) > most else steps[request.step]
    task = await start(QUIET | {"retries": {"model": 0}}).run("What colour is it?")
    counts = [count for count, _ in groupby(len(request.images) for request in sim.requests)]
    assert task.status == "done" and counts == sent
    assert task.cost_usd == sim.bill_usd and not rig.budget.alerts and len(task.notices) == (most == 0)


async def test_a_refusal_that_was_not_about_images_does_not_blind_the_model(start, rig, sim):
    sim.respond = lambda request: Status(400, message="Bad day") if request.step else look(1)
    task = await start().run("What colour is it?")
    assert task.status == "failed" and "Bad day" in task.reason
    sim.respond = lambda _: Say("Red.")
    assert (await rig.resume(task.id)).status == "done" and pages_in(sim.requests[-1]) == [1]


async def test_a_model_that_is_given_sight_gets_the_earlier_images_within_its_hold(start, rig, sim):
    sim.respond = script(look(1, 2), "I cannot see it.", "Red.")
    await start(max_images=0).run("What colour is it?", thread="t")
    await rig.stop()
    await start().run("And now?", thread="t")
    assert pages_in(sim.requests[-1]) == [1, 2] and not rig.budget.alerts


async def test_compaction_counts_images_and_drops_them_with_their_steps(start, rig, sim):
    sim.respond = lambda _: look(len(sim.requests) - 1) if len(sim.requests) <= 10 else Say("All red.")
    task = await start({"compaction": {"payback": 0.1}}).run("Look at ten pages.")
    assert task.status == "done" and rig.events(task.id, "compacted")
    assert pages_in(sim.requests[-1])[-3:] == [7, 8, 9] and len(sim.requests[-1].images) < 8
    assert not any(page[:200] in text for page in PAGES for text in sim.requests[-1].user_texts)
    assert [len(each["images"]) for each in rig.events(task.id, "tool_result")] == [1] * 10
