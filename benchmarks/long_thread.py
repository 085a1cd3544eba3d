"""The CPU that an early and a late turn of one thread take, against a provider in a process of its own.

Usage: python benchmarks/long_thread.py [--service [--beside CHECKOUT]]

With --service it is the real service, and the CPU of all of its processes. Otherwise it is the one-process rig.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from types import SimpleNamespace

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

from gauges import cpu_s as cpu_of
from gauges import releases, total
from instant import TOOLS, provider

from harness import Service
from rig import Rig
from tuppence.config.loader import merge

EARLY, LATE = range(11, 31), range(481, 501)
"""The turns around the 20th, and those that end with the 500th."""
WORK = {"Turns without a call": 1, "Turns with a call": 2}
"""The steps of a turn."""
WINDOW = {"models": {"small": {"context_tokens": 128_000}}}


def prompt(turn, steps):
    return f"A customer asks about order AB-{7000 + turn}. How many are in stock? turn={steps}"


async def measure(run, cpu_s):
    print("| | Turn 20 | Turn 500 | Ratio |\n|---|---|---|---|")
    for turn in range(30):
        await run(prompt(turn, 2), "warm-up")
    for name, steps in WORK.items():
        taken = {}
        for turn in range(1, LATE.stop):
            began = cpu_s()
            assert await run(prompt(turn, steps), f"steps-{steps}") == ("done", steps)
            taken[turn] = 1000 * (cpu_s() - began)
        early, late = (statistics.median(taken[turn] for turn in turns) for turns in (EARLY, LATE))
        print(f"| {name} | {early:.1f} ms | {late:.1f} ms | {late / early:.2f} |")


async def in_rig(folder, config):
    rig = Rig(folder, SimpleNamespace(config=lambda api: config)).start(tools=TOOLS)

    async def run(words, thread):
        task = await rig.run(words, thread=thread)
        while (await rig.dispatcher.activity()).running:  # noqa: ASYNC110
            await asyncio.sleep(0.001)
        return task.status, task.steps

    try:
        await measure(run, time.process_time)
    finally:
        await rig.stop()


async def in_service(folder, config, programs):
    with Service(folder, config, TOOLS, programs) as service:
        service.up()

        async def run(words, thread):
            task = service.wait(service.submit(words, thread=thread))
            return task["status"], task["steps"]

        await run(prompt(0, 2), "first")  # It starts whatever starts on first use.
        processes = service.processes()
        await measure(run, lambda: total(cpu_of, processes))
        service.home.log.unlink()


def main():
    for name, programs in releases().items():
        print(f"\n{name}\n")
        with tempfile.TemporaryDirectory() as folder, provider() as (_, config):
            place = partial(in_service, programs=programs) if "--service" in sys.argv else in_rig
            asyncio.run(place(Path(folder), merge(config, WINDOW)))


if __name__ == "__main__":
    main()
