"""A week of examples/shop/unattended.yaml, over the change to summer time, with a scripted model and owner.

It runs on a `shop`, which has `start()`, `kill()`, `set_clock(at)`, an `http` client and a `home`.
"""

import asyncio
import hashlib
import hmac
import json
import shutil
from collections import Counter
from contextlib import closing
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

import yaml

from bot_api import TOKEN, USER
from timed_rig import ZONE, local
from tuppence.core.quiet import NOTHING
from tuppence.messaging.reports import has_unsent
from tuppence.store.database import open_for_reading
from tuppence.testing import Call, Hang, Say

EXAMPLE = Path(__file__).parent.parent / "examples" / "shop"
SECRET = "a-secret-of-the-shop"
ENV = {"TELEGRAM_BOT_TOKEN": TOKEN, "SHOP_HOOK_SECRET": SECRET}
START, END = local("2027-03-25 00:00"), local("2027-04-01 00:00")
DOWN_FROM, DOWN_UNTIL = local("2027-03-30 02:00"), local("2027-03-30 08:30")
PATIENCE_S = 120

TASKS = {
    "schedule:digest": ["Thu 07:00", "Fri 07:00", "Mon 07:00", "Tue 08:30", "Wed 07:00"],
    "schedule:inbox": ["Thu 09:14", "Sun 03:00", "Tue 08:30", "Wed 14:00"],
    "hook:orders": ["Thu 11:00", "Fri 16:20", "Mon 12:00"],
    "schedule:ring": ["Mon 17:00"],
    "person": ["Mon 10:00"],
}
MESSAGES = {
    "Digest:": 5,
    "New mail: stoves": 1,
    "New mail: invoice": 1,
    "New mail: returns": 1,
    "New mail: prize": 0,
    "Order 1041 can ship": 1,
    "Order 1043 can ship": 1,
    "Order 1042 is out of stock": 1,
    "Order 1042: Offer the larger tent": 1,
    "I will remind you at five": 1,
    "Ring the supplier": 1,
}


def example_config(folder, outside):
    """With the bot on a loopback server. Its tools are copied to the folder."""
    shutil.copy(EXAMPLE / "shop_tools.py", folder)
    (folder / "mail").mkdir()
    config = yaml.safe_load((EXAMPLE / "unattended.yaml").read_text())
    return config | {"telegram": config["telegram"] | {"users": [USER], "base_url": outside.url}}


