"""A week of examples/shop on the real service, on a controlled clock, with `kill -9` for all of its processes.

Usage: python benchmarks/shop_week.py [MINUTES]

The clock moves a minute at a time, or MINUTES. The provider and Telegram are simulated. tests/shop_story.py has the
week, and fails if anything is missed or doubled.
"""

import asyncio
import os
import struct
import sys
import tempfile
import time
from pathlib import Path

sys.path += [str(Path(__file__).parent.parent / folder) for folder in ("tests", "tests/service")]

import httpx2

from bot_api import Outside
from harness import Service
from shop_story import ENV, START, Week, example_config
from tuppence.config.loader import merge
from tuppence.testing import SimulatedProvider


class Shop:
    def __init__(self, service):
        self.service, self.home, self._file = service, service.home, service.folder / "clock"
        self._offset = START - time.time()
        self._file.write_bytes(struct.pack("d", self._offset))
        clock = {"PYTHONPATH": os.fspath(Path(__file__).parent.resolve() / "clock"), "QUICK_SCHEDULES": "1"}
        service.env |= ENV | clock | {"CLOCK_FILE": os.fspath(self._file)}

    @property
    def http(self):
        known = self.service.http
        return httpx2.AsyncClient(
            base_url=known.base_url, headers=known.headers, timeout=150, trust_env=False
        )

    def set_clock(self, at):
        """It runs on by itself, and is never put back."""
        self._offset = max(self._offset, at - time.time())
        with self._file.open("r+b") as file:
            file.write(struct.pack("d", self._offset))

    async def start(self):
        await asyncio.to_thread(self.service.up)

    async def kill(self):
        await asyncio.to_thread(self.service.kill_everything)


def main(minutes="1"):
    with tempfile.TemporaryDirectory() as name, SimulatedProvider() as sim, Outside() as outside:
        folder = Path(name)
        with Service(folder, merge(sim.config(), example_config(folder, outside)), tools=None) as service:
            figures = asyncio.run(Week(Shop(service), folder, sim, outside).live(60 * int(minutes)))
            service.home.log.unlink()
    print("| | |\n|---|---|", *(f"| {name} | {figure} |" for name, figure in figures.items()), sep="\n")


if __name__ == "__main__":
    main(*sys.argv[1:])
