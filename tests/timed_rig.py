"""The one-process rig with its scheduler, on a clock that the test moves."""

import asyncio
import time
from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import yaml

from api_rig import app_for, http_for
from rig import SHOP_TOOLS
from tuppence.config.loader import merge
from tuppence.config.resolver import load_settings
from tuppence.core.views import ACTIVE

ZONE = "Europe/London"
INBOX = '''

@tool(effect="read")
def inbox() -> str:
    """List the mail."""
    note("inbox")
    return (HERE / "mail.txt").read_text()


@tool(effect="read", cost_usd="0.01")
def rates() -> str:
    """Look up the rates, for a fee."""
    note("rates")
    return (HERE / "mail.txt").read_text()
'''


def local(text):
    at = datetime.fromisoformat(text)
    return (at if at.tzinfo else at.replace(tzinfo=ZoneInfo(ZONE))).timestamp()


class TimedRig:
    def __init__(self, rig, monkeypatch):
        self.rig, self.now = rig, local("2027-03-01 06:00")  # A Monday.
        monkeypatch.setattr(time, "time", lambda: self.now)

    def start(self, config=None, tools=SHOP_TOOLS + INBOX):
        self.mail("Nothing yet.")
        self.rig.start(merge({"budget": {"timezone": ZONE}}, config or {}), tools=tools, clock=time.time)
        return self

    def mail(self, text):
        (self.rig.folder / "mail.txt").write_text(text)

    @property
    def http(self):
        return http_for(self.rig)

    @property
    def scheduler(self):
        return app_for(self.rig).state.scheduler

    def reload(self, **sections):
        path, state = self.rig.folder / "config.yaml", app_for(self.rig).state
        path.write_text(yaml.safe_dump(yaml.safe_load(path.read_text()) | sections))
        self.rig.settings = load_settings(self.rig.home, path, self.rig.env)
        state.backend = replace(state.backend, settings=self.rig.settings)

    async def add(self, name="digest", status=201, headers=None, **fields):
        body = {"name": name} | ({} if "message" in fields else {"task": {"prompt": "What is new?"}}) | fields
        response = await self.http.post("/v1/schedules", json=body, headers=headers)
        assert response.status_code == status, response.text
        return response.json()

    async def get(self, name="digest"):
        return (await self.http.get(f"/v1/schedules/{name}")).raise_for_status().json()

    async def go_to(self, *moments):
        """At each, everything that is due starts and comes to rest."""
        for moment in moments:
            self.now = local(moment) if isinstance(moment, str) else moment
            for _ in range(2):  # The second counts the runs that the first began.
                await asyncio.gather(*await self.scheduler.tick())
                for task_id, status in self.rig.db.execute("SELECT id, status FROM tasks").fetchall():
                    if status in ACTIVE:
                        await self.rig.wait(task_id)

    async def wait(self, seconds, times=1):
        for _ in range(times):
            await self.go_to(self.now + seconds)

    def tasks(self, origin="schedule"):
        return self.rig.reader.tasks(1000, origin=origin).tasks[::-1]

    def fired(self, origin="schedule"):
        return [f"{task.created_at.astimezone(ZoneInfo(ZONE)):%a %H:%M}" for task in self.tasks(origin)]

    def alerts(self, kind):
        return [row[0] for row in self.rig.db.execute("SELECT message FROM alerts WHERE kind = ?", (kind,))]
