"""Three candidates as one batch, against the same three in turn, on a running service's vLLM engine.

    python benchmarks/vllm_batching.py [--trials N] [--tokens N]

Each candidate writes exactly the same number of tokens either way. Each run has a prompt of its own, so both
ways start with a cold prefix cache, and both may then use it. Keep other tasks off the engine meanwhile.
"""

import argparse
import asyncio
import json
import os
import statistics
import sys
import time
from collections.abc import AsyncGenerator
from typing import Any
from uuid import uuid4

from tuppence.config.gpu.config import VLLM
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.config.settings import Settings
from tuppence.core.calls import Prompt, Reply, Sampling
from tuppence.core.messages import Json, UserMessage
from tuppence.local.engine import Engine
from tuppence.service.record import Record

GOAL = 0.6
REQUEST = (
    "A customer ordered a two-person tent on 3 May. It arrived on 12 May with one pole missing, and they leave "
    "for a walking holiday on Friday. We can send the pole by next-day courier, or refund the order. "
    "Write a reply that apologises and offers both."
)


async def three(engine: Engine, settings: Settings, tokens: int, *, together: bool) -> float:
    system = f"Ticket {uuid4().int % 10**8:08d}. You answer for a shop that sells camping gear."
    calls = [
        engine.complete(
            Prompt(system, (UserMessage(f"{REQUEST}\n\n{style.hint}"),)),
            tokens,
            lambda _: None,
            Sampling(style.temperature, style.top_p),
        )
        for style in settings.config.refine.styles.values()
    ]
    started = time.perf_counter()
    replies = await asyncio.gather(*calls) if together else [await call for call in calls]
    seconds = time.perf_counter() - started
    for reply in replies:
        if not (isinstance(reply, Reply) and reply.bill and reply.bill.usage.output == tokens):
            sys.exit(f"A candidate did not write {tokens} tokens: {reply}")
    return seconds


async def measure(settings: Settings, trials: int, tokens: int) -> Json:
    from tuppence.serve.engines.queues import ReplicaSender
    from tuppence.serve.engines.vllm_engine import VllmEngine

    replicas = ReplicaSender()

    def send(bodies: list[Json]) -> AsyncGenerator[Any, None]:
        return replicas.send([body | {"ignore_eos": True} for body in bodies])

    engine = VllmEngine(settings.models[VLLM], send)
    await three(engine, settings, 4, together=True)
    seconds: dict[bool, list[float]] = {True: [], False: []}
    for trial in range(trials):
        for together in (True, False) if trial % 2 else (False, True):
            seconds[together].append(await three(engine, settings, tokens, together=together))
    ratios = [batched / in_turn for batched, in_turn in zip(seconds[True], seconds[False], strict=True)]
    return {
        "model": settings.models[VLLM].id,
        "output_tokens": tokens,
        "batched_s": [round(s, 2) for s in seconds[True]],
        "in_turn_s": [round(s, 2) for s in seconds[False]],
        "ratios": [round(ratio, 2) for ratio in ratios],
        "median_ratio": round(statistics.median(ratios), 2),
        "goal": GOAL,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--trials", type=int, default=3)
    parser.add_argument("--tokens", type=int, default=40, help="that each candidate writes")
    options = parser.parse_args()
    home = Home.default()
    settings, record = load_settings(home, home.config_path()), Record.read(home)
    if record is None or VLLM not in settings.models:
        sys.exit("Start a service that has the vLLM engine first: `tuppence up`.")
    if record.own_cluster:
        from tuppence.actors.environment import own_cluster_environment

        os.environ.update(own_cluster_environment(home))
    import ray

    ray.init(record.ray_address, log_to_driver=False, logging_level="WARNING")
    print(json.dumps(asyncio.run(measure(settings, options.trials, options.tokens)), indent=2))


if __name__ == "__main__":
    main()
