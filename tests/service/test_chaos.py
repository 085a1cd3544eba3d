"""Killing the service's parts at random, and filling its disk, while it writes and spends.

CHAOS=long strikes five times as often. CHAOS_SEED picks other faults and victims.
"""

import asyncio
import os
import random
import subprocess
from collections import Counter, defaultdict
from contextlib import closing, contextmanager, suppress
from decimal import Decimal

import psutil
import pytest

from harness import Service, eventually, survivors
from rig import QUICK, calls_then, keeps_working
from tuppence import AsyncClient
from tuppence.core.errors import Conflict, Unavailable
from tuppence.store.database import open_for_reading
from tuppence.testing import (
    Call,
    Hang,
    Reset,
    Say,
    SimulatedProvider,
    Status,
    StreamError,
    text_of_tokens,
)

pytestmark = pytest.mark.service

# Not under the TUPPENCE_ prefix, which conftest.py clears.
ROUNDS = {"short": 1, "long": 5}[os.environ.get("CHAOS", "short")]
SEED = int(os.environ.get("CHAOS_SEED", "1"))

ORDERS = 500
SPENDTHRIFTS = 20
CAP_USD = 30
STUCK_S = 120
"""With no task ending for this long, the rest are stuck."""
NAMES = {
    **{name: name for name in ("Ledger", "Supervisor", "Router", "Breakers", "RetrySemaphore", "Api")},
    "Loop": "Loop-",
}
"""What is killed, and how Ray's name for it starts."""
FAULTS = (Status(429), Status(500), Status(529), Reset(), StreamError(), Hang(0.3))
FAULT_SHARE = 0.04

TOOLS = """
import asyncio
import random
from pathlib import Path

from tuppence import current_call, tool


def note(*words):
    with (Path(__file__).parent / "effects.log").open("a") as log:
        log.write(" ".join(map(str, words)) + "\\n")


@tool(effect="read")
async def stock(sku: str) -> str:
    '''Look up the units in stock for one SKU.'''
    return f"{sku}: 7 in stock"


async def dawdle(name, chance):
    await asyncio.sleep(chance.random() * 0.6)
    snare = Path(__file__).parent / "snare"
    if chance.random() < 0.15 and snare.exists():
        note("caught", current_call().task_id, name)
        try:
            while snare.exists():
                await asyncio.sleep(0.1)
        finally:
            note("freed", current_call().task_id, name)


async def write(verb, order):
    key, chance = current_call().idempotency_key, random.Random(verb + order)
    await dawdle(f"{verb}:{order}", chance)
    note(verb, order, key)
    await dawdle(f"{verb}:{order}", chance)
    return f"{verb} {order}: done"


@tool
async def refund(order: str) -> str:
    '''Refund an order.'''
    return await write("refund", order)


@tool(idempotent=True)
async def ship(order: str) -> str:
    '''Ship an order. The carrier acts once on each key.'''
    return await write("ship", order)
"""


def logged(service, verb):
    """The tools' own lines that start with this verb: for each second word, the third words."""
    found = defaultdict(list)
    for words in map(str.split, service.effects):
        if words[0] == verb:
            found[words[1]].append(words[2])
    return found


def unreliable_model():
    """Refunds an order, ships it and says so. Its faults depend on the seed and the task, not on timing."""
    attempts = Counter()

    def respond(request):
        verb, order = request.user_texts[0].split()[:2]
        attempts[order] += 1
        chance = random.Random(f"{SEED} {order} {attempts[order]}")
        if chance.random() < FAULT_SHARE:
            return chance.choice(FAULTS)
        if verb == "Survey":
            return Say("So far so good.", calls=keeps_working(request).calls, delay_s=0.5)
        calls = [Call(name, {"order": order}) for name in ("refund", "ship")[request.step :][:1]]
        return Say("" if calls else f"Exchanged {order}.", calls=calls, delay_s=chance.random() * 0.2)

    return respond


