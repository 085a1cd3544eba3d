"""How the commands read their options."""

import json
import tomllib
from pathlib import Path
from types import SimpleNamespace

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from tuppence.cli import tasks
from tuppence.cli.main import app
from tuppence.core.errors import InvalidRequest
from tuppence.features.lessons import commands


def parameters(command):
    yield from ((command.name, parameter) for parameter in command.params)
    for subcommand in getattr(command, "commands", {}).values():
        yield from parameters(subcommand)


def cli(*arguments):
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def test_every_option_and_argument_has_help():
    assert [(name, each.name) for name, each in parameters(get_command(app)) if not each.help] == []


def test_the_version_is_the_packages():
    project = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]
    result = cli("--version")
    assert (result.exit_code, result.stdout) == (0, f"tuppence {project['version']}\n")


def test_every_flag_is_in_lower_case():
    """Typer renames an option after a metavar that spells its name."""
    flags = [flag for _, each in parameters(get_command(app)) for flag in each.opts if flag.startswith("-")]
    assert "--file" in flags and [flag for flag in flags if flag != flag.lower()] == []


@pytest.mark.parametrize("group", ["keys", "lessons"])
@pytest.mark.parametrize("rest", [["--json"], ["--json", "list"], ["list", "--json"]])
def test_json_counts_on_either_side_of_a_subcommand(group, rest):
    assert json.loads(cli(group, *rest).stdout) == {group: []}


@pytest.mark.parametrize("rest", [["--status", "Rejected", "list"], ["list", "--status", "Rejected"]])
def test_so_does_a_filter(monkeypatch, rest):
    asked = []
    monkeypatch.setattr(commands, "list_lessons", lambda _, status: asked.append(status) or [])
    cli("lessons", *rest)
    assert asked == ["rejected"]


@pytest.mark.parametrize("day", ["31/01/2026", "2026-01", "January", "9" * 30 + "-01-31"])
def test_a_day_that_cannot_be_read_is_bad_usage(day):
    result = cli("report", "--since", day)
    assert result.exit_code == 2 and "write it year first" in result.stderr


@pytest.mark.parametrize("verb", ["approve", "deny"])
def test_an_answer_goes_to_the_service_as_it_is(monkeypatch, verb):
    sent = []
    client = SimpleNamespace(send=lambda operation: sent.append(operation) or SimpleNamespace(id="a1"))
    monkeypatch.setattr(tasks, "reach", lambda: client)
    monkeypatch.setattr(tasks, "_seen", lambda _: 0)
    assert cli(verb, "a1", "--message", "Only once.", "--detach").stdout == "a1\n"
    assert [(each.path, json.loads(each.body)["message"]) for each in sent] == [
        (f"/v1/tasks/a1/{verb}", "Only once.")
    ]


def test_the_routers_reports_need_no_service():
    assert json.loads(cli("router", "stats", "--json").stdout)["records"] == []
    assert json.loads(cli("shadow", "--days", "3", "--json").stdout)["days"] == 3


def test_messages_are_not_both_retried_and_dismissed():
    with pytest.raises(InvalidRequest, match="not both"):
        cli("alerts", "--retry", "--dismiss")
