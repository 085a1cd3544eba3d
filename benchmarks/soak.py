"""Mixed work on the real service, through every accident that it must outlive. The provider is simulated.

Usage: python benchmarks/soak.py [MINUTES]

The accidents that restart everything come first, so that the later figures are those of processes that stayed up.
Three settings differ from the defaults: the cap is $1,000, the tools' timeouts are short, and Ray is told that the
machine's memory is full, as it would be if another program had filled it.
"""

import asyncio
import signal
import socket
import sqlite3
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, closing, suppress
from itertools import count, cycle
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

import httpx2
from gauges import folder_bytes, pss, total

from harness import Service, eventually, survivors
from tuppence import AsyncClient
from tuppence.core.errors import Conflict, Unavailable
from tuppence.testing import Call, Hang, Say, SimulatedProvider

CLIENTS, PAUSE_S = 4, 1.5
ACCIDENT_S = 20
STUCK_S = 400
REPORTS = 6

TOOLS = """
import asyncio, ctypes, resource, time
from pathlib import Path

from tuppence import tool


@tool(effect="read")
def stock(order: str) -> str:
    time.sleep(0.2)
    return "7 in stock"


@tool
async def refund(order: str) -> str:
    await asyncio.sleep(0.2)
    with (Path(__file__).parent / "effects.log").open("a") as log:
        log.write(order + "\\n")
    await asyncio.sleep(0.2)
    return "refunded"


@tool(effect="read")
def crash(order: str) -> str:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    return ctypes.string_at(0)


@tool(effect="read", timeout_s=2)
async def block(order: str) -> str:
    time.sleep(3600)
"""
CALLS = {"Exchange": ["stock", "refund"], "Check": ["stock"], "Crash": ["crash"], "Block": ["block"]}


def respond(request):
    verb, order, *_ = [*request.user_texts[0].split(), ""]
    if verb == "Hang":
        return Hang()
    names = CALLS.get(verb, [])[request.step :][:1] if request.tools else []
    return Say("" if names else "That is all I know.", calls=[Call(name, {"order": order}) for name in names])


