"""The time that the worker adds to a call of a Python tool that does nothing, and what the idle worker takes.

Usage: python benchmarks/tool_worker.py

Calls in this process and in the worker take turns, and the figures are medians.
The caller runs on uvloop, as a loop does.
"""

import statistics
import tempfile
import time
from pathlib import Path

import psutil
import uvloop

from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.toolbox.catalogue import configured_tools
from tuppence.toolbox.worker.keeper import running_worker
from tuppence.tools.base import ToolContext
from tuppence.tools.call import run_tool

TOOLS = """
import os
from tuppence import tool

@tool(effect="read")
def read(): return os.getpid()

@tool(effect="read")
async def async_read(): return 1

@tool
def write(): return 1

@tool
async def async_write(): return 1
"""
ROUNDS, CALLS, IDLE_S = 20, 100, 10


async def compare(here, there, context):
    print("| Call | In the caller | In the worker | Added | Ratio |\n|---|---|---|---|---|")
    for name in ("read", "async_read", "write", "async_write"):
        times = [], []
        for _ in range(ROUNDS):
            for tools, taken in zip((here, there), times, strict=True):
                for _ in range(CALLS):
                    began = time.perf_counter()
                    outcome = await run_tool(tools[name], {}, context, 1000)
                    taken.append(1000 * (time.perf_counter() - began))
                    assert outcome.status == "ok", outcome
        near, far = map(statistics.median, times)
        print(f"| {name} | {near:.2f} ms | {far:.2f} ms | {far - near:.2f} ms | {far / near:.1f} |")
    return psutil.Process(int((await run_tool(there["read"], {}, context, 1000)).content))


def main():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "tools.py").write_text(TOOLS)
        (folder / "config.yaml").write_text("tools: {python: [tools.py]}")
        settings = load_settings(Home(folder / "home"), folder / "config.yaml", {})
        began = time.perf_counter()
        with running_worker(settings) as served:
            start_s = time.perf_counter() - began
            here, there = configured_tools(settings).tools, configured_tools(served).tools
            worker = uvloop.run(compare(here, there, ToolContext("task", "key", folder, (folder,) * 4)))
            worker.cpu_percent()
            time.sleep(IDLE_S)
            print(
                f"\nThe worker started in {start_s:.2f} s. Idle, it takes {worker.cpu_percent():.1f}% of a core "
                f"and {worker.memory_full_info().pss / 1e6:.0f} MB (PSS)."
            )


if __name__ == "__main__":
    main()
