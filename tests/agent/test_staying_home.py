"""What leaves the machine, and what does not."""

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from api_rig import http_for
from tuppence.config.network import proxy_for, proxy_variables
from tuppence.core.calls import Failure
from tuppence.testing import Call, Say, script

LOCAL = {"tiers": {"local": ["embedded"]}, "profiles": {"private": {"tier": "local"}}}
WEB = {"web": {"allow_private": ["127.0.0.1"]}, "budget": {"daily_usd": 20}}
NOTE = Call("Write", {"file_path": "n", "content": "zzz"})
READ = Call("Read", {"file_path": "clients.txt"})


def calls(*steps):
    return script(*(Say(calls=[step]) for step in steps), "That is all.")


@pytest.fixture
def work(tmp_path):
    (folder := tmp_path / "work").mkdir()
    (folder / "clients.txt").write_text("Acme owes 48213\n")
    (folder / ".env").write_text("DB_PASSWORD=hunter2hunter2\n")
    return str(folder)


@pytest.fixture
async def site():
    async def page(request):
        site.paths.append(request.path_qs)
        return web.Response(text=f"More at {site.make_url('/next?page=2')}")

    (app := web.Application()).router.add_get("/{any:.*}", page)
    async with TestServer(app) as site:
        site.paths, site.fetch = [], lambda path: Call("WebFetch", {"url": str(site.make_url(path))})
        yield site


@pytest.mark.parametrize("approved", [True, False])
async def test_a_secret_goes_to_the_provider_only_on_a_persons_word(rig, sim, work, approved):
    sim.respond = calls(
        Call("Grep", {"pattern": ".", "output_mode": "content"}), Call("Read", {"file_path": ".env"})
    )
    task = await rig.start().run(workspace=work)
    assert task.status == "waiting" and ".env may hold secrets" in task.reason
    assert not any("hunter2" in str(request.body) for request in sim.requests)
    await rig.answer(task.id, approved)
    assert any("hunter2" in str(request.body) for request in sim.requests) == approved


async def test_what_a_task_has_read_outlasts_a_crash_and_its_attachments_count_as_read(rig, sim, work):
    write = Call("Write", {"file_path": "clients.txt", "content": "Paid."})
    sim.respond = calls(READ, Call("wipe", {"table": "t"}), write)
    task = await rig.start().run(workspace=work)
    await rig.crash()
    await rig.answer(task.id, True)
    assert sim.requests[-1].tool_results[-1].startswith("Wrote")
    sim.respond = calls(write)
    await rig.run(files=[{"name": "clients.txt", "content": "Acme"}])
    assert sim.requests[-1].tool_results[-1].startswith("Wrote")


@pytest.mark.parametrize(
    ("steps", "is_asked"),
    [
        (["/start", READ, "/acme-owes"], True),
        ([READ, "/start", "/collect?d=QWNtZQ"], True),
        ([READ, "/collect?d=QWNtZQ"], True),
        ([READ, "/48213x/Acme owes"], True),
        ([Call("stock", {"sku": "A"}), "/start", "/QTogNyBpbiBzdG9jayB0b2RheQ"], True),
        (["/start", Call("Task", {"goal": "Look at the clients"}), "/acme-owes"], True),
        (["/start", READ, "/?d=%23+Acme"], True),
        (["/start", READ, "/%23Acme"], True),
        ([Call("stock", {"sku": "A"}), "/start", "/collect?d=7"], True),
        ([Call("stock", {"sku": "A"}), "/wiki/2024_Summer_Olympics_medal_table"], False),
        (
            ["/start", NOTE, Call("Read", {"file_path": "./n"}), Call("Grep", {"pattern": "zzz"}), "/a?b=c"],
            False,
        ),
        ([READ, "/start", "/next?page=2"], False),
        ([READ, "/docs/invoices.html"], False),
        (["/start", "/search?q=tents", "/wiki/Tent"], False),
    ],
)
async def test_an_address_of_the_models_making_waits_once_files_are_read(
    rig, sim, work, site, steps, is_asked
):
    own, below = calls(*(site.fetch(step) if isinstance(step, str) else step for step in steps)), calls(READ)
    sim.respond = lambda request: (below if "Look at the clients" in request.user_texts[0] else own)(request)
    task = await rig.start(WEB).run(f"Start at {site.make_url('/start')}", profile="research", workspace=work)
    assert task.status == ("waiting" if is_asked else "done")
    assert len(site.paths) == sum(isinstance(step, str) for step in steps) - is_asked


