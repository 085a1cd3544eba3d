"""The whole service in one process, without Ray: the real ledger, dispatcher, loop, SDKs and tools."""

import asyncio
import math
import secrets
import textwrap
from contextlib import ExitStack
from types import SimpleNamespace

import yaml

from tuppence.agent.evaluator import EvaluatorService
from tuppence.agent.host import Host, Peers
from tuppence.config.home import Home
from tuppence.config.loader import merge
from tuppence.config.resolver import load_settings
from tuppence.core.calls import Bill, Failure, Reply, Usage
from tuppence.core.commits import CLAIM, COMMIT, RECEIPT
from tuppence.core.messages import AssistantMessage
from tuppence.core.requests import AnswerRequest, ApprovalRequest, OverrideRequest, ResumeRequest, TaskRequest
from tuppence.core.views import ACTIVE
from tuppence.features.compaction.compressor import CompressorService
from tuppence.features.routing.router import RouterService
from tuppence.gateway.breakers import BreakersService
from tuppence.gateway.health_cache import HealthCache
from tuppence.gateway.retry_semaphore import RetrySemaphoreService
from tuppence.ledger.service import LedgerService
from tuppence.ledger.settings import take_in
from tuppence.ledger.transactions import Transactions
from tuppence.local.refine import refine
from tuppence.proxy.host import Proxy
from tuppence.store.database import open_database, open_for_reading
from tuppence.store.reader import Reader
from tuppence.supervisor.dispatcher import Dispatcher
from tuppence.testing import Call, Say
from tuppence.toolbox.service import ToolboxService
from tuppence.toolbox.worker.keeper import running_worker

KEY = "sim-key-0123456789"
QUICK = {"retries": {"base_s": 0.01, "max_s": 0.02}, "search": {"model": None}}

SHOP_TOOLS = """
import asyncio
import time
from pathlib import Path

from tuppence import current_call, tool

HERE = Path(__file__).parent


def note(line):
    with (HERE / "effects.log").open("a") as log:
        log.write(line + "\\n")


def wait_while_held():
    while (HERE / "hold").exists():
        time.sleep(0.01)


@tool(effect="read")
def stock(sku: str) -> str:
    '''Look up the units in stock for one SKU.'''
    return f"{sku}: 7 in stock"


@tool
def refund(order: str) -> str:
    '''Refund an order.'''
    note(f"refund {order}")
    wait_while_held()
    return f"refunded {order}"


@tool(idempotent=True)
def ship(order: str) -> str:
    '''Ship an order.'''
    note(f"ship {order} {current_call().idempotency_key}")
    wait_while_held()
    return f"shipped {order}"


@tool(effect="dangerous")
def wipe(table: str) -> str:
    '''Empty a table.'''
    note(f"wipe {table}")
    return f"wiped {table}"


@tool(effect="read", cost_usd="0.04")
async def scholar(query: str) -> str:
    '''Search papers, for a fee.'''
    note(f"scholar {query}")
    return f"a paper on {query}"
"""


def keeps_working(request, output_tokens=None):
    """A model that never finishes: a new, successful call at every step."""
    if not request.tools:
        return Say("Seven of each are in stock so far.")
    return Say(calls=[Call("stock", {"sku": f"SKU-{request.step}"})], output_tokens=output_tokens)


def calls_then(answer, *calls):
    """A model that makes these calls in its first step, and then answers."""
    return lambda request: Say(calls=list(calls)) if request.step == 0 and request.tools else Say(answer)


def effects(folder):
    log = folder / "effects.log"
    return log.read_text().splitlines() if log.exists() else []


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():  # noqa: ASYNC110
            await asyncio.sleep(0.01)


async def once_true(condition, reply):
    """A reply that is held back, so that calls overlap however slow the machine is."""
    await until(condition)
    return reply


class StandInEngine:
    """The local tier: the real pipeline, over a model that says what `answers` holds, repeating the last."""

    def __init__(self):
        self.answers = ["a local answer"]
        self.prompts = []
        self.checks = {}

    async def complete(self, attempt, on_progress):
        return self._reply(attempt.prompt)

    async def count_tokens(self, attempt):
        return None

    async def refine(self, model_name, job, on_progress):
        async def complete(prompt, *_):
            return self._reply(prompt)

        return await refine(SimpleNamespace(batches=True, complete=complete), job, self.checks, on_progress)

    def _reply(self, prompt):
        answer = self.answers[min(len(self.prompts), len(self.answers) - 1)]
        self.prompts.append(prompt)
        if isinstance(answer, Failure):
            return answer
        return Reply(AssistantMessage(answer), "end", Bill(Usage(input=10, output=3)))


class Line:
    """Carries a loop's calls to the ledger as they cross between actors. Once cut, nothing gets through."""

    def __init__(self, ledger_service):
        self.ledger_service = ledger_service
        self.commits = []
        self.cut = False
        self.crossings_left = math.inf
        """It cuts itself after this many. A commit crosses twice: out, and back as its receipt."""

    async def claim(self, task_id, loop):
        if self.cut:
            raise asyncio.CancelledError
        claim = await self.ledger_service.claim(task_id, loop)
        return claim and CLAIM.unpack(CLAIM.pack(claim))

    async def commit(self, commit):
        self._cross()
        self.commits.append(commit)
        receipt = await self.ledger_service.commit(COMMIT.unpack(COMMIT.pack(commit)))
        self._cross()
        return RECEIPT.unpack(RECEIPT.pack(receipt))

    def _cross(self):
        self.cut |= self.crossings_left <= 0
        self.crossings_left -= 1
        if self.cut:
            raise asyncio.CancelledError


