"""Eighteen days on $2: plain loops, the real service, and the service with each mechanism off in turn.

Usage: python benchmarks/days.py DATA [SEED [ARM...]]

A simulation, by the simulated provider's bill. `days_world.py` has the work.
"""

import os
import sys
import tempfile
from collections import Counter
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import partial
from itertools import cycle
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

import anthropic
from days_world import CHEAP, DAYS, PRICES, STRONG, TOOLS, Player, workload

from harness import Service, eventually
from tuppence.config.loader import merge
from tuppence.testing import Price, SimulatedProvider

CAP_USD, RATED_EVERY = 2, 5
ACT = {
    "name": "act",
    "description": "Call one of the tools that your instructions list.",
    "input_schema": {"type": "object", "properties": {n: {"type": "string"} for n in ("name", "arguments")}},
}


def off(*policies):
    return {"policies": dict.fromkeys(policies, "off")}


WITHOUT = {
    "cache marks": {"providers": {"sim": {"traits": {"cache_mark": None}}}},
    "compaction": off("compaction"),
    "cutting results": off("large_results", "duplicate_read"),
    "guards": off("guards"),
    "the cheap model": {"tiers": {"budget": [STRONG]}},
    "routing rules": off("strong_rules", "classifier"),
    "learning": off("learned_choice", "exploration"),
    "changes of model": off("escalation", "downgrade", "pacing"),
    "evaluator and judge": off("evaluator", "judge"),
    "breakers": off("breakers", "degradation"),
    "deferral": {"deferral": {"deadline_s": 1}},
}


@contextmanager
def plain_loop(sim, player, folder, days, caches):
    client = anthropic.Anthropic(base_url=sim.base_url("anthropic"), api_key="any", max_retries=0)

    def run(job):
        messages = [{"role": "user", "content": [{"type": "text", "text": job.prompt}]}]
        rest = {"system": job.system, "tools": [ACT]} if job.system else {}
        with suppress(anthropic.OverloadedError):
            while blocks := messages[-1]["content"]:
                if caches and job.system:
                    blocks[-1]["cache_control"] = {"type": "ephemeral"}
                reply = client.messages.create(model=STRONG, max_tokens=8192, messages=messages, **rest)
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


def config_for(sim, days):
    model = {"provider": "sim", "context_tokens": 1_000_000}
    limits = {"tools": ["act"], "tier": "standard", "max_steps": 150, "budget_usd": 1}
    profiles = {job.source: limits | {"instructions": job.system} for jobs in days for job in jobs}
    return sim.config(api="anthropic", model=STRONG) | {
        "budget": {"daily_usd": CAP_USD, "timezone": "UTC"},
        "models": {name: model | {"usd_per_mtok": price} for name, price in PRICES.items()},
        "tiers": {"budget": [CHEAP], "standard": [STRONG]},
        "profiles": profiles | {"question": {"tools": []}},
        "retries": {"base_s": 0.01},  # Back-off waits on the true clock.
        "search": {"model": None},
    }


def see_through(service, task_id, clock):
    task = service.wait(task_id)
    if task["status"] != "deferred":
        return task
    clock.go_to(datetime.fromisoformat(task["wakes_at"]).timestamp() + 1)
    eventually(lambda: service.wait(task_id)["wakes_at"] != task["wakes_at"])
    return see_through(service, task_id, clock)


@contextmanager
def tuppence(sim, player, folder, days, changes):
    with Service(folder, merge(config_for(sim, days), changes), TOOLS) as service:
        path = os.fspath(Path(__file__).parent.resolve() / "clock")
        service.env |= {"PYTHONPATH": path, "CLOCK_FILE": os.fspath(player.clock.path)}
        service.up()
        unrated = cycle(range(RATED_EVERY))

        def run(job):
            task = see_through(service, service.submit(job.prompt, profile=job.source), player.clock)
            if task["status"] != "done":
                print(f"  {job.source}, {task['status']}: {task['reason'][:150]}", file=sys.stderr)
            elif job.source == "question" and not next(unrated):
                rating = {"good": player.succeeded}
                service.http.post(f"/v1/tasks/{task['id']}/feedback", json=rating).raise_for_status()
            return task["status"] == "done" and player.succeeded

        yield run
        assert len(service.http.get("/v1/report").json()["lines"]) == DAYS, "it did not follow the clock"
        service.home.log.unlink()


def live_through(days, arm):
    bills, done, on_runaways = Counter(), Counter(), 0
    with tempfile.TemporaryDirectory() as folder:
        player, prices = Player(Path(folder)), {name: Price(**price) for name, price in PRICES.items()}
        with (
            SimulatedProvider(player, price=prices, clock=player.clock) as sim,
            arm(sim, player, Path(folder), days) as run,
        ):
            for day, jobs in enumerate(days):
                for number, job in enumerate(jobs):
                    player.clock.go_to(player.clock.at(day, 8 + 12 * number / len(jobs)))
                    player.begin(job)
                    done[job.source == "question"] += run(job)
                    bills[day] += sim.bill_usd
                    on_runaways += sim.bill_usd * job.is_runaway
                    sim.reset()
    total, tasks = bills.total(), done.total()
    return (
        f"{sum(bill <= CAP_USD for bill in bills.values())} | ${max(bills.values()):.2f} | ${total:.2f} "
        f"| {done[False]} | {done[True]} | {100 * total / tasks:.2f} | {100 * (total - on_runaways) / tasks:.2f}"
    )


def main(data, seed="1", *chosen):
    days = workload(Path(data), int(seed))
    jobs = [job for each in days for job in each]
    questions = sum(job.source == "question" for job in jobs)
    arms = {
        "Plain loop": partial(plain_loop, caches=False),
        "Cached loop": partial(plain_loop, caches=True),
        "Tuppence": partial(tuppence, changes={}),
    } | {f"without {name}": partial(tuppence, changes=changes) for name, changes in WITHOUT.items()}
    print(
        f"| | Days within the cap | Worst day | Bill | Runs done, of {len(jobs) - questions} "
        f"| Questions, of {questions} | Cents a task done | Runaways aside |\n{'|---' * 8}|"
    )
    for name in chosen or arms:
        print(f"| {name} | {live_through(days, arms[name])} |", flush=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
