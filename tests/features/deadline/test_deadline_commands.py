"""`run`, `quote`, `batch` and the client, against the real HTTP app."""

import csv
import math
import subprocess
from decimal import Decimal

import pytest

from harness import BIN, eventually
from served_rig import ServedRig
from tuppence import Client
from tuppence.features.deadline import courier

ROWS = 40


@pytest.fixture
def service(tmp_path, sim):
    config = sim.config(api="anthropic") | {"search": {"model": None}, "budget": {"daily_usd": 50}}
    with ServedRig(tmp_path, config, tools=None) as service:
        yield service


def test_run_and_the_client_wait_for_the_answer_and_a_quote_says_what_that_saves(service, sim):
    task = service.cli_json("run", "--deadline", "2h", "Summarise this: all is well.")
    assert (task["status"], task["calls"][0]["route"]) == ("done", "batch")
    with Client(home=service.home.path) as client:
        assert client.run("Summarise that.", deadline_s=7200).calls[0].route == "batch"
        at_once, waiting = (client.quote("Summarise that.", deadline_s=each) for each in (None, 7200))
    assert (at_once.waiting.is_taken, waiting.waiting.is_taken) == (False, True)
    assert float(waiting.expected_usd) == pytest.approx(float(at_once.expected_usd) / 2, rel=0.01)
    assert at_once.expected_usd > Decimal("1.5") * Decimal(task["cost_usd"])


def test_a_batch_waits_whole_and_can_be_cancelled_and_taken_up_again(service, sim, monkeypatch):
    (file := service.folder / "in.csv").write_text(
        "prompt\n" + "".join(f"r{n:04} summarise\n" for n in range(ROWS))
    )
    command = ("batch", file, "--out", out := service.folder / "out.csv", "--kind", "summarise")
    sim.slow.takes_s, sim.slow.runs_anyway = math.inf, 0.25
    monkeypatch.setattr(courier, "QUIET_S", 60)
    arguments = [BIN / "tuppence", *command, "--deadline", "12h"]
    with subprocess.Popen(arguments, env=service.env, stderr=subprocess.PIPE, text=True) as running:
        eventually(lambda: service.http.get("/v1/service").json()["waiting"] == ROWS)
        monkeypatch.setattr(courier, "QUIET_S", 0)
        eventually(lambda: sim.slow.jobs)
        assert service.cli(*command, "--cancel").returncode == 0
        said = running.communicate()[1]
    assert "Waiting for the batch route saves about $" in said
    assert "the batch was cancelled" in said
    eventually(lambda: Decimal(service.budget()["held_usd"]) == 0)
    assert len(sim.requests) == ROWS / 4

    sim.slow.takes_s = 0
    again = service.cli(*command)
    assert "With --deadline 24h, waiting for the batch route would save about $" in again.stderr
    with out.open(encoding="utf-8-sig") as results:
        assert [row["answer"] for row in csv.DictReader(results)] == [f"Re: r{n:04}" for n in range(ROWS)]
    assert len(sim.requests) == ROWS
    assert Decimal(service.budget()["spent_usd"]) == sim.bill_usd


def test_a_schedules_task_can_wait(service):
    task = {"prompt": "Summarise the night.", "deadline_s": 7200}
    service.http.post(
        "/v1/schedules", json={"name": "digest", "every_s": 86_400, "task": task}
    ).raise_for_status()
    task_id = service.http.post("/v1/schedules/digest/run").raise_for_status().json()["id"]
    with Client(home=service.home.path) as client:
        assert [call.route for call in client.wait(task_id).calls] == ["batch"]
