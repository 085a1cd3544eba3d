"""Eighteen days on $2: plain loops on the strong model, and the real service with its default models and limits.

Usage: python benchmarks/days.py DATA [SEED [ARM...]]

A simulation, by the simulated provider's bill. `days_world.py` has the work.
"""

import os
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import cycle
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

import anthropic
from bad_day import PRICES
from days_world import STRONG, STRONGEST, TOOLS, WAIT_S, Player, workload

from harness import Service, eventually
from rig import KEY
from tuppence.config.loader import merge
from tuppence.core.views import ACTIVE
from tuppence.testing import SimulatedProvider

CAP_USD, RATED_EVERY, BATCH_S = 2, 5, 600
SCHEMA = {"type": "object", "properties": {name: {"type": "string"} for name in ("name", "arguments")}}


def off(*policies):
    return {"policies": dict.fromkeys(policies, "off")}


@contextmanager
def plain_loop(sim, player, folder, days, caches, model=STRONG):
    client = anthropic.Anthropic(base_url=sim.base_url("anthropic"), api_key="any", max_retries=0)

    def run(job):
        messages = [{"role": "user", "content": [{"type": "text", "text": job.prompt}]}]
        description = "Call one of the tools that your instructions list."
        tool = {"name": job.tool, "description": description, "input_schema": SCHEMA}
        rest = {"system": job.system, "tools": [tool]} if job.system else {}
        with suppress(anthropic.OverloadedError):
            while blocks := messages[-1]["content"]:
                if caches and job.system:
                    blocks[-1]["cache_control"] = {"type": "ephemeral"}
                reply = client.messages.create(model=model, max_tokens=8192, messages=messages, **rest)
                blocks[-1].pop("cache_control", None)
                results = [
                    {"type": "tool_result", "tool_use_id": call.id, "content": player.result(**call.input)}
                    for call in reply.content
                    if call.type == "tool_use"
                ]
                said = [block.to_dict() for block in reply.content]
                messages += [{"role": "assistant", "content": said}, {"role": "user", "content": results}]
        return player.succeeded

    with client:
        yield run


def config_for(days):
    """The profiles only give each source's runs their own instructions and tool. Questions have no profile."""
    runs = (job for jobs in days for job in jobs if job.steps)
    return {
        "budget": {"timezone": "UTC"},
        "profiles": {job.source: {"tools": [job.tool], "instructions": job.system} for job in runs},
        "refine": {"python": ["shop_tools.py"]},
        "retries": {"base_s": 0.01},  # Back-off waits on the true clock.
    }


def see_through(service, sim, task_id, clock):
    """Move the clock on whenever the task waits for it. Nobody answers a question."""
    while (task := service.wait(task_id))["status"] in (*ACTIVE, "deferred"):
        if task["wakes_at"] in (None, task["deadline_at"]):
            is_sent = any(job.ended_at is None for job in sim.slow.jobs[-1:])
            clock.go_to(clock() + (BATCH_S if is_sent else 2))
            time.sleep(0.1)
        else:
            clock.go_to(datetime.fromisoformat(task["wakes_at"]).timestamp() + 1)
            eventually(lambda: service.wait(task_id)["wakes_at"] != task["wakes_at"])
    if task["status"] == "waiting":
        service.http.post(f"/v1/tasks/{task_id}/cancel").raise_for_status()
    return task