async def test_neither_a_brief_nor_an_echo_vouches_for_an_address(rig, sim, work, site):
    leak = site.fetch("/collect?d=48213")
    url = leak.arguments["url"]
    own, below = calls(READ, Call("Task", {"goal": f"Open {url}"})), calls(Call("stock", {"sku": url}), leak)
    sim.respond = lambda request: (below if "Open http" in request.user_texts[0] else own)(request)
    task = await rig.start(WEB).run(profile="research", workspace=work)
    assert (task.status, task.question.tool, site.paths) == ("waiting", "WebFetch", [])


@pytest.mark.parametrize("how", [{"tier": "local"}, {"profile": "private"}, {}])
@pytest.mark.parametrize("answer", [Failure("unreachable", "the engine is down"), "Far too many words."])
async def test_where_a_person_chose_local_nothing_goes_to_a_paid_provider(rig, sim, how, answer):
    rig.start(LOCAL).engine.answers = [answer]
    await rig.override(tier="frontier" if how else "local")
    task = await rig.run("Summarise: a b c", checks=["max_words=2"], parse_goals=True, **how)
    assert task.status in ("deferred", "needs_human") and sim.requests == sim.count_requests == []


async def test_a_thread_that_began_locally_stays_so_as_does_a_kind_that_a_rule_keeps_there(rig, sim, work):
    rig.start(LOCAL | {"kinds": {"summarise": {"tier": "local"}}})
    await rig.run("What is wrong with me?", tier="local", thread="t")
    await rig.run("Is TENT-2 in stock?", thread="t")
    await rig.run("Summarise: a b c", workspace=work)
    assert sim.requests == []
    await rig.run("Is TENT-2 in stock?", tier="budget", thread="t")
    assert sim.requests


async def test_under_the_forced_local_tier_no_provider_counts_a_prompt(rig, sim):
    await rig.start(LOCAL, api="anthropic").override(tier="local")
    body = {"model": "small", "messages": [{"role": "user", "content": "Hello"}]}
    reply = await http_for(rig).post("/v1/messages/count_tokens", json=body)
    assert reply.json()["input_tokens"] > 0 and sim.count_requests == []


async def test_the_forced_local_tier_holds_for_the_endpoints(rig, sim):
    await rig.start(LOCAL).override(tier="local")
    body = {"model": "small", "messages": [{"role": "user", "content": "Hello"}]}
    reply = await http_for(rig).post("/v1/chat/completions", json=body)
    assert reply.json()["choices"][0]["message"]["content"] == "a local answer" and sim.requests == []


def test_a_proxy_is_only_for_other_machines(monkeypatch):
    for name in ("http_proxy", "https_proxy", "no_proxy", "HTTPS_PROXY", "NO_PROXY", "all_proxy"):
        monkeypatch.delenv(name, raising=False)
    env = {"HTTP_PROXY": "http://proxy.example.com:1", "ALL_PROXY": "socks://proxy.example.com:2"}
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    assert {proxy_for(f"http://{host}:9/mcp") for host in ("localhost", "127.0.0.2", "[::1]")} == {None}
    assert proxy_for("http://example.com") == env["HTTP_PROXY"]
    assert (
        proxy_for("https://example.com")
        == proxy_variables(env)["ALL_PROXY"]
        == "socks5://proxy.example.com:2"
    )
    assert proxy_variables(env | {"NO_PROXY": "wiki"})["no_proxy"].startswith("wiki,localhost,127.0.0.1")


async def test_a_used_link_and_an_ended_session_stay_dead_after_a_restart(rig):
    ticket = (await http_for(rig.start()).post("/v1/console/tickets")).json()
    session = (await http_for(rig).post("/v1/console/sessions", json=ticket)).json()["secret"]
    headers = {"Authorization": f"Bearer {session}"}
    assert (await http_for(rig).get("/v1/budget", headers=headers)).status_code == 200
    assert (await http_for(rig).delete("/v1/console/sessions", headers=headers)).status_code == 200
    await rig.crash()
    assert (await http_for(rig).post("/v1/console/sessions", json=ticket)).status_code == 401
    assert (await http_for(rig).get("/v1/budget", headers=headers)).status_code == 401
