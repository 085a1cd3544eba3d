"""A step's time and the steps a second, beside other frameworks, against a provider with no latency. All stream.

Usage: scripts/check-peers python benchmarks/speed.py [--beside CHECKOUT]

Tuppence is the real service, timed from its client, with its ledger, journal and guards on. The loops take turns
in each round, and the figures are medians. Where the peers are not installed, only the bare loop runs beside it.
"""

import asyncio
import statistics
import sys
import tempfile
import time
from contextlib import AsyncExitStack, ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

import httpx2
from gauges import releases
from instant import TOOLS, provider

from harness import Service
from peers import PEERS, bare
from tuppence import AsyncClient

CASES = ((1, 20, 15), (1, 200, 3), (50, 20, 3))
"""Tasks at once, steps in each, and rounds."""
PROXY_CALLS = 300


async def seconds(run, tasks, steps):
    began = time.perf_counter()
    answers = await asyncio.gather(*(run(f"Count the stock; steps={steps}") for _ in range(tasks)))
    assert set(answers) == {"Seven of each."}, answers
    return time.perf_counter() - began


async def through(client, prompt):
    return (await client.run(prompt, profile="shop")).answer


async def compare(url, services):
    async with AsyncExitStack() as stack:
        makers = {"Bare openai loop": bare} | (PEERS if find_spec("pydantic_ai") else {})
        loops = {name: make(url, "none", "openai-chat") for name, make in makers.items()}
        for name, service in services.items():
            client = AsyncClient(service.status["url"], service.home.token())
            loops[name] = partial(through, await stack.enter_async_context(client))
        rows = {name: [] for name in loops}
        for run in loops.values():
            await seconds(run, 4, 5)
        for tasks, steps, rounds in CASES:
            times = [
                {name: await seconds(run, tasks, steps) for name, run in loops.items()} for _ in range(rounds)
            ]
            medians = {name: statistics.median(each[name] for each in times) for name in loops}
            for name, took in medians.items():
                ratio = f"{took / medians['Bare openai loop']:.2f} ({1000 * took / steps:.1f} ms)"
                rows[name].append(ratio if tasks == 1 else f"{tasks * steps / took:.0f}")
    print("| | A step, of 20 | A step, of 200 | Steps a second, 50 tasks |\n|---|---|---|---|")
    for name, cells in rows.items():
        print(f"| {name} | {' | '.join(cells)} |")


def proxy_overhead(url, service):
    body = {"model": "small", "messages": [{"role": "user", "content": "Hello"}], "stream": True}
    times, refused = {"direct": [], "through Tuppence": []}, []
    with httpx2.Client(base_url=url, trust_env=False) as direct:
        for _ in range(PROXY_CALLS):
            for http, taken in zip((direct, service.http), times.values(), strict=True):
                began = time.perf_counter()
                assert http.post("/v1/chat/completions", json=body).text.endswith("[DONE]\n\n")
                taken.append(1000 * (time.perf_counter() - began))
            began = time.perf_counter()
            assert service.http.post("/v1/nowhere", json=body).status_code == 404
            refused.append(1000 * (time.perf_counter() - began))
    straight, proxied, floor = map(statistics.median, (*times.values(), refused))
    print(f"The compatible endpoint adds {proxied - straight:.1f} ms to a call of {straight:.1f} ms.")
    print(f"A request to the API that needs no work takes {floor:.1f} ms.")


def main():
    with provider() as (url, config), ExitStack() as stack:
        services = {}
        for name, programs in releases().items():
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            services[name] = stack.enter_context(Service(folder, config, TOOLS, programs)).up()
        asyncio.run(compare(url, services))
        for name, service in services.items():
            print(f"\n{name}")
            proxy_overhead(url, service)
            service.home.log.unlink()


if __name__ == "__main__":
    main()