class Soak:
    def __init__(self, service, sim, client):
        self.service, self.sim, self.client = service, sim, client
        self.numbers = count()
        self.ended, self.accidents, self.answers = Counter(), Counter(), Counter()
        self.exchanged, self.proxied = [], []
        self.readers, self.large_task = ExitStack(), None

    async def task(self, verb, **options):
        """What a careful client does: one key for the task, and a true answer to each question."""
        order = f"A{next(self.numbers)}"
        async with asyncio.timeout(STUCK_S):
            while True:
                with suppress(Unavailable, Conflict):
                    task = await self.client.submit(f"{verb} {order}", idempotency_key=order, **options)
                    task = await self.client.wait(task.id)
                    if task.status == "needs_human" and task.question and task.question.tool == "refund":
                        self.answers[happened := order in self.service.effects] += 1
                        await self.client.resume(task.id, happened=happened)
                    elif task.status != "deferred":
                        break
                await asyncio.sleep(0.5)
        self.ended[verb, task.status] += 1
        self.exchanged += [order] * (verb == "Exchange")

    def chat(self):
        body = {"model": "small", "messages": [{"role": "user", "content": f"Hello {next(self.numbers)}"}]}
        with suppress(httpx2.TransportError):
            self.proxied.append(self.service.http.post("/v1/chat/completions", json=body).status_code)

    async def work(self, number, until):
        kinds = (
            lambda: self.task("Exchange"),
            lambda: self.task("Check"),
            lambda: self.task("Greet", thread=f"thread-{number}"),
            lambda: asyncio.to_thread(self.chat),
        )
        for kind in cycle(kinds):
            if time.monotonic() > until:
                return
            await asyncio.gather(kind(), asyncio.sleep(PAUSE_S))

    async def strike(self, until):
        first = (
            ("the raylet is killed", lambda: self.lose("raylet")),
            ("the GCS is killed", lambda: self.lose("gcs_server")),
            ("a loop is stuck", lambda: self.signal("Loop-1", signal.SIGSTOP)),
            ("the Ledger is stuck", lambda: self.signal("Ledger", signal.SIGSTOP)),
            ("the API is stuck", lambda: self.signal("Api", signal.SIGSTOP)),
            ("a journal is damaged", self.damage_a_journal),
            ("another home starts", self.start_another_home),
        )
        again = (
            ("a tool segfaults", lambda: self.task("Crash")),
            ("an async tool blocks", lambda: self.task("Block")),
            ("readers of events stop reading", self.stall_readers),
            ("a command runs without the key", self.quote_without_the_key),
        )
        for accidents in (first, cycle(again)):
            for name, accident in accidents:
                await asyncio.sleep(ACCIDENT_S)
                if time.monotonic() > until:
                    return
                if waiting := await asyncio.to_thread(accident):
                    await waiting
                await asyncio.to_thread(eventually, lambda: self.service.health() == 200, STUCK_S)
                self.accidents[name] += 1

    def lose(self, name):
        old = self.service.processes()[1:]
        self.service.process(name).kill()
        eventually(lambda: not survivors(old), STUCK_S)

    def signal(self, actor, number):
        (process := self.service.actors()[actor]).send_signal(number)
        eventually(lambda: not survivors([process]), STUCK_S)

    def damage_a_journal(self):
        task_id = self.service.submit("Hang on")
        eventually(lambda: any(each.user_texts[0].startswith("Hang") for each in self.sim.requests[-50:]))
        with closing(sqlite3.connect(self.service.home.database, timeout=30)) as db, db:
            db.execute("UPDATE events SET data = '{' WHERE task_id = ? AND seq = 3", (task_id,))
            [loop] = db.execute("SELECT loop FROM tasks WHERE id = ?", (task_id,)).fetchone()
        self.signal(loop, signal.SIGKILL)
        task = self.service.wait(task_id)
        assert task["status"] == "failed" and "damaged" in task["reason"], task
        self.ended["Hang", "failed"] += 1

    def start_another_home(self):
        ports = {name: self.service.config["server"][name] for name in ("dashboard_port", "metrics_port")}
        with (
            tempfile.TemporaryDirectory() as folder,
            SimulatedProvider() as sim,
            Service(Path(folder), sim.config() | {"server": ports}) as other,
        ):
            assert other.up().wait(other.submit())["status"] == "done"
            other.home.log.unlink()

    def stall_readers(self):
        """A hundred take the place of the last hundred, on a journal that is too large for their buffers."""
        self.readers.close()
        if not self.large_task:
            self.large_task = self.service.submit("Read this: " + "tent " * 300_000)
            self.ended["Read", self.service.wait(self.large_task)["status"]] += 1
        head = f"HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.service.home.token()}\r\n\r\n"
        for _ in range(100):
            reader = self.readers.enter_context(socket.create_connection(("127.0.0.1", self.service.port)))
            reader.sendall(f"GET /v1/tasks/{self.large_task}/events {head}".encode())

    def quote_without_the_key(self):
        ledger = self.service.actors()["Ledger"]
        result = self.service.cli("quote", "Any tents?", env={"SIM_KEY": ""})
        assert result.returncode == 0 and survivors([ledger]), result.stderr

    async def report(self, minutes):
        print("| Minute | Tasks | Memory, MB PSS | Processes | Open files | Logs, MB | Database, MB |")
        print("|---" * 7 + "|")
        for number in range(1, REPORTS + 1):
            await asyncio.sleep(60 * minutes / REPORTS)
            with suppress(AttributeError):  # The service is between two runs.
                print(
                    f"| {number * minutes / REPORTS:g} | {await asyncio.to_thread(self.sizes)} |", flush=True
                )

    def sizes(self):
        home, processes = self.service.home, survivors(self.service.processes())
        database = sum(file.stat().st_size for file in home.path.glob(f"{home.database.name}*"))
        logs = folder_bytes(home.path) - database + sum(map(folder_bytes, home.ray.glob("logs*")))
        files = total(lambda process: process.num_fds(), processes)
        figures = (self.ended.total(), round(total(pss, processes) / 1e6), len(processes), files)
        return " | ".join((*map(str, figures), f"{logs / 1e6:.1f}", f"{database / 1e6:.1f}"))


async def run(service, sim, minutes):
    async with AsyncClient(service.status["url"], service.home.token()) as client:
        soak, until = Soak(service, sim, client), time.monotonic() + 60 * minutes
        work = [soak.work(number, until) for number in range(CLIENTS)]
        with soak.readers:
            await asyncio.gather(*work, soak.strike(until), soak.report(minutes))
        await asyncio.to_thread(eventually, lambda: float(service.budget()["held_usd"]) == 0)
        budget = await client.budget()
    with closing(sqlite3.connect(service.home.database)) as db:
        [stored] = db.execute("SELECT count(*) FROM tasks WHERE kind != 'proxy'").fetchone()
    print(
        f"\nAccidents: {dict(soak.accidents)}\nTasks: {dict(soak.ended)}\nProxied calls: {Counter(soak.proxied)}"
    )
    print(f"Refunds in doubt: {soak.answers[True]} had happened, {soak.answers[False]} had not")
    print(f"Bill ${sim.bill_usd}; ledger ${budget.spent_usd}, of which ${budget.presumed_usd} is presumed")
    assert stored == soak.ended.total(), f"a task was lost or made twice: {stored} are stored"
    assert all(status == "done" for verb, status in soak.ended if verb in ("Exchange", "Check", "Greet"))
    assert Counter(service.effects) == Counter(soak.exchanged), "a write was lost or doubled"
    assert sim.bill_usd <= budget.spent_usd


def main():
    with tempfile.TemporaryDirectory() as folder, SimulatedProvider(respond) as sim:
        config = sim.config(api="anthropic") | {"budget": {"daily_usd": 1000}}
        with Service(Path(folder), config, TOOLS) as service:
            service.env["RAY_memory_usage_threshold"] = "0.001"
            asyncio.run(run(service.up(), sim, float(sys.argv[1]) if sys.argv[1:] else 30))
            service.home.log.unlink()


if __name__ == "__main__":
    main()
