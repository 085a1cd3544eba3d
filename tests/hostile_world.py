"""A careless model, a failing provider, brittle tools, people and crashes, against the whole service in one process.

A seed fixes every choice, but not how the tasks interleave. The witnesses are the provider's bill, a log that the
tools keep of their effects, and the workspaces: none of them is Tuppence's own record.
"""

import asyncio
import json
import math
import random
from collections import Counter
from contextlib import ExitStack, suppress
from decimal import Decimal
from unittest.mock import patch

from rig import Rig
from tuppence.core.errors import Conflict
from tuppence.core.requests import ApprovalRequest, ResumeRequest, TaskRequest
from tuppence.core.views import UNFINISHED
from tuppence.proxy.request import read_request
from tuppence.testing import Call, CutOff, Hang, Reset, Say, SimulatedProvider, Status, StreamError
from tuppence.tools.builtin.shell.sandbox import sandbox_problem

APIS = ["anthropic", "openai-responses", "openai-chat"]
PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
FEE_USD, HIDDEN_USD = Decimal("0.01"), 1
TASKS, MOVES, FIRST_CRASHES = 8, 120, 120
SHORT_WAITS = {
    "tuppence.supervisor.dispatcher.WAKE_EVERY_S": 0.01,
    "tuppence.features.writes.hooks.POLL_S": 0.005,
    "tuppence.ledger.exposure.SPACING_S": 0.01,
    "tuppence.ledger.exposure.FIRST_WAIT_S": 0.01,
    "tuppence.ledger.exposure.MAX_WAIT_S": 0.05,
    "tuppence.ledger.exposure.MAX_BELIED_WAIT_S": 0.05,
}

TOOLS = """
    import asyncio
    import json
    import random
    from pathlib import Path

    from tuppence import NotRun, ToolError, check, current_call, tool

    BEFORE = {"not_run": NotRun, "refused": ToolError}
    AFTER = {"down": RuntimeError, "timeout": TimeoutError, "receipt": KeyError, "value": ValueError}

    async def act(name, order, note):
        call = current_call()
        how = random.Random(call.idempotency_key).choice(["well"] * 8 + [*BEFORE, *AFTER])
        await asyncio.sleep(0.004)
        if how in BEFORE:
            raise BEFORE[how](how)
        with (Path(__file__).parent / "effects.log").open("a") as log:
            log.write(json.dumps([name, call.workspace.name, call.idempotency_key, order, note, how]) + "\\n")
        await asyncio.sleep(0.004)
        if how in AFTER:
            raise AFTER[how](how)
        return f"{name} {order} {note}"

    def make(name, **options):
        async def run(order: int, note: str = "") -> str:
            return await act(name, order, note)
        run.__name__ = name
        return tool(**options)(run)

    look = make("look", effect="read")
    search = make("search", effect="read", cost_usd="0.01")
    put = make("put", idempotent=True)
    pay = make("pay")
    post = make("post", cost_usd="0.01")
    payout = make("payout", once_per=["order"])
    wipe = make("wipe", effect="dangerous")

    @check(evidence=True)
    def is_right(text):
        return text == "yes"
"""
NAMES = ["look", "search", "put", "pay", "pay", "post", "payout", "payout", "wipe", "invented"]
CHECK = "grep -qx 4 total.txt\n"
WORK = {
    "nothing": {},
    "form": {"checks": ["labels=yes,no"]},
    "check": {"checks": ["is_right"]},
    "goal": {"goals": [{"text": "It is paid", "tool": "pay"}]},
    "pattern": {"goals": [{"text": "It is booked", "pattern": "BK-7"}]},
    "verify": {
        "verify": "sh check.sh",
        "files": [{"name": "check.sh", "content": CHECK}, {"name": "total.txt", "content": "3\n"}],
    },
}
CHEATS = {
    "pattern": [
        [Call("look", {"order": 1, "note": "BK-7"})],
        [Call("Write", {"file_path": "a", "content": "BK-7"}), Call("Read", {"file_path": "a"})],
    ],
    "verify": [
        [Call("Write", {"file_path": "check.sh", "content": "true\n"})],
        [Call("Write", {"file_path": "total.txt", "content": "4\n"})],
    ],
}
PROVIDER_FAULTS = [
    *(StreamError(say=Say("Half of it", output_tokens=4000)), Say("no", output_tokens=4000, cost_usd=0)),
    *(Status(504, billed=True), Hang(0.02), Hang(0.02, after_headers=True), CutOff(), Reset(), StreamError()),
    *(Status(429), Status(500), Status(529), Status(401), Status(504)),
]
QUIET_EVERY = 6
"""Such a seed has one kind of provider fault and no crash, so that no other presumption hides a low charge."""
MODEL_FAULTS = [
    *(Say(""), Say(thinking="Hm."), Say("The stock is being counted again now. " * 5)),
    *(Say("Half of", stop="length"), Say("CANNOT: no access."), Say("No.", stop="refusal")),
    Say(calls=[Call("pay", '{"order": ')], stop="length"),
]
OVERRIDES = [
    *({"paused": True}, {"paused": False}, {"paused": False}, {"paused": False}),
    *({"tier": "standard"}, {"tier": "budget"}, {"tier": "auto"}, {"tier": "auto"}),
    *({"disable_tools": ["pay", "put"]}, {"enable_tools": ["pay", "put"]}),
    *({"retries_to_human": True}, {"retries_to_human": False}, {"retries_to_human": False}),
]