class Chaos:
    def __init__(self, service, sim, client):
        self.service, self.sim, self.client = service, sim, client
        self.chance = random.Random(SEED)
        self.kills = Counter()
        self.answers = Counter()
        self.ids = {}
        self.snare = service.folder / "snare"
        """While it exists some writes stop half-way, so that a kill finds them on a machine of any speed."""

    async def see_through(self, order, prompt):
        """What a careful client does: one key for the task, and a true answer to each question."""
        options = {"idempotency_key": order, "max_steps": 1000, "budget_usd": CAP_USD}
        while True:
            with suppress(Unavailable, Conflict):
                if order not in self.ids:
                    self.ids[order] = (await self.client.submit(prompt, **options)).id
                task = await self.client.wait(self.ids[order])
                if task.status == "needs_human":
                    assert (task.question.tool, task.question.arguments) == ("refund", {"order": order})
                    happened = order in logged(self.service, "refund")
                    self.answers[happened] += 1
                    await self.client.resume(task.id, happened=happened)
                elif task.status != "deferred":
                    return task
            await asyncio.sleep(0.3)

    async def run(self, prompts, strikes, mid_write):
        """Release the tasks in waves, and strike in the thick of each."""
        jobs = {}
        for number, kinds in enumerate(strikes):
            wave = [*prompts][number :: len(strikes)]
            due = len(self.sim.requests) + self.chance.randint(1, len(wave))
            if mid_write and kinds[0] == "Loop":
                self.snare.touch()
            jobs |= {order: asyncio.create_task(self.see_through(order, prompts[order])) for order in wave}
            for kind in kinds:
                await asyncio.to_thread(self._kill, kind, due, [jobs[order] for order in wave])
        pending = set(jobs.values())
        while pending:
            ended, pending = await asyncio.wait(pending, timeout=STUCK_S, return_when=asyncio.FIRST_COMPLETED)
            assert ended, f"stuck: {[self.ids.get(order, order) for order in jobs if jobs[order] in pending]}"
        return {order: job.result() for order, job in jobs.items()}

    def strikes(self):
        """Each round strikes every kind once, and now and then a second along with it."""
        kinds = [kind for _ in range(ROUNDS) for kind in self.chance.sample([*NAMES], len(NAMES))]
        return [
            [kind, self.chance.choice([*NAMES])] if self.chance.random() < 0.25 else [kind] for kind in kinds
        ]

    def _kill(self, kind, due_requests, wave):
        def is_over():
            return all(job.done() for job in wave)

        victims = eventually(lambda: self._living(kind), STUCK_S)
        eventually(lambda: len(self.sim.requests) >= due_requests or is_over(), STUCK_S)
        if self.snare.exists():
            victims = eventually(lambda: self._writing(self._living(kind)), STUCK_S)
        victims[self.kills[kind] % len(victims)].kill()
        self.snare.unlink(missing_ok=True)
        self.kills[kind] += 1

    def _writing(self, loops):
        """Those that are at their worst moment to die: in the middle of a write of each sort."""
        caught, freed = logged(self.service, "caught"), logged(self.service, "freed")
        actors, verbs = self.service.actors(), defaultdict(set)
        with closing(open_for_reading(self.service.home.database)) as db:
            for task_id, name in db.execute("SELECT id, loop FROM tasks").fetchall():
                unfinished = Counter(caught[task_id]) - Counter(freed[task_id])
                verbs[actors.get(name)] |= {write.partition(":")[0] for write in unfinished}
        return [loop for loop in loops if len(verbs[loop]) == 2]

    def _living(self, kind):
        ours = survivors(self.service.processes())
        actors = sorted(self.service.actors().items())
        return [process for name, process in actors if name.startswith(NAMES[kind]) and process in ours]


