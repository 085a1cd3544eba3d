"""The ladder on recorded agent runs, through the real service. The provider plays each model's outcome and cost.

    python benchmarks/ladder.py DATA_FOLDER [--quick] [exact | noisy]

DATA_FOLDER holds agents_openhands_index.jsonl. Its tasks are halved by a hash of their ids, so that an issue
which is in two sets is in one half. The service sees the first half, and is measured on the second.
`--quick` is for tuning: arithmetic alone, on the first half alone.

The models' prices and tiers come from the first half: the one that solved most is the frontier tier, those that cost
under a fifth as much are the budget tier, and the rest are the standard tier. Each of the three sets is a kind.
A recorded run is a whole attempt, so the model's repair changes nothing, and costs one token.
The limits on money, output and the rate of calls are raised, since thousands of dollars of runs pass in minutes.
"""

import hashlib
import json
import random
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

import yaml

from harness import Service
from tuppence.config.home import Home
from tuppence.config.loader import merge
from tuppence.config.resolver import load_settings
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.history.rungs import HALF_LIVES
from tuppence.features.routing.history.values import PastRung
from tuppence.features.routing.ladder.estimates import learn
from tuppence.features.routing.ladder.plan import plan_ladder
from tuppence.features.routing.ladder.priors import possible_rungs
from tuppence.features.routing.plan import plan_task
from tuppence.features.routing.request import RouteRequest
from tuppence.testing import Price, Say, SimulatedProvider, Tokens

CHECKS = {"exact": (1.0, 0.0), "noisy": (0.7, 0.1)}
"""The share of failures that each catches, and of successes that it refuses."""
COVERAGE = 0.9
"""A model takes part if it has a run for this share of the tasks. Where it has none it fails, at its mean cost."""
RUN_TOKENS = 100
"""A model's price is such that its mean run is this much output."""
TASK_USD, DAILY_USD = 1000, 1_000_000
AT_ONCE = 4
SHUFFLES = 2
CHECK_FILE = "from tuppence import check\n@check(evidence=True)\ndef passes(text): return 'PASSES' in text\n"


class World:
    def __init__(self, folder):
        lines = (folder / "agents_openhands_index.jsonl").read_text().split("\n")
        self.rows = [json.loads(line) | {"number": number} for number, line in enumerate(lines) if line]
        random.Random(0).shuffle(self.rows)
        self.first, self.second = (
            [row for row in self.rows if hashlib.sha256(row["id"].encode()).digest()[0] % 2 == half]
            for half in (0, 1)
        )
        names = sorted({name for row in self.first for name in row["results"]})
        runs = {
            name: [row["results"][name] for row in self.first if name in row["results"]] for name in names
        }
        self.mean_usd = {
            name: fmean(run["cost_usd"] for run in found)
            for name, found in runs.items()
            if len(found) >= COVERAGE * len(self.first)
        }
        self.best = self.best_on(self.first)

    def best_on(self, rows):
        return max(self.mean_usd, key=lambda name: sum(self.run(row, name)[0] for row in rows))

    def run(self, row, model):
        found = row["results"].get(model, {"score": 0, "cost_usd": self.mean_usd[model]})
        return bool(found["score"]), found["cost_usd"]

    def passes(self, row, model, check):
        (catches, refuses), luck = CHECKS[check], random.Random(f"{row['number']} {model}").random()
        return luck >= (refuses if self.run(row, model)[0] else catches)

    def config(self, sim):
        rates = {name: round(usd / RUN_TOKENS * 1e6) for name, usd in self.mean_usd.items()}
        sim.price = {name: Price(0, rate, 0, 0) for name, rate in rates.items()}
        config, tiers = {}, {"local": [], "budget": [], "standard": [], "frontier": []}
        for name in sorted(rates, key=rates.get):
            config = merge(config, sim.config(model=name))
            is_cheap = rates[name] < rates[self.best] / 5
            tiers["frontier" if name == self.best else "budget" if is_cheap else "standard"].append(name)
        kind = {"max_steps": 20, "budget_usd": TASK_USD, "text": True}
        kinds = dict.fromkeys({row["subset"] for row in self.rows}, kind)
        return config | {
            "tiers": tiers,
            "kinds": kinds,
            "budget": {"daily_usd": DAILY_USD, "surge_calls": 100_000},
        }

    def report(self, title, rows, results):
        """`results` has, for each row, whether its work was both right and accepted, and what it cost."""
        best = self.best_on(rows)
        alone = [self.run(row, best) for row in rows]
        (done, cost), (best_done, best_cost) = (
            map(sum, zip(*each, strict=True)) for each in (results, alone)
        )
        print(
            f"{title}: {done / len(rows):.1%} done at ${cost / done:.3f} each; {best} alone,"
            f" {best_done / len(rows):.1%} at ${best_cost / best_done:.3f};"
            f" {cost / done / (best_cost / best_done):.2f} of its cost ({len(rows)} tasks)",
            flush=True,
        )


