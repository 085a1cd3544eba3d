"""What a bad day takes from a $2 cap, on the real service with its default models and a simulated provider."""

import json
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent / "tests"))
sys.path.append(str(Path(__file__).parent.parent / "tests" / "service"))

from harness import BIN, Service, eventually
from rig import KEY, once_true
from tuppence.testing import Call, Price, Say, SimulatedProvider, Status, StreamError, script, text_of_tokens

PRICES = {
    "claude-haiku-5-5": Price("0.10", "0.50", "0.01", "0.125"),
    "claude-sonnet-5-5": Price(2, 10, "0.10", "2.50"),
    "claude-opus-5-5": Price(4, 20, "0.20", 5),
}
OUTAGE_S, ROWS = 5, 100


def gateway_timeouts(service, sim, tier):
    """Five seconds of 504s, each after half a second, from a batch's twentieth request on."""
    began = []

    async def respond(request):
        began.extend([time.monotonic()] * (len(sim.requests) == 20))
        if began and (now := time.monotonic()) < began[0] + OUTAGE_S:
            return await once_true(lambda: time.monotonic() > now + 0.5, Status(504))
        return "Fine."

    sim.respond = respond
    (rows := service.folder / "rows.csv").write_text("prompt\n" + "".join(f"Row {n}?\n" for n in range(ROWS)))
    service.cli("batch", rows, "--out", out := service.folder / "out.jsonl", "--tier", tier)
    statuses = [json.loads(line)["status"] for line in out.read_text().splitlines()]
    return f"{statuses.count('done')} of {ROWS} rows done"


def overloads(service, sim):
    """Three inside the streams of a long, cached conversation."""
    sim.respond = script(Say(calls=[Call("stock", {"sku": "A"})]), *[StreamError()] * 3, "Seven.")
    task_id = service.submit(text_of_tokens(80_000), tier="standard", budget_usd=2)
    return f"the task is {service.wait(task_id)['status']}"


def interruptions(service, sim):
    """Ctrl-C on six long tasks, in mid-reply."""
    sim.respond = Say("A long answer. " * 2, output_tokens=3000, gap_s=2)
    command = (BIN / "tuppence", "run", "--tier", "standard", "--budget", "1", text_of_tokens(20_000))
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    runs = [subprocess.Popen(command, env=service.env, **quiet) for _ in range(6)]
    eventually(lambda: sim.in_flight == 6)
    for run in runs:
        run.send_signal(signal.SIGINT)
    for run in runs:
        run.wait()
    return f"{[task['status'] for task in service.http.get('/v1/tasks').json()['tasks']].count('cancelled')} cancelled"


def large_calls(service, sim):
    """A client's large calls fill the day's room and three more wait. Then a small task is sent."""
    released, arrived = [], []

    def respond(request):
        if request.prompt_tokens > 10_000:
            return once_true(lambda: released, "Done.")
        arrived.append(time.monotonic())
        return "Hello."

    def call(number):
        messages = [{"role": "user", "content": text_of_tokens(130_000, str(number))}]
        body = {"model": "claude-sonnet-5-5", "max_tokens": 64_000, "messages": messages}
        return service.http.post("/v1/messages", json=body)

    sim.respond = respond
    with ThreadPoolExecutor(6) as pool:
        pool.map(call, range(6))
        eventually(lambda: len(sim.count_requests) == 6 and sim.in_flight == 3)
        time.sleep(1)
        waiting, sent_at = 6 - sim.in_flight, time.monotonic()
        service.wait(service.submit("Hello", tier="standard"))
        released.append(True)
    return f"with {waiting} waiting, the small task's call arrived after {arrived[0] - sent_at:.2f} s"


def measure(name, case, *arguments):
    with (
        tempfile.TemporaryDirectory() as folder,
        SimulatedProvider(price=PRICES) as sim,
        Service(Path(folder), {}) as service,
    ):
        service.env |= {"ANTHROPIC_BASE_URL": sim.base_url("anthropic"), "ANTHROPIC_API_KEY": KEY}
        outcome = case(service.up(), sim, *arguments)
        eventually(lambda: not Decimal(service.budget()["held_usd"]))
        bill, ledger = sim.bill_usd, Decimal(service.budget()["spent_usd"])
        sim.respond = "Yes."
        after = service.wait(service.submit(tier="standard"))["status"]
        print(
            f"{name}: bill ${bill:.3f}, ledger ${ledger:.3f}; {outcome}; the next task is {after}", flush=True
        )
        service.home.log.unlink()


if __name__ == "__main__":
    measure("504s, budget tier", gateway_timeouts, "budget")
    measure("504s, standard tier", gateway_timeouts, "standard")
    measure("Overloads", overloads)
    measure("Ctrl-C", interruptions)
    measure("Large calls", large_calls)