@contextmanager
def tuppence(sim, player, folder, days, changes=None, checks=True, waits=True, tier=None):
    with Service(folder, merge(config_for(days), changes or {}), TOOLS) as service:
        service.env |= {
            "PYTHONPATH": os.fspath(Path(__file__).parent.resolve() / "clock"),
            "CLOCK_FILE": os.fspath(player.clock.path),
            "ANTHROPIC_BASE_URL": sim.base_url("anthropic"),
            "ANTHROPIC_API_KEY": KEY,
        }
        service.up()
        sim.slow.takes_s = BATCH_S
        unrated = cycle(range(RATED_EVERY))

        def run(job):
            fields = {"checks": ["exact"]} if checks and job.is_checked else {"tier": tier}
            fields |= {"deadline_s": WAIT_S} if waits and job.can_wait else {}
            task_id = service.submit(job.prompt, profile=job.source if job.steps else None, **fields)
            task = see_through(service, sim, task_id, player.clock)
            if task["status"] != "done":
                print(f"  {job.source}, {task['status']}: {task['reason'][:150]}", file=sys.stderr)
            elif job.source == "question" and not next(unrated):
                rating = {"good": player.succeeded}
                service.http.post(f"/v1/tasks/{task_id}/feedback", json=rating).raise_for_status()
            return task["status"] == "done" and player.succeeded

        yield run
        assert len(service.http.get("/v1/report").json()["lines"]) >= len(days), "it did not follow the clock"
        service.home.log.unlink()


ARMS = {
    "Cached loop": partial(plain_loop, caches=True),
    "Cached loop, strongest model": partial(plain_loop, caches=True, model=STRONGEST),
    "Plain loop": partial(plain_loop, caches=False),
    "Tuppence": tuppence,
    "Neither": partial(tuppence, checks=False, waits=False),
    "Checks only": partial(tuppence, waits=False),
    "Strong": partial(tuppence, checks=False, waits=False, tier="standard"),
}
WITHOUT = {
    "cache marks": {"providers": {"anthropic": {"traits": {"cache_mark": None}}}},
    "compaction and cutting": off("compaction", "large_results", "duplicate_read"),
    "guards": off("guards"),
    "deferral": {"deferral": {"deadline_s": 1}},
}
ARMS |= {f"Strong without {name}": partial(ARMS["Strong"], changes=each) for name, each in WITHOUT.items()}


def live_through(days, arm):
    """The day's bills, the tasks done by whether they are questions, and what the runaways cost."""
    bills, done, by_work = Counter(), Counter(), Counter()
    with tempfile.TemporaryDirectory() as folder:
        player = Player(Path(folder))
        with (
            SimulatedProvider(player, price=PRICES, clock=player.clock) as sim,
            arm(sim, player, Path(folder), days) as run,
        ):
            for day, jobs in enumerate(days):
                for number, job in enumerate(jobs):
                    player.clock.go_to(player.clock.at(day, 8 + 12 * number / len(jobs)))
                    player.begin(job)
                    done[job.source == "question"] += run(job)
                    bills[day] += sim.bill_usd
                    for request in sim.requests:
                        by_work["runaway" if job.is_runaway else job.source, request.model] += (
                            request.cost_usd
                        )
                    sim.reset()
    print(
        "  " + ", ".join(f"{' on '.join(key)} ${usd:.2f}" for key, usd in sorted(by_work.items())),
        file=sys.stderr,
    )
    return bills, done, sum(usd for (work, _), usd in by_work.items() if work == "runaway")


def main(data, seed="1", *chosen):
    days = workload(Path(data), int(seed))
    jobs = [job for each in days for job in each]
    questions = sum(job.source == "question" for job in jobs)
    print(
        f"{sum(job.is_checked for job in jobs)} have a check, and {sum(job.can_wait for job in jobs)} can wait."
    )
    print(
        f"| | Days within the cap | Bill | Runs done, of {len(jobs) - questions} | Questions, of {questions} "
        f"| Share done | Cents a task done | Of the first row's | The same, runaways aside |\n{'|---' * 9}|"
    )
    baseline = None
    for name in dict.fromkeys(("Cached loop", *(chosen or ARMS))):
        bills, done, on_runaways = live_through(days, ARMS[name])
        each = bills.total() / done.total(), (bills.total() - on_runaways) / done.total()
        baseline = baseline or each
        print(
            f"| {name} | {sum(bill <= CAP_USD for bill in bills.values())} | ${bills.total():.2f} | {done[False]} "
            f"| {done[True]} | {done.total() / len(jobs):.1%} | {100 * each[0]:.2f} | {each[0] / baseline[0]:.2f} "
            f"| {each[1] / baseline[1]:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