class Later:
    """Stands for an object that is made after it, as an actor's name does."""

    def __init__(self, find):
        self._find = find

    def __getattr__(self, name):
        return getattr(self._find(), name)


class Rig:
    def __init__(self, folder, sim):
        self.folder = folder
        self.sim = sim
        self.home = Home(folder / "home")
        self.home.create()
        self.engine = StandInEngine()
        self.env = {"SIM_KEY": KEY}
        self.host = None
        self.worker = ExitStack()

    def start(self, config=None, *, api="openai-chat", tools=SHOP_TOOLS, worker=False, **transactions):
        """The tools run in this process, unless `worker` asks for the real one, which takes longer to start."""
        config = merge(merge(self.sim.config(api=api), QUICK), config or {})
        if tools:
            (self.folder / "shop_tools.py").write_text(textwrap.dedent(tools))
            config = merge({"tools": {"python": ["shop_tools.py"]}}, config)
        (path := self.folder / "config.yaml").write_text(yaml.safe_dump(config))
        settings = load_settings(self.home, path, self.env)
        if worker:
            settings = self.worker.enter_context(running_worker(settings))
        return self.start_with(settings, **transactions)

    def start_with(self, settings, **transactions):
        self.settings = settings
        self._transactions = transactions
        self._boot()
        return self

    async def crash(self):
        """Lose everything but the database, as `kill -9` would, and start again."""
        await self.stop()
        self._boot()
        await self.dispatcher.activity()

    async def stop(self):
        if self.host:
            self.line.cut = True
            await self.dispatcher.close()
            for host in self.hosts.values():
                await host.close()
            await self.proxy.close()
            await self.toolbox.close()
            await self.breakers.close()
            self.db.close()
            self.host = None

    def _boot(self):
        settings = self.settings
        self.db = open_database(self.home.database)
        transactions = Transactions(self.db, settings.config.budget.caps, **self._transactions)
        transactions.recover()
        take_in(self.db, settings)
        self.ledger_service = LedgerService(transactions)
        self.line = Line(self.ledger_service)
        self.reader = Reader(open_for_reading(self.home.database), **self._transactions)
        self.breakers = BreakersService(settings.config, self.ledger_service, self)
        self.semaphore = RetrySemaphoreService(settings.config.retries)
        self.router, self.toolbox = (
            RouterService(settings, **self._transactions),
            ToolboxService(settings, self.ledger_service),
        )
        self.compressor, self.evaluator = (
            CompressorService(settings),
            EvaluatorService(settings, self.ledger_service),
        )
        health_cache = HealthCache(self.breakers, self.semaphore)
        self.proxy = Proxy(settings, self.db, self.line, self.router, health_cache, self.engine)
        self.hosts = {}
        self.host = self._new_host("Loop-1")
        self.dispatcher = Dispatcher(
            settings.config.server, self.ledger_service, self.router, {"Loop-1": self.host}, self._new_host
        )

    def _new_host(self, name):
        supervisor = Later(lambda: self.dispatcher)
        peers = Peers(
            *(self.line, self.ledger_service, self.router, supervisor, self.toolbox, self.toolbox),
            *(self.compressor, self.evaluator, self.breakers, self.semaphore, self.engine),
        )
        self.hosts[name] = Host(name, self.settings, peers)
        return self.hosts[name]

    async def check_health(self):
        return await self.host.check_health()

    async def override(self, **fields):
        await self.ledger_service.override(OverrideRequest(**fields))

    async def finish(self, task_id):
        """Wait through any deferral."""
        await until(lambda: self.reader.task(task_id).status not in (*ACTIVE, "deferred"))
        return self.reader.task(task_id)

    async def submit(self, prompt="Is TENT-2 available?", **fields):
        return await self.dispatcher.submit(secrets.token_hex(6), TaskRequest(prompt=prompt, **fields), None)

    async def wait(self, task_id):
        await self.ledger_service.wait_while_active(task_id, 60)
        return self.reader.task(task_id)

    async def run(self, *prompt, **fields):
        return await self.wait(await self.submit(*prompt, **fields))

    async def resume(self, task_id, **fields):
        await self.dispatcher.resume(task_id, ResumeRequest(**fields), secrets.token_hex(6))
        return await self.wait(task_id)

    async def answer(self, task_id, approved, **fields):
        await self.dispatcher.answer(task_id, approved, ApprovalRequest(**fields), secrets.token_hex(6))
        return await self.wait(task_id)

    async def respond(self, task_id, text, **fields):
        request = AnswerRequest(text=text, **fields)
        return await self.wait(await self.dispatcher.respond(task_id, request, secrets.token_hex(6)))

    async def cancel(self, task_id):
        await self.dispatcher.cancel(task_id)
        return await self.wait(task_id)

    @property
    def budget(self):
        return self.reader.budget(self.settings.config.budget.caps)

    @property
    def effects(self):
        return effects(self.folder)

    def events(self, task_id, type_):
        return [event.data for event in self.reader.events(task_id) if event.type == type_]
