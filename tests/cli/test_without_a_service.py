"""Commands that must answer, or name what is wrong, without starting Ray."""

import socket
import sys

import pytest

from harness import Service
from tuppence.cli.output import without_controls
from tuppence.store.database import open_database


@pytest.fixture
def service(tmp_path):
    with Service(tmp_path, {"profiles": {"shop": {}}}, tools=None) as service:
        yield service


def assert_refused(result, cause):
    lines = [line for line in result.stderr.splitlines() if not line.startswith("Starting")]
    assert (result.returncode, result.stdout, len(lines)) == (2, "", 1), result.stderr
    assert cause in lines[0]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["run", "  "], "prompt: is empty"),
        (["run"], "Missing argument"),
        (["run", "x", "--budget", "-1"], "budget_usd: should be greater than or equal to 0"),
        (["run", "x", "--budget", "a lot"], "budget_usd"),
        (["run", "x", "--profile", "shpo"], "did you mean 'shop'"),
        (["quote", "x", "--profile", "shpo"], "did you mean 'shop'"),
        (["chat", "--profile", "shpo"], "did you mean 'shop'"),
        (["batch", "in.csv", "--out", "out.csv", "--profile", "shpo"], "did you mean 'shop'"),
        (["run", "x", "--tier", "best"], "'frontier'"),
        (["run", "x", "--file", "song.mp3"], "song.mp3 is binary"),
        (["run", "x", "--file", "huge.txt"], "over the limit of 2,000,000 bytes"),
        (["run", "x", "--file", "absent.txt"], "No such file"),
        (["run", "x", "--workspace", "absent"], "'absent' does not exist"),
        (["run", "x", "--config", "absent.yaml"], "absent.yaml: cannot be read"),
        (
            ["--config", "wrong.yaml", "up"],
            "wrong.yaml: budget.dayly_usd: unknown key; did you mean 'daily_usd'?",
        ),
        (["show", "nothing"], "there is no task 'nothing'"),
        (["resume", "nothing"], "there is no task 'nothing'"),
    ],
)
def test_bad_usage_gets_one_line_and_exit_2(service, tmp_path, arguments, cause):
    (tmp_path / "song.mp3").write_bytes(b"ID3\0\0\1")
    (tmp_path / "huge.txt").write_text("x" * 2_000_001)
    (tmp_path / "wrong.yaml").write_text("budget: {dayly_usd: 1}")
    assert_refused(service.cli(*arguments, cwd=tmp_path), cause)
    assert not service.home.database.exists()


def test_a_busy_port_is_named(service):
    with socket.create_server(("127.0.0.1", service.port)):
        assert_refused(
            service.cli("run", "x"), f"server.port: 127.0.0.1:{service.port}: address already in use"
        )


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("import absent_module", "tools.py:1"),
        ("from tuppence import tool\n@tool\ndef stock(): 'Stock.'", "did you mean 'stock'"),
    ],
)
def test_a_fault_in_the_tools_is_named(service, tmp_path, source, cause):
    (tmp_path / "tools.py").write_text(source)
    service.configure({"tools": {"python": ["tools.py"]}, "profiles": {"shop": {"tools": ["stok"]}}})
    assert_refused(service.cli("up"), cause)


def test_a_home_that_has_lost_its_database_does_not_start(service):
    (service.home.path / "initialised").touch()
    assert_refused(service.cli("up", "--foreground"), "would reset the budget")


def test_damage_deep_in_the_database_stops_the_start_and_gives_no_reader_a_traceback(service):
    open_database(service.home.database).close()
    data = service.home.database.read_bytes()
    service.home.database.write_bytes(data[:4096] + b"\xff" * 8192 + data[12288:])
    assert_refused(service.cli("up"), "tuppence restore")
    assert "Traceback" not in service.cli("tasks").stderr + service.cli("budget").stderr


def test_init_writes_a_config_that_loads_and_never_overwrites_one(service):
    del service.env["TUPPENCE_CONFIG"]
    assert service.cli_json("init")["tiers"]["local"] == ["embedded"]
    service.home.default_config.write_text("budget: {daily_usd: 5}")
    assert not service.cli_json("init")["created"]
    assert service.cli_json("budget")["cap_usd"] == "5.00"
    assert service.cli_json("tasks") == {"tasks": [], "next": None}


def test_the_command_line_imports_neither_ray_nor_an_sdk(service):
    script = "import sys, tuppence.cli.main; print({'ray', 'anthropic', 'openai', 'genai_prices'} & set(sys.modules))"
    assert service.run(sys.executable, "-c", script).stdout == "set()\n"


def test_text_cannot_steer_the_terminal():
    assert without_controls("a\x1b[2Jb\rc\r\n\td") == "a\ufffd[2Jb\ufffdc\n\td"