class Week:
    def __init__(self, shop, folder, sim, outside):
        self.shop, self.folder, self.sim, self.outside = shop, folder, sim, outside
        self.kills, self.quiet_minutes, self.hangs = 0, 0, False
        sim.respond = self._model

    async def live(self, step_s):
        """Visits every `step_s` and every event. Returns the figures, having checked them."""
        events = {local(f"2027-03-{when}"): event for when, event in self._events().items()}
        moments = sorted({*range(int(START), int(END), step_s), *events})
        await self.shop.start()
        with closing(open_for_reading(self.shop.home.database)) as self.db:
            await self._until(lambda: self.db.execute("SELECT sum(checks) FROM schedules").fetchone()[0])
            for self.now in (each for each in moments if not DOWN_FROM < each < DOWN_UNTIL):
                if event := events.get(self.now):
                    await event()
                    await self._rest()
                    await self._until(lambda: not has_unsent(self.db))
                else:
                    before = len(self.sim.requests), len(self.outside.sent)
                    await self._arrive()
                    assert (len(self.sim.requests), len(self.outside.sent)) == before, self.now
                    self.quiet_minutes += 1
        return await self._figures()

    def _events(self):
        return dict.fromkeys(("25 07:00", "29 07:00", "29 17:00", "31 07:00"), self._arrive) | {
            "25 09:14": partial(self._mail_comes, "stoves"),
            "25 11:00": partial(self._order_comes, 1041, "STOVE-1"),
            "26 07:00": self._killed_during_the_digest,
            "26 16:20": partial(self._order_comes, 1042, "TENT-2"),
            "26 23:00": self._killed_while_a_question_waits,
            "27 09:05": partial(self._owner_says, "Offer the larger tent", "Order 1042: "),
            "28 03:00": partial(self._mail_comes, "prize"),
            "29 10:00": partial(self._owner_says, "Remind me at five to ring the supplier", "I will remind"),
            "29 12:00": partial(self._order_comes, 1043, "STOVE-1", kill=True),
            "30 02:00": self._down_for_the_night,
            "30 08:30": self._arrive,
            "31 14:00": self._killed_as_mail_comes,
        }

    async def _arrive(self):
        self.shop.set_clock(self.now)
        await self._rest()

    async def _mail_comes(self, subject):
        self._write_mail(subject)
        await self._arrive()

    async def _order_comes(self, number, sku, kill=False):
        """The sender delivers it twice."""
        await self._arrive()
        body = json.dumps({"order": number, "sku": sku}).encode()
        signed = {
            "X-Hub-Signature-256": f"sha256={hmac.new(SECRET.encode(), body, hashlib.sha256).hexdigest()}"
        }
        for is_duplicate in (False, True):
            reply = await self.shop.http.post("/v1/hooks/orders", content=body, headers=signed)
            assert reply.json()["duplicate"] == is_duplicate
            if kill and not is_duplicate:
                await self._restart()

    async def _owner_says(self, words, reply):
        await self._arrive()
        self.outside.say(words)
        await self._until(lambda: any(text.startswith(reply) for text in self.outside.texts))

    async def _killed_during_the_digest(self):
        self.hangs = True
        self.shop.set_clock(self.now)
        await self._until(lambda: not self.hangs)
        await self._restart()

    async def _killed_while_a_question_waits(self):
        await self._arrive()
        assert self.db.execute("SELECT count(*) FROM tasks WHERE status = 'waiting'").fetchone()[0] == 1
        await self._restart()

    async def _killed_as_mail_comes(self):
        self._write_mail("returns")
        self.shop.set_clock(self.now)
        await self._until(lambda: self._checked_at() >= self.now)
        await self._restart()

    async def _down_for_the_night(self):
        await self._arrive()
        self.now = DOWN_UNTIL
        await self._restart(partial(self._write_mail, "invoice"))

    async def _restart(self, meanwhile=None):
        await self.shop.kill()
        self.kills += 1
        if meanwhile:
            meanwhile()
            self.shop.set_clock(self.now)
        await self.shop.start()

    def _write_mail(self, subject):
        (draft := self.folder / "draft").write_text(f"From: a@example.com\nSubject: {subject}\n\nHello.\n")
        draft.rename(self.folder / "mail" / f"{int(self.now)}.eml")

    def _checked_at(self):
        return self.db.execute("SELECT checked_at FROM schedules WHERE name = 'inbox'").fetchone()[0]

    async def _rest(self):
        busy = (
            "SELECT 1 FROM schedules WHERE next_at <= ?"
            " UNION SELECT 1 FROM tasks WHERE status IN ('queued', 'running', 'deferred')"
        )
        await self._until(lambda: not self.db.execute(busy, (self.now,)).fetchall())
        assert self._checked_at() >= self.now, "a check was missed"

    async def _until(self, condition):
        async with asyncio.timeout(PATIENCE_S):
            while not condition():  # noqa: ASYNC110
                await asyncio.sleep(0.003)

    def _model(self, request):
        asked = request.user_texts[0]
        if "morning digest" in asked:
            if self.hangs:
                self.hangs = False
                return Hang(say="Digest: never seen.")
            return "Digest: TENT-2 is out." if request.step else Say(calls=[Call("inbox", {})])
        if "new mail" in asked:
            now, before = (
                _attachment(asked, f"inbox-{name}.txt") for name in ("returns-now", "returned-before")
            )
            [subject] = [each["subject"] for each in now if each not in before]
            return NOTHING if subject == "prize" else f"New mail: {subject}."
        if "new order" in asked:
            return _handle_order(_attachment(asked, "payload.json"), request.tool_results)
        if "Remind me" in asked and not request.step:
            return Say(calls=[Call("Schedule", {"at": "17:00", "message": "Ring the supplier."})])
        return "I will remind you at five." if "Remind me" in asked else "Yes."

    async def _figures(self):
        tasks, schedules, report = [
            (await self.shop.http.get(f"/v1/{path}")).json()
            for path in ("tasks?limit=1000", "schedules", "report?since=2027-03-25&until=2027-04-01")
        ]
        started, costs = {origin: [] for origin in TASKS}, Counter()
        for task in tasks["tasks"][::-1]:
            assert task["status"] == "done", task
            origin = ":".join(filter(None, task["origin"].values())).partition("-")[0]
            at = datetime.fromisoformat(task["created_at"]).astimezone(ZoneInfo(ZONE))
            started[origin].append(f"{at:%a %H:%M}")
            costs[origin] += Decimal(task["cost_usd"])
        # The clock runs on during a restart, which on a slow machine takes a minute or two.
        assert {origin: [at[:-1] for at in times] for origin, times in started.items()} == {
            origin: [at[:-1] for at in times] for origin, times in TASKS.items()
        }, started
        told = {words: sum(words in text for text in self.outside.texts) for words in MESSAGES}
        # The bot repeats the question when it takes the answer.
        assert told == MESSAGES | {"Order 1042 is out of stock": 2}, self.outside.texts
        ledger = Decimal(report["total"]["cost_usd"])
        assert self.sim.bill_usd <= ledger == costs.total() and costs["schedule:ring"] == 0
        [inbox] = [each for each in schedules["schedules"] if each["name"] == "inbox"]
        assert inbox["checks"] >= self.quiet_minutes
        return {
            **{f"Tasks of {origin}": f"{len(started[origin])}, for ${costs[origin]:.4f}" for origin in TASKS},
            "Kills": self.kills,
            "Checks of the inbox": f"{inbox['checks']:,}",
            "Spent outside those tasks": f"${ledger - costs.total():.4f}",
            "Messages to the owner": len(self.outside.sent),
            "Provider's bill": f"${self.sim.bill_usd:.4f}",
            "Ledger": f"${ledger:.4f}, of which ${Decimal(report['total']['presumed_usd']):.4f} presumed",
        }


def _attachment(text, name):
    return json.loads(text.partition(f'<file name="{name}">')[2].partition("</file>")[0])


def _handle_order(order, results):
    if not results:
        return Say(calls=[Call("stock", {"sku": order["sku"]})])
    if results[0] != "0":
        return f"Order {order['order']} can ship."
    if len(results) == 1:
        return Say(calls=[Call("Ask", {"question": f"Order {order['order']} is out of stock. What now?"})])
    return (
        f"Order {order['order']}: {'Offer the larger tent' if 'larger tent' in results[1] else 'no answer'}."
    )
