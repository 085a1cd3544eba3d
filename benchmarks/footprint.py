"""The start, the idle service and `tuppence budget`, on the real service with a simulated provider.

Usage: python benchmarks/footprint.py [--beside CHECKOUT]
"""

import statistics
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

from gauges import cpu_s, pss, releases, total

from harness import Service, survivors
from tuppence.testing import SimulatedProvider

ROUNDS = 3
SETTLE_S, IDLE_S = 10, 30


def seconds(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def measure(sim, programs):
    # As with two keys and no config, where the embedded engine is there but unused; and a file of tools.
    config = sim.config(api="anthropic")
    config["providers"]["other"] = sim.config(api="openai-chat")["providers"]["sim"]
    config["models"]["other"] = config["models"]["small"] | {"provider": "other"}
    config["tiers"] = {"local": ["embedded"], "budget": ["small", "other"]}
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), config, programs=programs) as service:

        def task():
            assert service.wait(service.submit())["status"] == "done"

        figures = {"Ready, s": seconds(service.up), "The first task, s": seconds(task)}
        time.sleep(SETTLE_S)
        processes = service.processes()
        before = total(cpu_s, processes)
        time.sleep(IDLE_S)
        figures |= {
            "Idle CPU, % of a core": 100 * (total(cpu_s, processes) - before) / IDLE_S,
            "Idle memory, GB PSS": total(pss, processes) / 1e9,
            "Processes": len(processes),
            "`budget`, s": seconds(lambda: service.cli_json("budget")),
            "`down`, s": seconds(lambda: service.cli("down")),
            "Processes left": len(survivors(processes)),
        }
        service.home.log.unlink()
    return figures


def main():
    table = defaultdict(lambda: defaultdict(list))
    with SimulatedProvider() as sim:
        for _ in range(ROUNDS):
            for name, programs in releases().items():
                for figure, value in measure(sim, programs).items():
                    table[figure][name].append(value)
    print(f"| | {' | '.join(releases())} |\n|---|{'---|' * len(releases())}")
    for figure, values in table.items():
        print(f"| {figure} | {' | '.join(f'{statistics.median(each):.3g}' for each in values.values())} |")


if __name__ == "__main__":
    main()
