"""A simulation of a research task with priced tools, with and without calibrate-then-act.

Usage: python benchmarks/calibration.py

The loop, the ledger and the policy are real. The agent, the helper and the world are made up, and seeded:
- A task must answer three questions on a budget of 20, where search costs 5, scholar 8 and summarise 1.
- Search answers an easy question, and scholar any. Each question is hard with a chance of 1 in 4.
- The agent reaches for scholar half of the time, and for scholar again if search finds nothing.
  Before each question it makes a needless search with a chance of 1 in 3.
- The helper knows what a call is worth, and is wrong as often as the row says. Every approval is granted.
"""

import asyncio
import json
import random
import sys
import tempfile
from decimal import Decimal
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))

from rig import Rig
from tuppence.features.calibration.prompts import RATING_RULES
from tuppence.testing import Call, Price, Say, SimulatedProvider

TASKS, UNIT_USD = 200, Decimal("0.01")
TOOLS = """
from tuppence import tool

@tool(effect="read", cost_usd="0.05")
def search(query: str) -> str:
    '''Search the web.'''
    return f"ANSWER to {query}" if query.startswith("easy") else "no results"

@tool(effect="read", cost_usd="0.08")
def scholar(query: str) -> str:
    '''Search papers.'''
    return f"ANSWER to {query}"

@tool(effect="read", cost_usd="0.01")
def summarise(query: str) -> str:
    '''Sum up what was found.'''
    return "SUMMARY"
"""


class World:
    def __init__(self, seed, error_rate):
        draw = random.Random(seed)
        self.errs, self.error_rate = random.Random(-seed), error_rate
        self.questions = [f"{'hard' if draw.random() < 1 / 4 else 'easy'} {n}" for n in range(3)]
        self.habits = [(draw.random() < 1 / 3, draw.choice(("search", "scholar"))) for _ in self.questions]
        self.result, self.call, self.succeeded = "", None, False
        self.calls = self.work()

    def work(self):
        for question, (wanders, tool) in zip(self.questions, self.habits, strict=True):
            if wanders:
                yield Call("search", {"query": f"aside to {question}"})
            yield Call(tool, {"query": question})
            if "ANSWER" not in self.result:
                yield Call("scholar", {"query": question})
            if "ANSWER" not in self.result:
                return
        yield Call("summarise", {"query": "all"})
        self.succeeded = "SUMMARY" in self.result

    def rating(self):
        query = self.call.arguments["query"]
        needless, easy = query.startswith("aside"), query.startswith("easy")
        if self.errs.random() < self.error_rate:
            needless, easy = not needless, not easy
        if needless:
            return {"benefit": 0.1, "necessity": 0.1, "assumption": "It adds nothing."}
        if easy and self.call.name == "scholar":
            return {
                "benefit": 0.8,
                "necessity": 0.4,
                "cheaper": {"tool": "search", "arguments": {"query": query}},
            }
        return {"benefit": 0.9, "necessity": 0.9}

    def __call__(self, request):
        if request.system == RATING_RULES:
            return Say(json.dumps(self.rating()))
        if not request.tools:
            return Say("The money ran out.")
        self.result = "".join(request.tool_results[-1:])
        self.call = next(self.calls, None)
        return Say(calls=[self.call]) if self.call else Say("That is all.")


async def arm(mode, error_rate):
    profile = {"tools": ["configured/all"], "max_steps": 12, "budget_usd": float(20 * UNIT_USD)}
    policies = {"calibration": mode} | dict.fromkeys(("evaluator", "review", "degradation"), "off")
    config = {
        "budget": {"daily_usd": 100, "surge_calls": 100_000},
        "profiles": {"p": profile},
        "policies": policies,
    }
    with (
        tempfile.TemporaryDirectory() as folder,
        SimulatedProvider(price=Price("0.15", "0.60", "0.015", "0.15")) as sim,
    ):
        rig = Rig(Path(folder), sim).start(config, tools=TOOLS)
        cost = helper = done = asked = 0
        for seed in range(1, TASKS + 1):
            sim.respond = world = World(seed, error_rate)
            task = await rig.run("Look into it.", profile="p")
            while task.status == "waiting":
                task, asked = await rig.answer(task.id, True), asked + 1
            cost, done = cost + task.cost_usd / UNIT_USD, done + world.succeeded
            helper += sum(call.cost_usd for call in task.calls if call.role == "helper") / UNIT_USD
        await rig.stop()
    name = "Off" if mode == "off" else f"On, helper wrong {error_rate:.0%} of the time"
    figures = (f"{done / TASKS:.0%}", f"{cost / TASKS:.1f}", f"{helper / TASKS:.2f}", f"{cost / done:.0f}")
    print("|", " | ".join((name, *figures, f"{asked / TASKS:.1f}")), "|", flush=True)


if __name__ == "__main__":
    print("| Calibration | Succeeded | Cost a task | Of which helpers | Cost a success | Approvals a task |")
    print("|---" * 6 + "|")
    for mode, error_rate in (("off", 0), ("on", 0), ("on", 0.2), ("on", 0.5)):
        asyncio.run(arm(mode, error_rate))
