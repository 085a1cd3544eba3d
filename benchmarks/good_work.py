"""Whether the defaults let good work finish, and what they let bad work cost.

Usage: python benchmarks/good_work.py DATA

The real service with no profile, kind, tier or limit. The simulated provider plays each successful recorded run
at a budget model's prices, on a day of its own. docs/benchmarks.md has the method.
"""

import json
import os
import re
import sys
import tempfile
from collections import Counter, defaultdict
from itertools import count
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

from days_world import Clock
from guards import rows_of

from harness import Service
from tuppence.replay.reader import read_runs
from tuppence.testing import Call, Price, Say, SimulatedProvider

PRICE = Price(input=0.1, output=0.5, cache_read=0.01, cache_write=0.125)
CODING = ("miniswe", "openhands", "repairagent")
"""Their tools work in a repository. As with Bash and Edit, their calls are not writes outside the workspace."""
NO_REQUEST = "Fix the bug in this repository."
TOOLS = """
import json
from pathlib import Path

from tuppence import ToolError, tool
from tuppence.replay.reader import status_of


def recorded(name, arguments):
    result = json.loads((Path(__file__).parent / "results.json").read_text())[name + arguments]
    if status_of(result) == "error":
        raise ToolError(result)
    return result
"""
TOOL = """

@tool(name={name!r}, effect={effect!r})
def tool_{number}(arguments: str) -> str:
    '''A recorded tool.'''
    return recorded({name!r}, arguments)
"""


def legal(name):
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64]


def successes(data):
    """Each as its source, its request, its steps and its answer. A reply with no call would end the task."""
    for path in sorted(data.glob("traj_*")):
        for row, run in zip(rows_of(path), read_runs(path, []), strict=True):
            steps = [
                (turn.message.text, [(legal(c.name), c.arguments, turn.results.get(c.id, "")) for c in calls])
                for turn in run.turns
                if (calls := turn.message.tool_calls)
            ]
            last = run.turns[-1].message
            answer = "Finished." if last.tool_calls else last.text or "Finished."
            if row["success"]:
                yield path.name.split(".")[0].removeprefix("traj_"), run.request or NO_REQUEST, steps, answer


class Player:
    def __init__(self, folder):
        self.clock, self._results = Clock(folder / "clock"), folder / "results.json"

    def begin(self, steps, answer):
        self._steps, self._answer, self.calls = iter(steps), answer, 0

    def __call__(self, request):
        if not request.tools:
            return Say("A summary.")
        self.calls += 1
        text, calls = next(self._steps, (self._answer, []))
        self._results.write_text(json.dumps({name + arguments: result for name, arguments, result in calls}))
        return Say(text, [Call(name, {"arguments": arguments}) for name, arguments, _ in calls])


def main(data):
    runs = [*successes(Path(data))]
    effects = {
        name: "read" if source in CODING else "write"
        for source, _, steps, _ in runs
        for _, calls in steps
        for name, _, _ in calls
    }
    tools = TOOLS + "".join(
        TOOL.format(name=name, effect=effect, number=n) for n, (name, effect) in enumerate(effects.items())
    )
    ended, days = defaultdict(Counter), count()
    with tempfile.TemporaryDirectory() as folder:
        player = Player(Path(folder))
        with (
            SimulatedProvider(player, price=PRICE, clock=player.clock) as sim,
            Service(Path(folder), sim.config(api="anthropic", tier="budget"), tools) as service,
        ):
            path = os.fspath(Path(__file__).parent.resolve() / "clock")
            service.env |= {"PYTHONPATH": path, "CLOCK_FILE": os.fspath(player.clock.path)}
            service.up()

            def run(request, steps, answer):
                sim.reset()
                player.clock.go_to(player.clock.at(next(days), 8))
                player.begin(steps, answer)
                return service.wait(service.submit(request))

            for source, request, steps, answer in runs:
                task = run(request, steps, answer)
                for row in (source, "all"):
                    ended[row][task["status"]] += 1
                if task["status"] != "done":
                    print(f"{source}, {task['status']}: {task['reason'][:200]}", file=sys.stderr, flush=True)
            print("| Runs | Successful | Done | Otherwise |\n|---|---|---|---|")
            for source, statuses in sorted(ended.items(), key=lambda row: row[0] == "all"):
                others = ", ".join(f"{n} {status}" for status, n in statuses.items() if status != "done")
                print(f"| {source} | {statuses.total()} | {statuses['done']} | {others} |")

            coding = [step for source, _, steps, _ in runs if source == "miniswe" for step in steps]
            for name, steps in (("repeats one call", coding[:1] * 1000), ("wanders for ever", coding)):
                task = run(NO_REQUEST, steps, "I give up.")
                print(
                    f"A model that {name}: {task['status']} after {player.calls} steps "
                    f"and {len(sim.requests)} paid calls, for ${sim.bill_usd:.4f}."
                )
            service.home.log.unlink()


if __name__ == "__main__":
    main(*sys.argv[1:])
