"""Tools that crash or block, on the real service."""

import pytest

from harness import Service, eventually, survivors
from tuppence.testing import Call, Say, SimulatedProvider

pytestmark = pytest.mark.service

TOOLS = """
import ctypes, resource, time
from pathlib import Path

from tuppence import tool

HERE = Path(__file__).parent
seen = []


@tool(effect="read")
def look():
    with (HERE / "effects.log").open("a") as log:
        log.write("look\\n")
    while (HERE / "hold").exists():
        time.sleep(0.01)
    return "seven"


@tool(effect="read")
def crash():
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    ctypes.string_at(0)


@tool(effect="read", timeout_s=1)
async def block():
    time.sleep(3600)


@tool(effect="read")
async def count():
    seen.append(1)
    return f"number {len(seen)}"
"""


def test_a_tool_that_segfaults_or_blocks_fails_only_its_own_call(tmp_path):
    results = {name: [] for name in ("look", "crash", "block", "count")}

    def respond(request):
        if not request.tools:
            return Say("Nothing more.")
        name = next(name for name in results if f"Use tool-{name}" in request.user_texts[0])
        if request.step == 0:
            return Say(calls=[Call(name, {})])
        if request.step == 1:
            results[name] += request.tool_results
        return Say("That is what it said.")

    (tmp_path / "hold").touch()
    with SimulatedProvider(respond) as sim, Service(tmp_path, sim.config(), TOOLS) as service:
        service.up()
        others = [service.submit("Use tool-look") for _ in range(7)]
        eventually(lambda: len(service.effects) == 7)
        service.wait(service.submit("Use tool-crash"))
        (tmp_path / "hold").unlink()
        assert [service.wait(task_id)["status"] for task_id in others] == ["done"] * 7
        assert results["look"] == ["seven"] * 7
        assert "Killed by signal 11" in results["crash"][0]

        service.wait(service.submit("Use tool-block"))
        assert "timed out" in results["block"][0]
        for task_id in [service.submit("Use tool-count") for _ in range(6)]:
            assert service.wait(task_id)["status"] == "done"
        assert sorted(results["count"]) == [f"number {number}" for number in range(1, 7)]
        assert float(service.budget()["presumed_usd"]) == 0

        processes = service.processes()
        service.cli("down")
        assert not survivors(processes)