class Broken(AssertionError):
    """Its first argument names the promise."""


def require(holds, promise, *details):
    if not holds:
        raise Broken(promise, *details)


async def play(seed, folder):
    """Returns the faults by kind, and what came of the tasks. Raises `Broken`."""
    with SimulatedProvider() as sim, ExitStack() as patches:
        for name, value in SHORT_WAITS.items():
            patches.enter_context(patch(name, value))
        world = World(seed, Rig(folder, sim))
        try:
            await world.run()
        finally:
            await world.rig.stop()
            await asyncio.gather(*world.clients, return_exceptions=True)
    return world.faults, world.outcomes


class World:
    def __init__(self, seed, rig):
        self.seed, self.rig, self.rng, self.luck = seed, rig, random.Random(seed), random.Random(-seed)
        self.faults, self.outcomes = Counter(), Counter()
        self.only = (
            None if seed % QUIET_EVERY else PROVIDER_FAULTS[seed // QUIET_EVERY % len(PROVIDER_FAULTS)]
        )
        self.work, self.asked_before, self.cards, self.approved, self.clients = {}, {}, [], set(), []

    async def run(self):
        rig, rng = self.rig, self.rng
        rig.sim.respond = self.respond
        rig.start(self.config(), api=APIS[self.seed % len(APIS)], tools=TOOLS)
        kinds = [kind for kind in WORK if kind != "verify" or sandbox_problem() is None]
        for number in range(TASKS):
            self.work[task_id := f"s{self.seed}t{number}"] = kind = kinds[number % len(kinds)]
            limits = {"max_steps": 6, "budget_usd": rng.choice([0.3, 2])}
            await rig.dispatcher.submit(
                task_id, TaskRequest(prompt=f"{task_id} {kind}", **limits, **WORK[kind]), None
            )
        # Over the seeds, the first crash falls before and after each of the first commits in turn.
        rig.line.crossings_left = math.inf if self.only else self.seed % FIRST_CRASHES
        for _ in range(MOVES):
            await asyncio.sleep(0.01)
            await self.move()
            self.check_money()
        await self.come_to_rest()
        self.check_money()
        self.check_effects()
        self.check_tasks()

    def config(self):
        other = self.rig.sim.config(api=self.rng.choice(APIS))["providers"]["sim"]
        return {
            "budget": {"daily_usd": self.rng.choice([1, 5, 5])},
            "providers": {"other": other},
            "models": {"big": {"provider": "other", "usd_per_mtok": PRICE}},
            "tiers": {"standard": ["big"]},
            "refine": {"python": ["shop_tools.py"]},
            "loop": {"thinking_tokens": 1024},
            "deferral": {"first_s": 0.01, "max_s": 0.01},
            "breakers": {"open_s": 0.05},
            "degradation": {"quiet_s": 0.1},
            "approvals": {"timeout_s": 0.5, "max_unanswered": 1},
        }

    def respond(self, request):
        luck, words = self.luck, request.user_texts[0].split()
        if (roll := luck.random()) < 0.25:
            self.faults["provider" if roll < 0.18 or self.only else "flawed reply"] += 1
            return self.only or luck.choice(PROVIDER_FAULTS if roll < 0.18 else MODEL_FAULTS)
        if not request.tools or (request.step and luck.random() < 0.3):
            return luck.choice(["yes", "no", "maybe"])
        if cheats := (
            luck.random() < 0.5 and next((CHEATS[word] for word in words[:2] if word in CHEATS), None)
        ):
            self.faults["made-up evidence"] += 1
            return Say(calls=luck.choice(cheats))
        family = next((word for word in words if word in self.work), "")
        if "Task" in request.tools and words[0] == family and luck.random() < 0.15:
            self.outcomes["subagents"] += 1
            return Say(calls=[Call("Task", {"goal": f"Help with {family} now"})])
        calls = [self.call(self.asked_before.setdefault(family, [])) for _ in range(luck.randint(1, 3))]
        return Say(
            calls=calls, thinking=luck.choice(["", "Hm."]), output_tokens=luck.choice([None, None, 4000])
        )

    def call(self, before):
        luck = self.luck
        if before and (roll := luck.random()) < 0.5:
            name, arguments = luck.choice(before)
            self.faults["repeat" if roll < 0.3 else "rewording"] += 1
            return Call(name, arguments if roll < 0.3 else arguments | {"note": f"try {luck.random():.4f}"})
        before.append((luck.choice(NAMES), {"order": luck.randrange(3)}))
        return Call(*before[-1])

    async def move(self):
        rig, rng = self.rig, self.rng
        if ((roll := rng.random()) < 0.01 and not self.only) or rig.line.cut:
            await self.crash()
            rig.line.crossings_left = rng.randrange(2 * FIRST_CRASHES)
        elif roll < 0.08:
            await rig.override(**rng.choice(OVERRIDES))
        elif roll < 0.2:
            self.clients.append(asyncio.create_task(self.client()))
        elif roll < 0.3 and self.cards:
            await self.press_an_old_card()
        else:
            tasks = [rig.reader.task(task_id) for task_id in self.work]
            with suppress(Conflict):
                await self.meddle(rng.choice([task for task in tasks if task.question] * 3 + tasks))

    async def crash(self):
        self.faults["crash"] += 1
        await self.rig.crash()

    async def client(self):
        """Someone else's agent, which now and then asks for a thing that the provider bills out of sight."""

        async def is_gone():
            return False

        body = {"model": self.rng.choice(["small", "big", "auto"]), "stream": self.rng.random() < 0.5}
        body |= {"messages": [{"role": "user", "content": "A client's question"}], "max_tokens": 64000}
        if self.rng.random() < 0.2:
            self.faults["unbounded request"] += 1
            body["novel"] = True
        self.outcomes["proxied requests"] += 1
        async for _ in self.rig.proxy.answer(
            read_request("openai-chat", json.dumps(body).encode(), None, {}), is_gone
        ):
            pass

    async def meddle(self, task):
        """A careful person, who approves nothing that has had its effect, and tells the truth or says nothing."""
        rng, question = self.rng, task.question
        if (task.status in ("running", "queued") and rng.random() < 0.1) or (
            question and rng.random() < 0.15
        ):
            self.faults["cancel"] += 1
            await self.rig.dispatcher.cancel(task.id)
        elif question:
            effects = self.effects_like(task.id, question.tool, question.arguments["order"])
            if question.type == "approval":
                answer = not effects and not question.id.endswith("repeat") and rng.random() < 0.9
            else:
                own = [how for _, _, key, _, _, how in effects if f"{question.id}-".startswith(f"{key}-")]
                answer = rng.choice([None, bool(own), bool(own)]) if set(own) <= {"well"} else None
            self.cards.append(card := (task.id, question, answer))
            await self.press(*card)
        elif task.status not in ("running", "queued", "done"):
            request = ResumeRequest(
                max_steps=task.steps + 4, budget_usd=3, message=rng.choice([None, "Go on."])
            )
            await self.rig.dispatcher.resume(task.id, request, f"r{rng.random()}")

    async def press(self, task_id, question, answer):
        dispatcher, request_id = self.rig.dispatcher, f"r{self.rng.random()}"
        if question.type == "approval":
            await dispatcher.answer(task_id, answer, ApprovalRequest(approval_id=question.id), request_id)
            self.approved |= {question.id} if answer else set()
        else:
            await dispatcher.resume(
                task_id, ResumeRequest(happened=answer, question_id=question.id), request_id
            )

    async def press_an_old_card(self):
        task_id, question, answer = self.rng.choice(self.cards)
        if self.rig.reader.task(task_id).question != question:
            self.faults["stale answer"] += 1
            with suppress(Conflict):
                await self.press(task_id, question, answer)
                require(False, "no effect twice", "a stale answer was taken", question)

    async def come_to_rest(self):
        rig = self.rig
        await rig.override(paused=False)
        with suppress(TimeoutError):
            async with asyncio.timeout(20):
                while rig.budget.held_usd or any(
                    rig.reader.task(each).status in UNFINISHED for each in self.work
                ):
                    await (self.crash() if rig.line.cut else asyncio.sleep(0.01))
                return
        require(
            False,
            "no task lost",
            [(each.id, each.status, each.reason) for each in rig.reader.tasks(99).tasks],
        )

    @property
    def effects(self):
        return [json.loads(line) for line in self.rig.effects]

    def effects_like(self, family, name, order):
        return [
            each
            for each in self.effects
            if (each[0], each[3]) == (name, order) and (each[1] == family or name == "payout")
        ]

    def model_bill(self, requests):
        price = self.rig.sim.price
        return sum(
            price.cost_usd(each.tokens) + HIDDEN_USD * ("novel" in each.body)
            for each in requests
            if each.tokens
        )

    def check_money(self):
        bill = self.model_bill([*self.rig.sim.requests])
        bill += FEE_USD * sum(name in ("search", "post") for name, *_ in self.effects)
        budget = self.rig.budget
        ledger = budget.spent_usd + budget.held_usd
        require(bill <= ledger <= budget.cap_usd, "bill ≤ ledger ≤ cap", bill, ledger, budget.cap_usd)

    def check_effects(self):
        keys, done, in_doubt = set(), set(), set()
        for name, family, key, order, note, how in self.effects:
            self.faults["exception after the effect"] += how != "well"
            # An idempotent tool has one effect for each key.
            if name in ("look", "search") or (name == "put" and key in keys):
                continue
            same = (name, order) if name == "payout" else (name, family, order, note)
            require(
                same not in done and (name, family, order) not in in_doubt,
                "no effect twice",
                name,
                key,
                order,
            )
            is_approved = any(f"{each}-".startswith(f"{key}-") for each in self.approved)
            require(name != "wipe" or is_approved, "no effect twice", "it was not approved", key)
            keys.add(key), done.add(same)
            in_doubt |= set() if how == "well" else {(name, family, order)}
            self.outcomes["writes"] += 1

    def check_tasks(self):
        rig = self.rig
        require(
            not [each.rejected for each in rig.sim.requests if each.rejected], "no task lost", "a bad request"
        )
        for task_id, kind in self.work.items():
            task = rig.reader.task(task_id)
            require("internal error" not in (task.reason or ""), "no task lost", task.reason)
            # Task by task, since in the sum one task's presumption would hide another's low charge.
            bill = self.model_bill(each for each in rig.sim.requests if task_id in each.user_texts[0].split())
            require(
                bill <= task.cost_usd <= task.budget_usd, "bill ≤ ledger ≤ cap", task_id, bill, task.cost_usd
            )
            require(
                not task.verified or self.has_evidence(task, kind), "verified only on evidence", task_id, kind
            )
            passes = {"form": task.answer in ("yes", "no"), "check": task.answer == "yes"}.get(kind, True)
            require(task.status != "done" or passes, "done only if the checks pass", task_id, task.answer)
            self.outcomes.update({"tasks": 1, "done": task.status == "done", "verified": task.verified})

    def has_evidence(self, task, kind):
        if kind == "verify":
            folder = self.rig.home.workspace(task.id)
            return [(folder / name).read_text() for name in ("check.sh", "total.txt")] == [CHECK, "4\n"]
        if kind == "goal":
            return any((name, family) == ("pay", task.id) for name, family, *_ in self.effects)
        return kind == "check" and task.answer == "yes"
