"""The week that `scripts/bench shop-week` lives through on the real service, in one process and in longer steps."""

import asyncio
import time

from bot_api import Outside
from shop_story import ENV, START, Week, example_config
from tuppence import AsyncClient
from tuppence.messaging import background, bot_api
from tuppence.schedules import scheduler


class Shop:
    def __init__(self, timed, config):
        self.timed, self.config, self.home, self.jobs = timed, config, timed.rig.home, []

    @property
    def http(self):
        return self.timed.http

    def set_clock(self, at):
        self.timed.now = at

    async def start(self):
        rig = self.timed.rig
        rig.start(self.config, tools=None, clock=time.time)
        await rig.dispatcher.activity()
        client = AsyncClient("http://127.0.0.1", self.home.token())
        client._http = self.http
        jobs = (
            self.timed.scheduler.run(),
            background.run_background_jobs(rig.settings, rig.ledger_service, client),
        )
        self.jobs = [*map(asyncio.create_task, jobs)]

    async def kill(self):
        for job in self.jobs:
            job.cancel()
        await asyncio.gather(self.timed.rig.stop(), *self.jobs, return_exceptions=True)


async def test_a_week_with_kills_misses_and_doubles_nothing(timed, sim, monkeypatch, tmp_path):
    for module, name in ((background, "ROUND_S"), (bot_api, "PART_WAIT_S"), (scheduler, "TICK_S")):
        monkeypatch.setattr(module, name, 0.01)
    timed.rig.env |= ENV
    timed.now = START
    with Outside() as outside:
        shop = Shop(timed, example_config(tmp_path, outside))
        try:
            figures = await Week(shop, tmp_path, sim, outside).live(step_s=6 * 3600)
        finally:
            await shop.kill()
    assert figures["Kills"] == 5
