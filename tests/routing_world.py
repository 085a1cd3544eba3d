"""Simulated users and models, on the rig and a clock of their own, for the router's tests and its benchmark."""

import random
import time
from datetime import UTC, datetime, timedelta

from rig import until
from tuppence.config.loader import merge
from tuppence.core.journal.events import Rated
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.history.outcomes import Rate
from tuppence.testing import Call, Price, Say, Tokens

USD_PER_MTOK = {"cheap": (1, 5), "mid": (3, 15), "top": (15, 75)}
CHECKED = {"checks": ["is_right"]}
CHECKS = "from tuppence import check\n@check(evidence=True)\ndef is_right(text): return 'RIGHT' in text\n"


class Clock:
    def __init__(self):
        self.midnight = datetime.now(UTC).replace(hour=0, minute=0, second=0, microsecond=0)
        self.set(0, 12)

    def set(self, day, hour):
        self._offset = (self.midnight + timedelta(days=day, hours=hour)).timestamp() - time.time()

    def __call__(self):
        return time.time() + self._offset


def three_tiers(sim, config=None):
    sim.price = {
        name: Price(input=usd_in, output=usd_out, cache_read=usd_in / 10, cache_write=usd_in)
        for name, (usd_in, usd_out) in USD_PER_MTOK.items()
    } | {"small": Price(input=1, output=5, cache_read=0.1, cache_write=1)}
    merged = {
        "budget": {"timezone": "UTC"},
        "policies": {"judge": "off", "review": "off", "classifier": "off"},
    }
    for name, tier in zip(USD_PER_MTOK, ("budget", "standard", "frontier"), strict=True):
        merged = merge(merged, sim.config(model=name, tier=tier))
    return merge(merged, config or {})


async def finished(rig, prompt="Look into the tents", task_id=None, **fields):
    """The task, once the router has learned from it."""
    if task_id is None:
        task_id = await rig.submit(prompt, **fields)
    else:
        await rig.dispatcher.submit(task_id, TaskRequest(prompt=prompt, **fields), None)
    await rig.wait(task_id)
    await until(lambda: rig.db.execute("SELECT 1 FROM demand WHERE task_id = ?", (task_id,)).fetchone())
    return rig.reader.task(task_id)


async def rate(rig, task, good, comment=None):
    await rig.ledger_service.change(Rate(task.id, Rated(good, comment)))


async def mixed_work(rig, skill, tasks, seed, **fields):
    """Tasks of the kinds in `skill`, which gives each model's chance of a right answer. Returns cost and accepted.

    A model's luck on a task is fixed by the seed, so a second try on the same model does no better.
    """
    clock, kinds, cost, accepted = rig.clock, random.Random(seed), 0, 0
    for number in range(tasks):
        kind, luck = kinds.choice(sorted(skill)), kinds.random()
        clock.set(number // 20, 8 + number % 20 / 2)
        rig.sim.respond = lambda request, kind=kind, luck=luck: Say(
            "RIGHT" if luck < skill[kind][request.model] else "Something else.",
            tokens=Tokens(input=1000, output=400),
        )
        task = await finished(rig, task_id=f"s{seed}-{number}", kind=kind, **CHECKED, **fields)
        cost, accepted = cost + task.cost_usd, accepted + task.verified
    return cost, accepted


async def working_days(rig, days, morning, evening, seed):
    """Each day has dear work early and routine work late. Returns how many evening tasks were done on each."""
    clock, times, served = rig.clock, random.Random(seed), []
    rig.sim.respond = Say("RIGHT", tokens=Tokens(input=1000, output=3000))
    for day in range(days):
        done = 0
        for kind, start, tasks in (("medium", 8, morning), ("tool", 18, evening)):
            for hour in sorted(times.uniform(start, start + 3) for _ in range(tasks)):
                clock.set(day, hour)
                task = await finished(rig, kind=kind)
                done += kind == "tool" and task.status == "done"
        served.append(done)
    return served


def start(rig, config=None):
    rig.clock = Clock()
    (rig.folder / "checks.py").write_text(CHECKS)
    return rig.start(
        three_tiers(rig.sim, merge({"refine": {"python": ["checks.py"]}}, config or {})), clock=rig.clock
    )


def write(name, content):
    return Call("Write", {"file_path": name, "content": content})


def plays(**scripts):
    """Each model's replies by step. It repeats its last, and a call stands for a step that makes it."""

    def respond(request):
        reply = (steps := scripts[request.model])[min(request.step, len(steps) - 1)]
        return Say(calls=[reply]) if isinstance(reply, Call) else reply

    return respond


def climbed(task):
    return [(rung.model, rung.outcome, rung.undone) for rung in task.rungs]


def first_to(sim, model):
    return next(request for request in sim.requests if request.model == model)