def through_the_service(world, check):
    by_number = {row["number"]: row for row in world.rows}

    def play(request):
        asked = re.match(r"Recorded task (\d+)", request.user_texts[0])
        if asked is None or request.step:
            return Say("I can do no better.", tokens=Tokens(output=1))
        row, model = by_number[int(asked[1])], request.model
        tokens = max(1, round(world.run(row, model)[1] / world.mean_usd[model] * RUN_TOKENS))
        if tokens > request.max_output_tokens:
            raise ValueError(f"the run of {model} on {row['id']} does not fit in one reply")
        return Say("PASSES" if world.passes(row, model, check) else "FAILS", tokens=Tokens(output=tokens))

    def run(row):
        return service.wait(
            service.submit(f"Recorded task {row['number']}", kind=row["subset"], checks=["passes"])
        )

    with tempfile.TemporaryDirectory() as folder, SimulatedProvider(play) as sim:
        (Path(folder) / "checks.py").write_text(CHECK_FILE)
        config = world.config(sim) | {"refine": {"python": ["checks.py"]}, "loop": {"answer_tokens": 16_000}}
        with Service(Path(folder), config, None) as service, ThreadPoolExecutor(AT_ONCE) as pool:
            service.up()
            _, tasks = ([*pool.map(run, half)] for half in (world.first, world.second))
            ledger_usd = float(service.budget()["month"]["spent_usd"])
            service.home.log.unlink()
    assert {task["status"] for task in tasks} <= {"done", "needs_human"}, [task["reason"] for task in tasks]
    assert all(task["rungs"] for task in tasks), "something kept tasks off the ladder"
    pairs = [*zip(world.second, tasks, strict=True)]
    right = [task["status"] == "done" and world.run(row, task["model"])[0] for row, task in pairs]
    world.report(
        f"{check} check", world.second, [*zip(right, (float(t["cost_usd"]) for t in tasks), strict=True)]
    )
    wrong = sum(task["status"] == "done" for task in tasks) - sum(right)
    print(
        f"  {wrong / len(tasks):.1%} were accepted and wrong; {fmean(len(t['rungs']) for t in tasks):.2f} rungs a task;"
        f" {len(world.mean_usd)} models; the ledger has ${ledger_usd:.2f}, and the bill ${sim.bill_usd:.2f}"
    )


def by_arithmetic(world, check):
    """From a cold start, and scored on the later half of each shuffle."""
    with tempfile.TemporaryDirectory() as folder, SimulatedProvider() as sim:
        (path := Path(folder) / "config.yaml").write_text(yaml.safe_dump(world.config(sim)))
        settings = load_settings(Home(Path(folder)), path, {"SIM_KEY": "any"})
    half_life, scored, results = settings.config.router.learning.latest_outcomes, [], []
    for seed in range(SHUFFLES):
        rows, climbs = random.Random(seed).sample(world.first, len(world.first)), {}
        for place, row in enumerate(rows):
            plan = plan_task(TaskRequest(prompt="A task", kind=row["subset"]), settings.config)
            priors = possible_rungs(RouteRequest(plan, None, None, 0, 0), "local", settings)
            past, climb = climbs.setdefault(plan.kind, []), []
            options = learn(priors, past[: HALF_LIVES * half_life], half_life)
            for rung in plan_ladder(options, plan.most_nanousd, climbs=past).rungs:
                is_right, usd = world.run(row, rung.model)
                climb.append(
                    PastRung(rung.model, None, world.passes(row, rung.model, check), round(usd * 1e9))
                )
                if climb[-1].passed:
                    break
            past.insert(0, climb)
            if place >= len(rows) // 2:
                scored.append(row)
                results.append(
                    (is_right and climb[-1].passed, sum(each.cost_nanousd for each in climb) / 1e9)
                )
    world.report(f"{check} check, first half", scored, results)


if __name__ == "__main__":
    recorded = World(Path(sys.argv[1]))
    for name in [name for name in CHECKS if name in sys.argv] or CHECKS:
        (by_arithmetic if "--quick" in sys.argv else through_the_service)(recorded, name)
