"""The engines for the GPU and for a user's own server, and the queues in front of them, without Ray."""

import asyncio
from dataclasses import replace

import pytest
import yaml

from rig import once_true, until
from tuppence.actors.engines import EngineState
from tuppence.actors.router import Router
from tuppence.actors.settings_socket import serving
from tuppence.config.home import Home
from tuppence.config.loader import merge
from tuppence.config.resolver import load_settings
from tuppence.core.calls import Failure, Loading, Prompt, Sampling, TextDelta, Usage
from tuppence.core.messages import ToolCall, ToolSpec, UserMessage
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.request import RouteRequest
from tuppence.local.job import make_job
from tuppence.providers.client import HttpProvider
from tuppence.serve.engines import queues
from tuppence.serve.engines.pipeline import Pipeline, piped_models
from tuppence.serve.engines.queues import ServerQueue, VllmQueue
from tuppence.serve.engines.server_engine import ServerEngine
from tuppence.serve.engines.vllm_engine import VllmEngine
from tuppence.testing import Hang, Say, Status

VLLM = {"vllm": {"server_class": "a:B", "card_gb": 16, "max_sequences": 3}}
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"]}


def ask(text="Hello"):
    return Prompt("Be useful.", (UserMessage(text),))


def ignore(_):
    pass


