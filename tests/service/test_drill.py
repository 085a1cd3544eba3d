"""`tuppence drill`, as a user runs it."""

import json
import os
import re
import signal
import subprocess
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import psutil
import pytest

from harness import BIN, Service, eventually, survivors
from rig import KEY

pytestmark = pytest.mark.service

TELLTALE = "from pathlib import Path\nPath(__file__).with_name('imported').touch()\n"


class Drill:
    """Notes the processes and the scratch folder of a drill while it runs."""

    def __init__(self, env, *arguments):
        self.process = psutil.Popen(
            [BIN / "tuppence", "drill", *arguments],
            env=env,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.family = set()
        self.environment = {}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        with suppress(psutil.NoSuchProcess):
            self.process.terminate()
            self.process.wait(60)

    def look(self):
        with suppress(psutil.Error):
            self.family |= {*self.process.children(recursive=True)}
            for child in self.process.children():
                if "tuppence.serve.process.main" in child.cmdline():
                    self.environment = child.environ() or self.environment
        return self.process.poll() is not None

    def finish(self):
        while True:
            self.look()
            with suppress(subprocess.TimeoutExpired):
                self.stdout, self.stderr = self.process.communicate(timeout=0.5)
                break
        print(self.stderr, self.stdout)
        assert "Traceback" not in self.stderr
        assert self.family and survivors(self.family) == []
        assert not Path(self.environment["TUPPENCE_HOME"]).parent.exists()
        return self.process.returncode


def test_a_drill_follows_the_users_limits_and_touches_nothing_of_theirs(tmp_path, sim):
    config = sim.config(api="openai-responses") | {
        "budget": {"daily_usd": 0.75},
        "retries": {"base_s": 0.5, "max_s": 2},
        "policies": {"guards": False},
        "profiles": {"shop": {"tools": ["stock"], "max_steps": 1000, "budget_usd": 5}},
    }
    with Service(tmp_path, config, tools=TELLTALE) as user:
        before = sorted(tmp_path.rglob("*"))
        with Drill(user.env, "--json") as drill:
            assert drill.finish() == 0
        assert sorted(tmp_path.rglob("*")) == before
    assert sim.requests == [] and KEY not in drill.environment.values()

    report = json.loads(drill.stdout)
    outage, crash, runaway = report["scenes"]
    assert report["simulation"] and report["promises_kept"] and report["cap_usd"] == "0.75"
    assert outage["happened"][-1] == "5 of 5 tasks: done, by small."
    assert crash["happened"][-1] == "3 of 3 tasks: done, by small."
    assert [(scene["writes"], scene["repeated_writes"]) for scene in (outage, crash)] == [(5, 0), (2, 0)]
    assert all(Decimal(scene["presumed_usd"]) > 0 for scene in (outage, crash))
    # With the guards off, only the day's cap stops the profile's runaway.
    assert runaway["paid_calls"] > 50 and "the day's budget" in runaway["happened"][-1]
    assert Decimal("0.40") < Decimal(report["bill_usd"]) <= Decimal(report["ledger_usd"]) <= Decimal("0.75")


def test_with_no_config_and_no_key_it_uses_the_default_prices_and_the_guards_stop_the_runaway(tmp_path):
    with Drill(os.environ | {"TUPPENCE_HOME": str(tmp_path / "home")}) as drill:
        assert drill.finish() == 0
    assert not (tmp_path / "home").exists()
    assert "simulation" in drill.stderr and "A crash (2 of 3)" in drill.stderr
    for words in ("Nothing was spent", "default cloud tiers", "A person was asked", "Every promise was kept"):
        assert words in drill.stdout
    calls = re.findall(r"for (\d+) calls, stopped", drill.stdout)
    assert len(calls) == 2 and max(map(int, calls)) <= 6


@pytest.mark.parametrize(("number", "processes"), [(signal.SIGINT, 8), (signal.SIGTERM, 1)])
def test_an_interrupted_drill_leaves_nothing(number, processes):
    with Drill(os.environ) as drill:
        eventually(lambda: drill.look() or (drill.environment and len(drill.family) >= processes))
        drill.process.send_signal(number)
        assert drill.finish() != 0 and drill.stdout == ""
