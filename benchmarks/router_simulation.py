"""Simulations of learned choice, pacing and moving down, in one process, with made-up models and users.

They show that the mechanisms work. What they save you depends on your own models and work.
"""

import asyncio
import sys
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from rig import Rig
from routing_world import finished, mixed_work, start, working_days
from tuppence.testing import Call, Say, SimulatedProvider, Tokens

SEEDS = (1, 2, 3)
TASKS = 300
SKILL = {
    "medium": {"cheap": 0.92, "mid": 0.95, "top": 0.98},
    "tool": {"cheap": 0.30, "mid": 0.90, "top": 0.97},
    "search": {"cheap": 0.90, "mid": 0.95, "top": 0.98},
}
"""Each model's chance of a right answer. The default tier is too dear for one kind, and too weak for another."""
RULES_ONLY = {"policies": {"learned_choice": "off", "exploration": "off", "ladder": "off"}}
ARMS = {
    "always budget": (RULES_ONLY, {"tier": "budget"}),
    "always standard": (RULES_ONLY, {"tier": "standard"}),
    "default tiers": (RULES_ONLY, {}),
    "learned choice": ({"policies": {"ladder": "off"}}, {}),
}
LENGTHS = range(2, 16)
DAYS, MORNING, EVENING = 7, 20, 80


@asynccontextmanager
async def service(config):
    with tempfile.TemporaryDirectory() as folder, SimulatedProvider() as sim:
        rig = start(Rig(Path(folder), sim), config)
        yield rig
        await rig.stop()


async def learning():
    print(f"Simulation: {TASKS} checked tasks from a cold start, seeds {SEEDS}")
    for name, (config, fields) in ARMS.items():
        runs = []
        for seed in SEEDS:
            async with service(config) as rig:
                runs.append(await mixed_work(rig, SKILL, TASKS, seed, **fields))
        cost, accepted = map(sum, zip(*runs, strict=True))
        share = accepted / TASKS / len(SEEDS)
        print(f"  {name:16} {share:.0%} accepted, ${cost / accepted:.4f} per accepted task", flush=True)


async def pacing():
    print(
        f"Simulation: $2 a day, {MORNING} standard tasks each morning and {EVENING} budget ones each evening"
    )
    for mode in ("off", "on"):
        async with service({"policies": {"pacing": mode}}) as rig:
            served = await working_days(rig, DAYS, MORNING, EVENING, SEEDS[0])
        print(f"  pacing {mode:3}: evening tasks done, by day: {served}", flush=True)


async def downgrading():
    print(
        f"Simulation: tasks of {LENGTHS.start} to {LENGTHS.stop - 1} steps on the standard tier, with $0.50 each"
    )
    for mode in ("off", "on"):
        async with service({"policies": {"downgrade": mode}, "budget": {"daily_usd": 100}}) as rig:
            done = 0
            for steps in LENGTHS:
                rig.sim.respond = lambda request, steps=steps: Say(
                    "Seven of each.",
                    [Call("stock", {"sku": f"SKU-{request.step}"})] * (request.step + 1 < steps),
                    tokens=Tokens(input=6000, output=2000),
                )
                done += (await finished(rig, kind="medium")).status == "done"
        print(f"  moving down {mode:3}: {done} of {len(LENGTHS)} done", flush=True)


if __name__ == "__main__":
    for part in sys.argv[1:] or ("learning", "pacing", "downgrading"):
        asyncio.run({"learning": learning, "pacing": pacing, "downgrading": downgrading}[part]())