@pytest.fixture
def load(tmp_path):
    def load(*configs):
        config = {}
        for part in configs:
            config = merge(config, part)
        (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        return load_settings(Home.default(), path, {"SIM_KEY": "key"})

    return load


def own_server(sim, api="openai-chat", **model):
    return merge(sim.config(api=api, tier="local"), {"models": {"small": {"usd_per_mtok": 0, **model}}})


@pytest.fixture
async def server_engine(load, sim):
    providers = []

    def make(api="openai-chat", limit_s=20, **changes):
        model = load(own_server(sim, api, **changes)).models["small"]
        providers.append(HttpProvider(model.endpoint))
        return ServerEngine(model, providers[-1], limit_s)

    yield make
    for provider in providers:
        await provider.close()


async def test_a_server_is_sent_the_sampling_and_the_schema(server_engine, sim):
    sim.respond = lambda request: Say('{"n": 1}')
    reply = await server_engine().complete(ask(), 50, ignore, Sampling(0.9, 0.95, SCHEMA))
    body = sim.requests[0].body
    assert (body["temperature"], body["top_p"], body["max_tokens"]) == (0.9, 0.95, 50)
    assert body["response_format"]["json_schema"]["schema"] == SCHEMA and reply.message.text == '{"n": 1}'


async def test_a_prompt_that_a_server_would_cut_is_never_sent(server_engine, sim):
    engine = server_engine(context_tokens=1000)
    assert (await engine.complete(ask("word " * 800), 200, ignore)).cause == "too_long" and not sim.requests
    await engine.complete(ask("word " * 600), 500, ignore)
    assert sim.requests[0].prompt_tokens + sim.requests[0].max_output_tokens <= 1000


async def test_a_server_that_hangs_or_is_too_small_gives_a_failure(server_engine, sim):
    sim.respond = lambda request: Hang()
    assert (await server_engine(limit_s=0.2).complete(ask(), 50, ignore)).cause == "timeout"
    sim.respond = lambda request: Status(
        400, "exceed_context_size_error", "exceeds the available context size"
    )
    assert (await server_engine().complete(ask(), 50, ignore)).cause == "too_long"


def test_only_free_local_servers_and_the_gpu_go_through_the_pipeline(load):
    models = {
        "a": {"provider": "ollama", "usd_per_mtok": 0},
        "b": {"provider": "llamacpp", "usd_per_mtok": 0},
        "priced": {"provider": "vllm", "usd_per_mtok": {"input": 1, "output": 1}},
        "elsewhere": {"provider": "vllm", "usd_per_mtok": 0},
    }
    tiers = {"local": ["a", "b", "priced", "vllm", "embedded"], "budget": ["elsewhere"]}
    piped = piped_models(load(VLLM, {"models": models, "tiers": tiers}))
    assert {model.name: model.batches for model in piped} == {"a": False, "b": True, "vllm": True}


async def test_the_pipeline_refines_on_a_server_that_cannot_constrain_its_output(load, sim):
    def respond(request):
        if "response_format" in request.body:
            return Status(400, "invalid_request_error", "response_format is not supported")
        answer = '{"n": 7}' if "thorough" in request.user_texts[-1] else "seven"
        return once_true(
            lambda: sum("response_format" not in each.body for each in sim.requests) >= 3, answer
        )

    sim.respond = respond
    settings = load(own_server(sim))
    task = {"prompt": ask(), "max_output_tokens": 50, "checks": (), "output_schema": SCHEMA}
    job = make_job(settings.config.refine, model_id="small", kind="email", preset=None, **task)
    with serving(settings) as source:
        *_, refined = [item async for item in Pipeline(source.address).refine("small", job)]
    assert (refined.text, refined.verified, sim.peak_in_flight) == ('{"n": 7}', True, 3)


async def test_a_full_queue_refuses_at_once_and_takes_tasks_again_when_it_drains(server_engine):
    lane, go = ServerQueue(server_engine(), max_queued=2), asyncio.Event()
    tasks = [asyncio.create_task(lane.run(lambda *_: go.wait(), ignore)) for _ in range(10)]
    await asyncio.sleep(0)
    assert (await lane.run(lambda *_: go.wait(), ignore)).cause == "busy"
    go.set()
    assert (
        await asyncio.gather(*tasks) == [True] * 10 and await lane.run(lambda *_: go.wait(), ignore) is True
    )


def chunks(text, stop="stop"):
    usage = {"prompt_tokens": 30, "completion_tokens": 4, "prompt_tokens_details": {"cached_tokens": 16}}
    return [{"choices": [{"delta": {"content": text}, "finish_reason": stop}]}, {"usage": usage}, None]


class Replica:
    """Answers each request by `respond`, except those that ask it to wait."""

    def __init__(self, respond=lambda body: chunks(body["messages"][-1]["content"].upper())):
        self.respond, self.batches, self.open = respond, [], 0

    async def send(self, bodies):
        self.batches.append(bodies)
        self.open += 1
        try:
            waiting = [body for body in bodies if body["messages"][-1]["content"] == "wait"]
            for index, body in enumerate(bodies):
                if body not in waiting:
                    events = self.respond(body)
                    yield events if isinstance(events, Failure) else [(index, event) for event in events]
            if waiting:
                await asyncio.Event().wait()
        finally:
            self.open -= 1


@pytest.fixture
def gpu(load):
    return load(VLLM)


async def test_calls_made_together_are_one_batch_and_each_gets_its_own_reply(gpu):
    replica, progress = Replica(), []
    engine = VllmEngine(gpu.models["vllm"], replica.send)
    replies = await asyncio.gather(*(engine.complete(ask(text), 9, progress.append) for text in "abc"))
    await engine.complete(ask("d"), 9, ignore)
    assert [len(batch) for batch in replica.batches] == [3, 1]
    assert [reply.message.text for reply in replies] == [*"ABC"] and progress == [*map(TextDelta, "ABC")]
    assert replies[0].bill.usage == Usage(input=14, cache_read=16, output=4)
    assert replica.batches[0][0]["chat_template_kwargs"] == {"enable_thinking": False}


async def test_a_batch_is_dropped_only_when_nobody_waits_for_it(gpu):
    replica = Replica()
    engine = VllmEngine(gpu.models["vllm"], replica.send)
    done, first, second = (
        asyncio.create_task(engine.complete(ask(t), 9, ignore)) for t in ("a", "wait", "wait")
    )
    await done
    first.cancel()
    await asyncio.wait([first])
    assert replica.open == 1
    second.cancel()
    await until(lambda: replica.open == 0)
    assert (await engine.complete(ask("b"), 9, ignore)).message.text == "B"


async def test_tool_calls_come_back(gpu):
    call = {"index": 0, "id": "c1", "function": {"name": "stock", "arguments": '{"sku": "A"}'}}
    replica = Replica(
        lambda _: [{"choices": [{"delta": {"tool_calls": [call]}, "finish_reason": "tool_calls"}]}, None]
    )
    prompt = replace(ask(), tools=(ToolSpec("stock", "Look it up.", SCHEMA),))
    reply = await VllmEngine(gpu.models["vllm"], replica.send).complete(prompt, 9, ignore)
    assert reply.message.tool_calls == (ToolCall("c1", "stock", '{"sku": "A"}'),)
    assert replica.batches[0][0]["tools"][0]["function"]["name"] == "stock"


@pytest.mark.parametrize(("stop", "cause"), [("stop", None), ("length", "too_long")])
async def test_a_limit_past_the_context_gets_what_room_there_is(gpu, stop, cause):
    refusal = [
        {"error": {"code": 400, "message": "This model's maximum context length is 9216 tokens."}},
        None,
    ]
    replica = Replica(lambda body: refusal if "max_tokens" in body else chunks("Short.", stop))
    outcome = await VllmEngine(gpu.models["vllm"], replica.send).complete(ask(), 2048, ignore)
    assert getattr(outcome, "cause", None) == cause and len(replica.batches) == 2


async def test_a_lost_replica_fails_only_the_calls_that_had_not_ended(gpu):
    lost = Failure("unreachable", "lost")
    replica = Replica(lambda body: chunks("A") if body["messages"][-1]["content"] == "a" else lost)
    engine = VllmEngine(gpu.models["vllm"], replica.send)
    reply, *rest = await asyncio.gather(*(engine.complete(ask(text), 9, ignore) for text in "abc"))
    assert reply.message.text == "A" and rest == [lost, lost]


class Cluster:
    def __init__(self, phase, replicas=0):
        self.now = EngineState(phase, replicas, detail="it is broken")

    async def state(self):
        return self.now


@pytest.fixture
def lane(load, monkeypatch):
    monkeypatch.setattr(queues, "FRESH_S", 0.01)

    def make(cluster, replica, limit_s=20, **changes):
        settings = load(VLLM, {"vllm": changes})
        lane = VllmQueue(settings.models["vllm"], settings.vllm, cluster.state, replica.send, 1, limit_s)

        def run(text, on_progress=ignore):
            return asyncio.create_task(
                lane.run(lambda engine, show: engine.complete(ask(text), 9, show), on_progress)
            )

        return run

    return make


async def test_the_queue_grows_with_the_replicas_and_empties_when_the_last_gpu_goes(lane):
    cluster, replica = Cluster("ready", 1), Replica()
    run = lane(cluster, replica)
    waiting = [run("wait"), run("wait")]
    assert (await run("a")).cause == "busy"
    cluster.now = EngineState("ready", 2)
    assert (await run("a")).message.text == "A"
    cluster.now = EngineState("no_gpu", detail="none")
    assert await asyncio.gather(*waiting, run("a")) == [Failure("unreachable", "none")] * 3
    await until(lambda: replica.open == 0)


@pytest.mark.parametrize(("phase", "batches"), [("ready", 2), ("loading", 1)])
async def test_a_lost_call_goes_once_to_another_replica_if_there_is_one(lane, phase, batches):
    def die(body):
        cluster.now = EngineState(phase)
        return Failure("unreachable", "lost")

    cluster, replica = Cluster("ready", 2), Replica(die)
    assert (await lane(cluster, replica)("a")).cause == "unreachable" and len(replica.batches) == batches


async def test_a_task_waits_for_the_deployment_and_says_so(lane):
    cluster, replica, progress = Cluster("absent"), Replica(), []
    task = lane(cluster, replica)("a", progress.append)
    await until(lambda: progress)
    assert isinstance(progress[0], Loading) and not replica.batches
    cluster.now = EngineState("ready", 1)
    assert (await task).message.text == "A"


@pytest.mark.parametrize(("phase", "detail"), [("loading", "still loading"), ("ready", "written nothing")])
async def test_no_wait_is_endless(lane, phase, detail):
    failure = await lane(Cluster(phase), Replica(), limit_s=0.05, load_wait_s=0.05)("wait")
    assert failure.cause == "timeout" and detail in failure.detail


@pytest.mark.parametrize(
    ("phase", "paid", "models"),
    [
        ("ready", True, ("vllm", "small", "embedded")),
        ("asleep", True, ("vllm", "small", "embedded")),
        ("loading", True, ("small", "vllm", "embedded")),
        ("loading", False, ("vllm", "embedded")),
        ("no_gpu", True, ("small", "embedded")),
        ("failed", False, ("embedded",)),
    ],
)
async def test_routes_go_round_an_engine_that_is_down_or_loading(load, sim, phase, paid, models):
    tiers = {"local": ["vllm", "embedded"], "budget": ["small"] if paid else []}
    router = Router(load(sim.config(), VLLM, {"tiers": tiers}))
    router._monitor = Cluster(phase)
    plan = await router.plan(TaskRequest(prompt="Classify this: tents"))
    route = await router.route(RouteRequest(plan, None, None, 10, 0))
    assert route.models == models and ("it is broken" in route.reason) == (phase == "failed")
