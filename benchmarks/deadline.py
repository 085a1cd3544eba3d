"""A batch of 1,000 rows with a deadline, killed twice and run across midnight, on the real service.

The config is the default, with a packaged provider's key and address pointing at the simulated provider, which bills
by itself. The service and the command are killed with SIGKILL as the provider takes a batch, before it has replied, and
again as it hands over a batch's results. Each batch takes 20 minutes by a clock that this script moves.

Usage: python benchmarks/deadline.py [anthropic|openai]...
"""

import csv
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter, defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

import httpx2
from days_world import Clock

from harness import BIN, Service
from rig import KEY
from tuppence.testing import Price, Say, SimulatedProvider

ROWS, BATCH_S = 1000, 1200
APIS = {"anthropic": "anthropic", "openai": "openai-responses"}
SMALL = Price(input="0.10", output="0.50", cache_read="0.01", cache_write="0.125")
PRICES = {"claude-haiku-5-5": SMALL, "gpt-6-luna": SMALL}
REVIEW = "The tent arrived a day late, and one pole was bent, but it kept the rain out all week. " * 6


def row_of(request):
    return request.user_texts[0].split()[2]


def run(maker, folder):
    clock = Clock(folder / "clock")
    clock.go_to(clock.at(0, 23.5))
    with (folder / "in.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("id", "text"), *((f"r{n}", REVIEW) for n in range(ROWS))])
    with (
        SimulatedProvider(
            lambda r: Say(f"Mixed: {row_of(r)}", output_tokens=80), price=PRICES, clock=clock
        ) as sim,
        Service(folder, {}, tools=None) as service,
    ):
        service.env = {name: value for name, value in service.env.items() if not name.endswith("_API_KEY")}
        service.env |= {
            f"{maker.upper()}_API_KEY": KEY,
            f"{maker.upper()}_BASE_URL": sim.base_url(APIS[maker]),
        }
        service.env |= {"PYTHONPATH": os.fspath(Path(__file__).parent.resolve() / "clock"), "TZ": "UTC"}
        service.env["CLOCK_FILE"] = os.fspath(clock.path)
        sim.slow.takes_s, kills = BATCH_S, ["create", "results"]
        arguments = ("batch", folder / "in.csv", "--out", folder / "out.csv", "--deadline", "12h", "--yes")
        arguments += ("--template", "Summarise review {id} in one line: {text}")

        def kill_at(operation):
            if kills[:1] == [operation]:
                command.kill()
                service.kill_everything()
                del kills[0]

        sim.slow.on_operation, began, most_held = kill_at, time.monotonic(), Decimal(0)
        for runs in range(1, 4):
            command = subprocess.Popen([BIN / "tuppence", *arguments], env=service.env)
            while command.poll() is None:
                time.sleep(2)
                if runs > 1 and service.health() == 200 and any(not job.ended_at for job in sim.slow.jobs):
                    most_held = max(most_held, _held_share(service))
                    clock.go_to(clock() + BATCH_S / 4)
        assert (command.returncode, kills) == (0, [])
        report = service.http.get("/v1/report", params={"since": "2000-01-01"}).json()
        today, took_s = service.budget(), time.monotonic() - began
        time.sleep(2)
        service.home.log.unlink()
    check(folder, sim, report, today, most_held, took_s)


def _held_share(service):
    """Of what is left of the day. The service may be killed meanwhile."""
    try:
        today = {name: Decimal(usd) for name, usd in service.budget().items() if name.endswith("_usd")}
    except httpx2.TransportError:
        return 0
    return today["held_usd"] / (today["cap_usd"] - today["spent_usd"])


def check(folder, sim, report, today, most_held, took_s):
    with (folder / "out.csv").open(encoding="utf-8-sig") as file:
        answers = [(row["id"], row["status"], row["answer"]) for row in csv.DictReader(file)]
    calls = Counter(row_of(request) for request in sim.requests if request.tokens)
    ordinary = sum(
        PRICES[request.model].cost_usd(request.tokens) for request in sim.requests if request.tokens
    )
    ledger, by_day = Decimal(report["total"]["cost_usd"]), defaultdict(Decimal)
    for request in sim.requests:
        by_day[datetime.fromtimestamp(request.at, UTC).date()] += request.cost_usd
    print(f"rows billed once      {sum(times == 1 for times in calls.values()):,} of {ROWS:,}")
    print(f"batches               {', '.join(str(len(job.requests)) for job in sim.slow.jobs)}")
    print(
        f"the bill              ${sim.bill_usd:f}, {sim.bill_usd / ordinary:.3f} of the ordinary ${ordinary:f}"
    )
    print(f"  by day              {', '.join(f'${usd:f}' for usd in by_day.values())}")
    print(f"the ledger            ${ledger:f}, with ${report['total']['presumed_usd']} presumed")
    print(f"most held             {most_held:.1%} of what was left of the day")
    print(f"files left            {len(sim.slow.files)}")
    print(f"time                  {took_s:.0f} s")
    assert answers == [(f"r{n}", "done", f"Mixed: r{n}") for n in range(ROWS)]
    assert calls == Counter(f"r{n}" for n in range(ROWS))
    assert ledger == sim.bill_usd <= ordinary * Decimal("0.55")
    assert len(by_day) == 2 and most_held <= Decimal("0.5")
    assert Decimal(today["held_usd"]) == 0 and not sim.slow.files


if __name__ == "__main__":
    for name in sys.argv[1:] or APIS:
        print(f"### {name}", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            run(name, Path(scratch))
