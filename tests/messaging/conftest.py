import asyncio

import pytest

from api_rig import http_for
from bot_api import TOKEN, Outside
from tuppence import AsyncClient
from tuppence.config.loader import merge
from tuppence.messaging import background, bot_api


@pytest.fixture
async def outside(rig, monkeypatch):
    monkeypatch.setattr(background, "ROUND_S", 0.02)
    monkeypatch.setattr(background, "TRACES_S", 0.02)
    monkeypatch.setattr(bot_api, "PART_WAIT_S", 0.02)
    jobs = []

    async def stop():
        while jobs:
            jobs[-1].cancel()
            await asyncio.wait([jobs.pop()])

    async def start(config=None):
        await stop()
        if config is None:
            await rig.crash()
        else:
            rig.env |= {"TELEGRAM_BOT_TOKEN": TOKEN, "OTLP": "Authorization=Basic cGs6c2s="}
            rig.start(merge({"alerts": {"retry_s": 0.05}}, config))
        client = AsyncClient("http://127.0.0.1", rig.home.token())
        client._http = http_for(rig)
        outside.client = client
        jobs.append(
            asyncio.create_task(background.run_background_jobs(rig.settings, rig.ledger_service, client))
        )
        await asyncio.sleep(0.05)

    with Outside() as outside:
        outside.start, outside.webhook = start, {"alerts": {"webhook_url": f"{outside.url}/hook"}}
        yield outside
        await stop()
