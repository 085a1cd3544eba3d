"""The most steps a second that the Ledger actor takes, when it is new and when it has a million entries.

Usage: python benchmarks/ledger.py

The actor is the real one, on Ray, reached as a loop reaches it, and every commit is synced to the disk.
Each commit is a step's: a settlement, a reply, a result of 1 kB, and the next hold. The entries are made up.
The two ledgers take turns, and the figures are medians.
"""

import asyncio
import os
import statistics
import tempfile
import time
from itertools import count
from pathlib import Path

import psutil

from console import fill
from tuppence.actors.environment import own_cluster_environment
from tuppence.actors.settings_socket import serving
from tuppence.actors.shortcut import Shortcut
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.calls import Usage
from tuppence.core.commits import Commit
from tuppence.core.holds import Granted, HoldRequest, Settlement
from tuppence.core.journal.events import Planned, Replied, ToolFinished
from tuppence.core.messages import AssistantMessage, ToolCall
from tuppence.core.requests import TaskRequest

CONFIG = "budget: {daily_usd: 1000, timezone: UTC, surge_calls: 100000000}\ntiers: {local: [embedded]}"
CASES = ((1, 1000), (64, 100))
"""Tasks at once, and steps in each."""
ROUNDS = 5
USAGE = Usage(input=200, cache_read=3000, output=60)
STEP = (
    Replied(AssistantMessage("", (ToolCall("call_1", "stock", '{"sku": "TENT-2"}'),)), "end", USAGE),
    ToolFinished("call_1", "stock", "7 in stock. " * 85, "ok"),
)
_ids = count()


async def take_steps(link, task_id, epoch, steps):
    for number in range(1, steps + 1):
        settled = (Settlement(f"{task_id}-{number - 1}", "settled", 500, USAGE),) if number > 1 else ()
        hold = HoldRequest(f"{task_id}-{number}", "main", "small", 10**6, 500, 4096, 256)
        receipt = await link.commit(Commit(task_id, epoch, number, settled, STEP, hold))
        assert isinstance(receipt.hold, Granted)


async def measure(process):
    from tuppence.actors.ledger import LedgerLink
    from tuppence.actors.remote import LEDGER, remote

    ledger, link, cells = remote(object, LEDGER), LedgerLink(), []
    for tasks, steps in ((1, 50), *CASES):
        epochs = {}
        for task_id in (f"new{next(_ids)}" for _ in range(tasks)):
            plan = Planned("general", steps, 10**9, False, False, "")
            await ledger.submit(task_id, TaskRequest(prompt="Count the stock."), plan, None)
            epochs[task_id] = (await link.claim(task_id, "loop")).epoch
        began, used = time.perf_counter(), sum(process.cpu_times()[:2])
        await asyncio.gather(*(take_steps(link, *each, steps) for each in epochs.items()))
        took, used = time.perf_counter() - began, sum(process.cpu_times()[:2]) - used
        cells.append((tasks * steps / took, 1000 * used / (tasks * steps)))
    (alone, _), (together, cpu_ms) = cells[1:]
    return 1000 / alone, together, cpu_ms


def main(folder):
    homes = {"New": Home(folder / "new"), "With a million entries": Home(folder / "old")}
    (config := folder / "config.yaml").write_text(CONFIG)
    for home in homes.values():
        home.create()
    fill(homes["With a million entries"])
    os.environ.update(own_cluster_environment(homes["New"]))
    # Ray reads some of those variables when it is imported.
    import ray

    from tuppence.actors.group import CLASSES
    from tuppence.actors.remote import LEDGER, NAMESPACE
    from tuppence.actors.shell import Shell

    rounds = {name: [] for name in homes}
    with ray.init(address="local", namespace=NAMESPACE, include_dashboard=False, logging_level="WARNING"):
        for name, home in [*homes.items()] * ROUNDS:
            with serving(load_settings(home, config)) as source:
                Shortcut.folder = source.address.parent
                actor = ray.remote(Shell).options(name=LEDGER).remote(CLASSES[LEDGER], source.address)
                process = psutil.Process(ray.get(actor.__ray_call__.remote(lambda _: os.getpid())))
                rounds[name].append(asyncio.run(measure(process)))
                ray.kill(actor)
    print("| The ledger | A commit, one task | Commits a second, 64 tasks | Its processor time for each |")
    print("|---|---|---|---|")
    for name, figures in rounds.items():
        alone_ms, together, cpu_ms = map(statistics.median, zip(*figures, strict=True))
        print(f"| {name} | {alone_ms:.2f} ms | {together:,.0f} | {cpu_ms:.2f} ms |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
