"""`tuppence replay`, on runs made up here."""

import gzip
import json
from xml.etree import ElementTree

import pytest
from typer.testing import CliRunner

from tuppence.cli.main import app
from tuppence.core.errors import InvalidRequest

TOOLS = [{"type": "function", "function": {"name": "bash", "parameters": {"type": "object"}}}]


def recorded(steps, same=False):
    messages = [
        {"role": "system", "content": "Be careful."},
        {"role": "user", "content": "Mend order AB-1234."},
    ]
    for n in [0] * steps if same else range(steps):
        function = {"name": "bash", "arguments": json.dumps({"command": f"cat file_{n}.py"})}
        messages += [
            {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "function": function}]},
            {"role": "tool", "tool_call_id": "c", "content": f"the text of part {n}\n" * 150},
        ]
    return {
        "id": f"run-{steps}",
        "tools": TOOLS,
        "messages": [*messages, {"role": "assistant", "content": "Done."}],
    }


@pytest.fixture
def replay(tmp_path, monkeypatch):
    monkeypatch.setenv("TUPPENCE_HOME", str(tmp_path / "home"))

    def run(data, *flags):
        (path := tmp_path / "runs <&>.jsonl").write_bytes(data if isinstance(data, bytes) else data.encode())
        return CliRunner().invoke(app, ["replay", str(path), *flags], catch_exceptions=False).stdout

    return run


def test_a_long_run_costs_less_than_with_perfect_caching_and_keeps_its_facts(replay):
    report = json.loads(replay(json.dumps(recorded(60)), "--json"))
    ratios = {stage["name"]: stage["ratio"] for stage in report["stages"]}
    assert ratios["no_cache"] > 5 and ratios["tail_cache"] == 1 and ratios["duplicate_read"] >= 1
    (run,) = report["runs"]
    assert report["ratio"] < 0.75 and run["compactions"] and run["facts"] and not run["facts_lost"]


def test_it_says_where_a_guard_would_stop_and_what_it_cannot_show(replay, tmp_path):
    printed = replay(json.dumps(recorded(30, same=True)), "--chart", str(tmp_path / "chart.svg"))
    assert "Guards would stop 1 run" in printed and "cannot show task success" in printed
    assert "runs <&>.jsonl" in "".join(ElementTree.parse(tmp_path / "chart.svg").getroot().itertext())


@pytest.mark.parametrize(
    "saved",
    [
        lambda line: gzip.compress(line.encode()),
        lambda line: f"\ufeff{line}\r\n\r\n",
        lambda line: line.replace('"role": "user"', '"role": "User"'),
    ],
)
def test_a_file_gives_the_same_result_however_it_was_saved(replay, saved):
    line = json.dumps(recorded(5))
    assert replay(saved(line), "--json") == replay(line, "--json")


def test_a_bad_line_is_named_and_the_others_count(replay):
    report = json.loads(replay(f'{{"messages": 3}}\n{json.dumps(recorded(2))}\n{{', "--json"))
    assert len(report["runs"]) == 1 and [problem[:6] for problem in report["problems"]] == [
        "line 1",
        "line 3",
    ]
    with pytest.raises(InvalidRequest, match="holds no run"):
        replay("")
