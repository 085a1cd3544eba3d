"""`tuppence schedules` and `tuppence remind`, against the real API."""

import json

import pytest
from typer.testing import CliRunner

from rig import QUICK
from served_rig import ServedRig
from tuppence.cli.main import app
from tuppence.core.errors import InvalidRequest


def test_making_steering_and_listing(tmp_path, sim, monkeypatch):
    def tuppence(*arguments):
        return CliRunner().invoke(app, arguments, catch_exceptions=False)

    with ServedRig(tmp_path, sim.config() | QUICK) as service:
        for name, value in service.env.items():
            monkeypatch.setenv(name, value)
        watch = ("--watch", "stock", "--arguments", '{"sku": "A"}', "--every", "5m", "--monthly", "$3")
        made = tuppence("schedules", "add", "Is it low?", "--name", "low", "--max-steps", "4", *watch)
        assert "every 5 min" in made.stdout and "tuppence.service" in made.stderr
        task_id = tuppence("schedules", "run", "low").stdout.strip()
        assert service.wait(task_id)["max_steps"] == 4
        assert task_id in tuppence("schedules", "show", "low").stdout
        assert "paused" in tuppence("schedules", "pause", "low").stdout
        resumed = json.loads(tuppence("schedules", "resume", "low", "--daily", "0.5", "--json").stdout)
        assert (resumed["status"], resumed["daily_usd"], resumed["monthly_usd"]) == ("active", "0.50", "3.00")
        assert resumed["task"]["wait_for_budget"]
        tuppence("schedules", "remove", "low")
        tuppence("remind", "20m", "Ring", "the", "bank")
        with pytest.raises(InvalidRequest, match="one of `cron`"):
            tuppence("schedules", "add", "When?")
    listed = tuppence("schedules")
    assert "ring-the-bank" in listed.stdout and "low" not in listed.stdout and "not running" in listed.stderr
