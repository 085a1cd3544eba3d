"""On the real service and a simulated provider: fifty tasks meet ten seconds of 429s, and a model goes down."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))
sys.path.append(str(Path(__file__).parent.parent / "tests" / "service"))

from harness import Service, eventually
from tuppence.config.loader import merge
from tuppence.testing import Say, SimulatedProvider, Status

TASKS = 50
OUTAGE_S = 10
ROUNDS = 3


def weather(service, sim):
    def finish(_):
        task_id = service.submit()
        return eventually(lambda: (status := service.wait(task_id)["status"]) != "deferred" and status, 200)

    sim.reset()
    start = time.monotonic()
    sim.respond = lambda request: Status(429) if time.monotonic() - start < OUTAGE_S else Say("Yes.")
    with ThreadPoolExecutor(TASKS) as pool:
        done = [*pool.map(finish, range(TASKS))].count("done")
    refused = sum(request.status == 429 for request in sim.requests)
    print(
        f"{done} of {TASKS} done in {time.monotonic() - start:.1f} s; {refused} requests refused", flush=True
    )


def rate_limits(service, sim):
    for _ in range(ROUNDS):
        weather(service, sim)


def dead_model(service, sim):
    """Its tier has a second model."""
    sim.respond = lambda request: Status(529) if request.model == "small" else Say("Yes.")
    start = time.monotonic()
    done = [service.wait(service.submit())["status"] for _ in range(TASKS)].count("done")
    refused = sum(request.model == "small" for request in sim.requests)
    print(f"{done} of {TASKS} done in {time.monotonic() - start:.1f} s; {refused} requests to the dead model")


def measure(title, case, changes):
    print(title, flush=True)
    with tempfile.TemporaryDirectory() as folder, SimulatedProvider() as sim:
        config = sim.config()
        if case is dead_model:
            config = merge(config, sim.config(model="spare")) | {"tiers": {"budget": ["small", "spare"]}}
        with Service(Path(folder), config | changes) as service:
            case(service.up(), sim)
            service.home.log.unlink()


def main():
    measure("One model of two is down:", dead_model, {})
    measure("The same without breakers:", dead_model, {"policies": {"breakers": "off"}})
    measure("Rate limits:", rate_limits, {})


if __name__ == "__main__":
    main()
