"""Check `tuppence replay` against the real service, and time rendering and compaction as a run grows.

Usage: python benchmarks/compaction.py [DATA]

A simulated provider plays the recorded replies, and a tool returns the recorded results. The provider's own
input bill with the savings on is set against its bill with them off, which is tail caching. Without DATA,
only the timing runs.
"""

import json
import sys
import tempfile
import time
from dataclasses import replace
from datetime import UTC, datetime
from itertools import chain, islice
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

from bad_day import PRICES

from harness import Service
from rig import KEY
from tuppence.config.loader import load_config
from tuppence.core.messages import AssistantMessage, ToolCall
from tuppence.replay.bill import InputBill
from tuppence.replay.comparison import SAVINGS, compare, priced_model
from tuppence.replay.player import Player, ReplaySetup
from tuppence.replay.reader import Recording, Turn, read_runs
from tuppence.testing import Call, Say, SimulatedProvider, script
from tuppence.tools.toolset import Toolset

MODEL = priced_model(load_config(None), None)
SAMPLE = 8
LENGTHS = (100, 1000, 4000)
TURN_STEPS = 20
TOOLS = """
import json
from pathlib import Path

from tuppence import tool

RESULTS = json.loads((Path(__file__).parent / "results.json").read_text())


@tool
def act(key: str, call: str) -> str:
    '''Do what the recorded agent did.'''
    return RESULTS[key]
"""


def sample(path):
    """The first runs of a file, without the replies that called no tool, since one would end the task."""
    runs = islice(read_runs(path, []), SAMPLE)
    return [replace(run, turns=[turn for turn in run.turns if turn.message.tool_calls]) for run in runs]


def replies(run):
    for turn in run.turns:
        calls = [
            Call("act", {"key": f"{run.id} {c.id}", "call": c.arguments}) for c in turn.message.tool_calls
        ]
        yield Say(turn.message.text, calls)
    yield Say("Finished.")


def input_bills(samples, mode):
    runs = [run for some in samples.values() for run in some]
    results = {
        f"{run.id} {key}": text for run in runs for turn in run.turns for key, text in turn.results.items()
    }
    profile = {"tools": ["act"], "max_steps": 1000, "budget_usd": 100, "tier": "standard"}
    policies = dict.fromkeys(SAVINGS, mode) | dict.fromkeys(("guards", "evaluator", "degradation"), "off")
    with tempfile.TemporaryDirectory() as folder, SimulatedProvider(price=PRICES) as sim:
        (Path(folder) / "results.json").write_text(json.dumps(results))
        config = {
            "budget": {"daily_usd": 1000, "surge_calls": 100_000},
            "policies": policies,
            "profiles": {name: profile | {"instructions": some[0].system} for name, some in samples.items()},
        }
        with Service(Path(folder), config, TOOLS) as service:
            service.env |= {"ANTHROPIC_BASE_URL": sim.base_url("anthropic"), "ANTHROPIC_API_KEY": KEY}
            service.up()
            bills = {}
            for name, some in samples.items():
                sim.reset()
                for run in some:
                    sim.respond = script(*replies(run))
                    task = service.wait(service.submit(run.request, profile=name))
                    assert task["steps"] == len(run.turns) + 1, task["reason"]
                used = [request.tokens for request in sim.requests]
                bills[name] = sum(t.input + 1.25 * t.cache_write + 0.05 * t.cache_read for t in used)
            service.home.log.write_text("")
    return bills


def confirm(data):
    samples = {name: sample(data / f"traj_{name}.jsonl.gz") for name in ("miniswe", "openhands")}
    on, off = input_bills(samples, "on"), input_bills(samples, "off")
    for name, runs in samples.items():
        replayed = compare(runs, load_config(None), MODEL, []).ratio
        print(f"{name}, {len(runs)} runs: replay {replayed:.2f}, the service {on[name] / off[name]:.2f}")


def growth():
    """Each length plays as many steps, and they take turns, so that a busy machine slows them alike."""
    total = max(LENGTHS)
    players = {n: [long_run(n) for _ in range(total // n)] for n in LENGTHS}
    steps = {n: chain.from_iterable(player.play() for player in some) for n, some in players.items()}
    seconds = dict.fromkeys(LENGTHS, 0)
    for _ in range(total // TURN_STEPS):
        for length in LENGTHS:
            began = time.process_time()
            assert sum(1 for _ in islice(steps[length], TURN_STEPS)) == TURN_STEPS
            seconds[length] += time.process_time() - began
    assert all(player.compactions for some in players.values() for player in some)
    for length, taken in seconds.items():
        ratio = length * taken / (LENGTHS[0] * seconds[LENGTHS[0]])
        print(f"{length:,} steps: {taken / total * 1000:.2f} ms each, {ratio:.1f} times the shortest run")


def long_run(steps):
    calls = [ToolCall(f"c{n}", "act", json.dumps({"path": f"src/file_{n}.py"})) for n in range(steps)]
    turns = [Turn(AssistantMessage("", (c,)), {c.id: f"def name_{c.id}(): pass\n" * 80}) for c in calls]
    now = datetime.now(UTC)
    setting = ReplaySetup(load_config(None), MODEL, Toolset(), [], now)
    return Player(Recording("long", "", "Read them all.", (), turns), setting, InputBill(MODEL, now).send)


if __name__ == "__main__":
    growth()
    if sys.argv[1:]:
        confirm(Path(sys.argv[1]))
