"""A wave on the real service, through the loss of each actor that it depends on."""

import math
from decimal import Decimal

import pytest

from harness import Service, eventually

pytestmark = pytest.mark.service


def test_a_wave_outlives_its_loop_the_supervisor_and_the_ledger(tmp_path, sim):
    sim.slow.takes_s = math.inf
    with Service(tmp_path, sim.config(api="anthropic") | {"search": {"model": None}}, tools=None) as service:
        service.up()
        task_id = service.cli("run", "--deadline", "2h", "--detach", "Summarise this.").stdout.strip()
        eventually(lambda: sim.slow.jobs)
        actors = service.actors()
        for name in ("Loop-1", "Supervisor", "Ledger"):
            actors[name].kill()
        eventually(lambda: service.health() == 200, 120)
        assert Decimal(service.budget()["held_usd"]) > 0
        sim.slow.takes_s = 0
        eventually(lambda: service.wait(task_id)["status"] == "done", 120)
        print(service.cli("show", task_id).stdout)
        assert (len(sim.slow.jobs), Decimal(service.budget()["spent_usd"])) == (1, sim.bill_usd)
