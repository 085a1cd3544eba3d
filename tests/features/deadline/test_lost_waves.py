"""Finding a wave again among other people's batches, and at a server that says as little as it can."""

import math

import pytest

from deadline_rig import APIS, HOUR_S, billed, each_once, finish_all, in_a_wave, park, start
from rig import until
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.features.deadline import wave_run
from tuppence.providers.client import HttpProvider
from tuppence.providers.slow.anthropic_batch import AnthropicBatch
from tuppence.providers.slow.base import Remote
from tuppence.store import parking
from tuppence.testing import Fault, Hang

THEIRS = {"model": "small", "max_tokens": 9, "messages": [{"role": "user", "content": "theirs"}]}


async def lost_beside_theirs(rig, sim, clock, took_effect):
    """The reply to a wave is lost, and someone else then makes a batch of its size."""
    import anthropic

    start(rig, clock)
    sim.slow.takes_s, sim.slow.refuses = math.inf, ["list"]
    sim.slow.faults["create"].append(Fault(Hang(0), took_effect))
    ids = await park(rig, 1)
    await until(lambda: any(wave.trouble_since for wave in parking.open_waves(rig.db)))
    async with anthropic.AsyncAnthropic(base_url=sim.base_url("anthropic"), api_key="-") as other:
        await other.messages.batches.create(requests=[{"custom_id": "theirs", "params": THEIRS}])
    return ids, sim.slow.jobs[-1]


async def polls(sim, times):
    operations = []
    sim.slow.on_operation = operations.append
    await until(lambda: len(operations) >= times)


async def test_a_batch_that_only_may_be_ours_is_not_cancelled(rig, sim, clock):
    ids, theirs = await lost_beside_theirs(rig, sim, clock, took_effect=False)
    sim.slow.refuses = []
    await until(lambda: parking.open_waves(rig.db)[0].remote_ids)
    clock.offset_s += 2 * HOUR_S
    await polls(sim, 5)
    sim.slow.takes_s = 0
    assert (await rig.finish(ids[0])).answer == "Re: row 00"
    assert theirs.cancelled_at is None
    assert billed(sim) == [("row 00", "ordinary"), ("theirs", "batch")]


async def test_ours_is_found_though_theirs_is_listed_first_and_then_deleted(rig, sim, clock):
    ids, _ = await lost_beside_theirs(rig, sim, clock, took_effect=True)
    ours = sim.slow.jobs.pop(0)
    sim.slow.refuses = []
    await until(lambda: parking.open_waves(rig.db)[0].remote_ids)
    sim.slow.jobs[:] = [ours]
    sim.slow.takes_s = 0
    task = await rig.finish(ids[0])
    assert [(call.route, call.presumed) for call in task.calls] == [("batch", False)]
    assert sim.slow.jobs == [ours]


async def test_a_batch_that_may_have_been_ours_and_is_gone_is_presumed_spent(rig, sim, clock):
    ids, _ = await lost_beside_theirs(rig, sim, clock, took_effect=False)
    sim.slow.refuses = []
    await until(lambda: (wave := parking.open_waves(rig.db)[0]).remote_ids and not wave.trouble_since)
    sim.slow.jobs.clear()
    await until(lambda: parking.open_waves(rig.db)[0].trouble_since)
    clock.offset_s += wave_run.GONE_S + 1
    assert [call.presumed for call in (await rig.finish(ids[0])).calls] == [True, False]


@pytest.fixture
def terse(monkeypatch):
    """One page, the oldest first, with no counts and no metadata."""
    ask = HttpProvider.ask

    def bare(item):
        return {name: value for name, value in item.items() if name not in ("request_counts", "metadata")}

    async def tersely(provider, method, path, content=None, query=None):
        reply = await ask(provider, method, path, content)
        return {"data": [*map(bare, reply["data"][::-1])]} if "data" in reply else bare(reply)

    monkeypatch.setattr(HttpProvider, "ask", tersely)


@pytest.mark.parametrize("api", APIS[:2])
async def test_a_terse_server_of_any_name_gets_each_row_once(rig, sim, clock, terse, api):
    config = sim.config(api=api)
    del config["providers"]["sim"]["traits"]
    sim.config = lambda api: config
    start(rig, clock, api)
    await finish_all(rig, ids := await park(rig, 2))
    clock.offset_s += 2 * HOUR_S
    sim.slow.faults["create"].append(Fault(Hang(0), took_effect=True))
    await finish_all(rig, ids + await park(rig, 2))
    assert billed(sim) == sorted(each_once(2) * 2)


async def test_rows_that_a_cancelled_batch_leaves_out_are_not_charged(rig, sim, clock, terse, monkeypatch):
    lines = HttpProvider.lines

    async def replies_only(provider, path):
        for line in [line async for line in lines(provider, path) if line["response"]]:
            yield line

    monkeypatch.setattr(HttpProvider, "lines", replies_only)
    start(rig, clock, "openai-responses")
    sim.slow.takes_s, sim.slow.runs_anyway = math.inf, 0.5
    ids = await park(rig, 2)
    await in_a_wave(rig)
    clock.offset_s += 2 * HOUR_S - 1000
    await finish_all(rig, ids)
    assert sorted(route for _, route in billed(sim)) == ["batch", "ordinary"]


@pytest.mark.parametrize(
    ("given", "asked"),
    [
        ("http://127.0.0.1:9/out/b.jsonl?v=1", "http://127.0.0.1:9/out/b.jsonl?v=1"),
        ("http://localhost:9/out", "http://127.0.0.1:9/out"),
        ("/out", "http://127.0.0.1:9/out"),
        ("http://127.0.0.1:10/out", "/v1/messages/batches/b/results"),
        ("https://other.example/out", "/v1/messages/batches/b/results"),
        (None, "/v1/messages/batches/b/results"),
    ],
)
async def test_results_are_read_from_the_configured_server_alone(tmp_path, given, asked):
    class Recorder:
        async def lines(self, path):
            yield {"custom_id": path, "result": {"type": "expired"}}

    env = {"ANTHROPIC_API_KEY": "k" * 9, "ANTHROPIC_BASE_URL": "http://127.0.0.1:9/gateway"}
    api = AnthropicBatch(Recorder(), load_settings(Home(tmp_path), None, env).models["claude-haiku-5-5"], "")
    remote = Remote("b", True, False, data={"results_url": given})
    assert [row.id async for row in api.rows(remote, [])] == [asked]
