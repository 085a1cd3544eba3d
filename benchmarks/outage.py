"""Fifty tasks meet ten seconds of 429s, on the real service with its default settings and a simulated provider."""

import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))
sys.path.append(str(Path(__file__).parent.parent / "tests" / "service"))

from harness import Service, eventually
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


def main():
    for mode in ("on", "off"):
        print(f"Breakers {mode}:")
        with (
            tempfile.TemporaryDirectory() as folder,
            SimulatedProvider() as sim,
            Service(Path(folder), sim.config() | {"policies": {"breakers": mode}}) as service,
        ):
            service.up()
            for _ in range(ROUNDS):
                weather(service, sim)
            service.home.log.unlink()


if __name__ == "__main__":
    main()