@pytest.mark.timeout(600 * ROUNDS)
async def test_no_task_is_lost_no_write_repeats_and_the_cap_holds_while_every_part_is_killed(tmp_path, sim):
    sim.respond, sim.caching = unreliable_model(), False
    config = sim.config(api="anthropic") | QUICK
    config["providers"]["sim"]["timeout_s"] = 10
    config |= {
        "budget": {"daily_usd": CAP_USD},
        "loop": {"answer_tokens": 300},
        "breakers": {"open_s": 1},
        "deferral": {"first_s": 0.5, "max_s": 2},
    }
    orders = {f"A{number}": f"Exchange A{number}" for number in range(ORDERS)}
    surveys = {f"S{n}": text_of_tokens(60_000, f"Survey S{n} ") for n in range(SPENDTHRIFTS)}
    with Service(tmp_path, config, TOOLS) as service:
        await asyncio.to_thread(service.up)
        async with AsyncClient(str(service.http.base_url), service.home.token()) as client:
            chaos = Chaos(service, sim, client)
            exchanges = await chaos.run(orders, chaos.strikes(), mid_write=True)
            # A cap that is never reached proves nothing, so these spend the rest of it.
            spendthrifts = await chaos.run(surveys, [["Loop", "Ledger"]], mid_write=False)
            budget, stored = await client.budget(), (await client.tasks(1000)).tasks
        # The Supervisor hears that a task has ended a little after its client can.
        idle = {"queued": 0, "running": 0, "waiting": 0}
        eventually(lambda: service.http.get("/v1/service").json().items() >= idle.items())
        refunds, shipments = logged(service, "refund"), logged(service, "ship")

    print(
        f"seed {SEED}: {chaos.kills.total()} kills {dict(chaos.kills)}; {len(sim.requests)} requests; "
        f"refunds in doubt: {chaos.answers[True]} had happened, {chaos.answers[False]} had not; "
        f"{sum(len(keys) - 1 for keys in shipments.values())} shipments were sent again under their key; "
        f"billed ${sim.bill_usd}, ledger ${budget.spent_usd} (${budget.presumed_usd} presumed), cap ${CAP_USD}"
    )
    assert set(chaos.kills) == set(NAMES) and chaos.answers
    assert {order: (task.status, task.answer) for order, task in exchanges.items()} == {
        order: ("done", f"Exchanged {order}.") for order in orders
    }
    assert {task.status for task in spendthrifts.values()} == {"out_of_budget"}
    assert sorted(task.id for task in stored) == sorted(chaos.ids.values())

    assert {order: len(keys) for order, keys in refunds.items()} == dict.fromkeys(orders, 1)
    assert {order: len(set(keys)) for order, keys in shipments.items()} == dict.fromkeys(orders, 1)
    assert len({keys[0] for keys in (*refunds.values(), *shipments.values())}) == 2 * ORDERS

    assert budget.held_usd == 0 and budget.spent_usd > CAP_USD - 1
    assert budget.spent_usd - budget.presumed_usd <= sim.bill_usd <= budget.spent_usd <= CAP_USD
    assert sum(task.cost_usd for task in stored) == budget.spent_usd
    assert [request.rejected for request in sim.requests if request.rejected] == []


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    """A service whose home is on a small disk of its own, where mounting one is allowed."""
    folder = tmp_path_factory.mktemp("cramped")
    (home := folder / "home").mkdir()
    with suppress(FileNotFoundError):
        subprocess.run(["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", home], capture_output=True)
    try:
        with SimulatedProvider() as sim, Service(folder, sim.config() | QUICK) as service:
            yield service.up(), sim
    finally:
        if home.is_mount():
            subprocess.run(["umount", "--lazy", home], check=True)


@contextmanager
def filled_disk(service):
    if not service.home.path.is_mount():
        pytest.skip("mounting is not allowed here")
    ballast = service.home.path / "ballast"
    with ballast.open("wb", buffering=0) as file, suppress(OSError):
        while True:
            file.write(bytes(4096))
    try:
        yield "disk is full"
    finally:
        ballast.unlink()


@contextmanager
def limited_file_size(service):
    if not hasattr(psutil, "RLIMIT_FSIZE"):
        pytest.skip("another process's limits cannot be set here")
    ledger = service.actors()["Ledger"]
    limits = ledger.rlimit(psutil.RLIMIT_FSIZE)
    ledger.rlimit(psutil.RLIMIT_FSIZE, (0, limits[1]))
    try:
        yield "disk I/O error"
    finally:
        ledger.rlimit(psutil.RLIMIT_FSIZE, limits)


@pytest.mark.parametrize("no_room", [filled_disk, limited_file_size])
def test_a_full_disk_stops_paid_calls_and_tasks_go_on_when_there_is_room(cramped, no_room):
    service, sim = cramped
    order, hold = no_room.__name__, service.folder / "hold"
    sim.respond = calls_then("Refunded.", Call("refund", {"order": order}))
    hold.touch()
    task_id = service.submit(f"Refund {order}")
    eventually(lambda: f"refund {order}" in service.effects)

    with no_room(service) as cause:
        sent = len(sim.requests)
        hold.unlink()
        eventually(lambda: service.http.get("/healthz").status_code == 503)
        for response in (service.http.get("/healthz"), service.http.post("/v1/tasks", json={"prompt": "Hi"})):
            message = response.json()["error"]["message"]
            assert response.status_code == 503 and "no paid call is made" in message and cause in message
        refused = service.cli("run", "Hi")
        assert (refused.returncode, refused.stdout) == (1, "")
        assert cause in refused.stderr.splitlines()[-1] and "Traceback" not in refused.stderr
        assert service.http.get(f"/v1/tasks/{task_id}").json()["status"] == "running"
        assert len(sim.requests) == sent

    assert service.wait(task_id)["answer"] == "Refunded."
    assert service.http.get("/healthz").status_code == 200
    assert service.effects.count(f"refund {order}") == 1
    sim.respond = "Hello."
    assert service.cli("run", "Hi").stdout == "Hello.\n"
    budget = service.budget()
    assert (Decimal(budget["spent_usd"]), Decimal(budget["held_usd"])) == (sim.bill_usd, 0)
