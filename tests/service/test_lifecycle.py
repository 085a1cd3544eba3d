import json
import subprocess
from decimal import Decimal

import pytest

from harness import BIN, Service, eventually, survivors
from rig import KEY, calls_then
from tuppence.service.record import Record
from tuppence.testing import Call

pytestmark = pytest.mark.service


def test_a_key_is_all_that_run_needs_and_the_service_follows_the_config_then_exits(tmp_path, sim):
    sim.respond = calls_then("add has no test.", Call("Grep", {"pattern": "def "}))
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "sums.py").write_text("def add(a, b): ...\n")
    with Service(tmp_path, {}, tools=None) as service:
        service.env |= {"ANTHROPIC_API_KEY": KEY, "ANTHROPIC_BASE_URL": sim.base_url("anthropic")}
        command = [BIN / "tuppence", "run", "Which functions here lack tests?", "--workspace", ".", "--json"]
        terminals = [
            subprocess.Popen(command, env=service.env, cwd=tmp_path / "project", stdout=subprocess.PIPE)
            for _ in range(2)
        ]
        tasks = [json.loads(terminal.communicate(timeout=200)[0]) for terminal in terminals]
        assert [(task["model"], task["answer"]) for task in tasks] == [
            ("claude-haiku-5-5", "add has no test.")
        ] * 2
        assert "sums.py" in sim.requests[-1].tool_results[0] and not service.home.models.exists()
        spent = sum(Decimal(task["cost_usd"]) for task in tasks)
        assert Decimal(service.budget()["spent_usd"]) == spent > 0

        old = service.processes()
        lacking = dict.fromkeys(("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "TUPPENCE_CONFIG"), "")
        quoted = service.cli("quote", "Any tests?", "--tier", "budget", env=lacking)
        assert "claude-haiku-5-5" in quoted.stdout and "Restarting" not in quoted.stderr
        assert old[0].environ()["ANTHROPIC_API_KEY"] == KEY  # A trial of changed tools runs with these.

        service.configure({"budget": {"daily_usd": 0}, "server": {"idle_exit_s": 8}})
        result = service.cli("run", "Any tests?", "--workspace", tmp_path / "project", env=lacking)
        new = service.processes()
        assert "claude-haiku-5-5" in Record.read(service.home).tiers["budget"]
        assert result.returncode == 3 and "budget.daily_usd" in result.stderr
        assert survivors(old[1:]) == [] and Decimal(service.budget()["spent_usd"]) == spent

        eventually(lambda: not survivors(new))
        assert Record.read(service.home) is None and service.cli("status").returncode == 1


@pytest.mark.model
def test_with_no_key_a_real_model_answers_and_reads_a_real_file(tmp_path):
    (tmp_path / "desk").mkdir()
    (tmp_path / "desk" / "notes.txt").write_text("Bins go out on Tuesday.\nThe door code is 4711.\n")
    with Service(tmp_path, {}, tools=None) as service:
        result = service.cli("run", "Summarise this in two sentences", "--file", "examples/support-email.txt")
        assert result.returncode == 0 and "tent" in result.stdout.lower(), result.stderr
        assert "1 step · $0" in result.stderr and "SmolLM2" in result.stderr

        result = service.cli(
            "run", "Read notes.txt and tell me the door code", "--workspace", tmp_path / "desk"
        )
        assert "4711" in result.stdout and "Read {" in result.stderr

        # Only the service's own process is killed: the rest must follow it.
        processes = service.processes()
        processes[0].kill()
        eventually(lambda: not survivors(processes))
