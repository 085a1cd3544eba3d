"""A crash before and after each thing that is said to the ledger or to the provider."""

import asyncio
import functools
import itertools
import random

import pytest

from deadline_rig import APIS, DAY_S, finish_all, park, start
from rig import until
from tuppence.ledger.service import LedgerService
from tuppence.providers.client import HttpProvider
from tuppence.store import parking
from tuppence.testing import Status, script

ROWS = 2
POINTS = {LedgerService: ("form_wave", "change", "end_wave", "commit"), HttpProvider: ("ask", "upload")}


class Fuse:
    """Once it has blown, nothing gets in or out."""

    def __init__(self, monkeypatch):
        self.points_left, self.has_blown = None, False
        for owner, names in POINTS.items():
            for name in names:
                monkeypatch.setattr(owner, name, self._fused(getattr(owner, name)))

    def set(self, points):
        self.points_left, self.has_blown = points, False

    def _fused(self, method):
        @functools.wraps(method)
        async def fused(*arguments, **options):
            await self._pass()
            result = await method(*arguments, **options)
            await self._pass()
            return result

        return fused

    async def _pass(self):
        if self.points_left is not None:
            self.has_blown |= self.points_left == 0
            self.points_left -= 1
        if self.has_blown:
            await asyncio.Event().wait()


def one_row_errs_once():
    erring = script(Status(500), "Fine.")
    return lambda request: erring(request) if "row 01" in request.user_texts[0] else "Fine."


@pytest.mark.parametrize("api", APIS[:2])
async def test_each_row_is_billed_once_wherever_it_crashes(rig, sim, clock, monkeypatch, api):
    start(rig, clock, api, budget={"daily_usd": 20})
    fuse, draw, everyone = Fuse(monkeypatch), random.Random(api), []

    def is_over():
        has_ended = all(rig.reader.place(task_id)[0] == "done" for task_id in ids)
        return has_ended and not parking.has_work(rig.db)

    for first in itertools.count():
        before, sim.respond = len(sim.requests), one_row_errs_once() if first % 3 == 0 else "Fine."
        everyone += (ids := await park(rig, ROWS, DAY_S))
        crashes = 0
        for points in (first, draw.choice([None, None, draw.randrange(12)]), None):
            fuse.set(points)
            await until(lambda: fuse.has_blown or is_over())
            if fuse.has_blown:
                crashes += 1
                await rig.stop()
                fuse.set(None)
                await rig.crash()
        await finish_all(rig, everyone)
        rows = sorted((r.user_texts[0][:6], r.route) for r in sim.requests[before:] if r.tokens)
        assert rows == [(f"row {number:02}", "batch") for number in range(ROWS)], first
        if not crashes:
            break
    assert first > 20
