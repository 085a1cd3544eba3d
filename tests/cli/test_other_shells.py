"""Commands from a shell whose variables are not the running service's."""

import json
import os
import signal
import socket
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from served_rig import ServedRig
from tuppence.cli.connection import connect
from tuppence.config.home import Home
from tuppence.config.loader import merge
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError
from tuppence.doctor.commands import examine
from tuppence.service.differences import fingerprint
from tuppence.service.record import Record
from tuppence.service.variables import stand_ins

KEY, URL = "ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL"
HERE, THERE = "http://127.0.0.1:1", "http://127.0.0.1:2"
ENV = {KEY: "first-key", URL: HERE, "BOT": "bot-token", "NOTES": "notes-token", "WIKI": HERE, "PATH": "/opt"}
TOOLS = "from tuppence import tool\n@tool\ndef stock(): 'Stock.'\n"
CONFIG = {
    "telegram": {"users": [1], "token_env": "BOT"},
    "tools": {"python": ["tools.py"]},
    "mcp_servers": {
        "notes": {"command": "notes", "env": {"TOKEN": "${NOTES}", "PATH": "${PATH}"}},
        "wiki": {"url": "${WIKI}/mcp"},
    },
}


class BusyService(HTTPServer):
    """Notes what it is asked to restart with, and refuses. Its record names the test's own process."""

    def __init__(self, folder):
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                restarts.append(json.loads(self.rfile.read(int(self.headers["Content-Length"])))["env"])
                self.send_response(409)
                self.end_headers()
                self.wfile.write(b'{"error": {"type": "conflict", "message": "busy"}}')

        super().__init__(("127.0.0.1", 0), Handler)
        self.restarts = restarts = []
        self.home, self.path, self.tools = Home.default(), folder / "mine.yaml", folder / "tools.py"
        self.tools.write_text(TOOLS)
        self.configure({})
        self.record = replace(
            Record.of_this_process(),
            ready=True,
            url=f"http://127.0.0.1:{self.server_port}",
            config=str(self.path),
            fingerprint=fingerprint(load_settings(self.home, self.path, ENV)),
            variables=stand_ins(ENV),
        )
        self.record.write(self.home)

    def configure(self, changes):
        self.path.write_text(yaml.safe_dump(merge(CONFIG | {"server": {"port": self.server_port}}, changes)))

    def refuse_reload(self, *_):
        self.record = replace(self.record, reloads=self.record.reloads + 1)
        self.record.write(self.home)

    def changes_asked(self):
        with pytest.raises(ConfigError, match="is running tasks"):
            connect()
        [env] = self.restarts
        assert env.pop("TUPPENCE_CONFIG") == str(self.path)
        return {name: value for name, value in env.items() if value != ENV.get(name)}


@pytest.fixture
def service(tmp_path):
    with BusyService(tmp_path) as service:
        threading.Thread(target=service.serve_forever, args=(0.01,), daemon=True).start()
        before = signal.signal(signal.SIGHUP, service.refuse_reload)
        yield service
        signal.signal(signal.SIGHUP, before)
        service.shutdown()


@pytest.fixture
def export(monkeypatch):
    return lambda variables: [monkeypatch.setenv(name, value) for name, value in variables.items()]


@pytest.mark.parametrize(
    "shell", [{}, {KEY: " "}, {KEY: ENV[KEY]}, {URL: THERE}, {"BOT": ENV["BOT"]}, {"HTTPS_PROXY": THERE}]
)
def test_what_a_shell_lacks_changes_nothing(service, export, shell, capsys):
    export(shell)
    connect().close()
    assert (service.restarts, service.record.reloads) == ([], 0)
    assert (f"{URL} is ignored" in capsys.readouterr().err) == (URL in shell)


@pytest.mark.parametrize(
    ("shell", "changes"),
    [
        ({"OPENAI_API_KEY": "new"}, {"OPENAI_API_KEY": "new"}),
        ({"OPENAI_API_KEY": "new", URL: THERE}, {"OPENAI_API_KEY": "new"}),
        ({"NOTES": "new"}, {"NOTES": "new"}),
        ({KEY: "new", URL: HERE}, {KEY: "new"}),
        ({KEY: "new"}, {KEY: "new", URL: None}),
        ({KEY: ENV[KEY], URL: THERE}, {URL: THERE}),
    ],
)
def test_a_new_value_applies_and_a_key_stays_with_its_address(service, export, shell, changes):
    export(shell)
    assert service.changes_asked() == changes


def test_a_changed_config_restarts_it_with_its_own_keys(service):
    service.configure({"server": {"loops": 3}})
    assert service.changes_asked() == {}


def test_changed_tools_are_given_a_new_variable_that_they_name(service, export):
    export({"SHOP_DB": "db", "UNRELATED": "x"})
    service.tools.write_text(TOOLS + "import os\nprint(os.environ['SHOP_DB'])")
    assert service.changes_asked() == {"SHOP_DB": "db"}


@pytest.mark.parametrize(
    ("changes", "source", "cause"),
    [
        ({"budgit": {}}, "", "did you mean 'budget'"),
        ({}, "def broken(:", "left as it is: .*tools.py:4"),
        ({}, "import os\nos._exit(9)", "left as it is"),
        ({"profiles": {"shop": {"tools": ["Raed"]}}}, "", "left as it is: .*Raed"),
        ({"alerts": {"webhook_url_env": "HOOK"}}, "", "HOOK is not set"),
    ],
)
def test_it_is_not_stopped_for_a_start_that_would_fail(service, changes, source, cause):
    service.configure(changes)
    service.tools.write_text(TOOLS + source)
    with pytest.raises(ConfigError, match=cause):
        connect()
    assert service.restarts == []


def test_it_is_not_moved_to_a_taken_port(service):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(ConfigError, match="already in use"):
        service.configure({"server": {"port": taken.getsockname()[1]}})
        connect()
    assert service.restarts == []


def test_doctor_counts_the_keys_of_the_service_whose_record_holds_none(service):
    found = [each for each in examine(service.home) if each.check in ("config", "keys", "mcp")]
    assert [each.state for each in found] == ["ok", "ok", "note", "note"]
    assert f"{KEY} in the running service" in found[1].detail
    assert not any(ENV[name] in service.home.record.read_text() for name in (KEY, "BOT", "NOTES"))


def test_commands_work_from_a_shell_with_neither_the_key_nor_the_config(tmp_path, sim):
    sim.respond = "Yes."
    (tmp_path / "in.csv").write_text("prompt\nIs it?\n")
    with ServedRig(tmp_path, sim.config() | {"profiles": {"shop": {}}}) as service:
        service.env = os.environ | {"TUPPENCE_HOME": str(service.home.path)}
        assert service.cli("run", "Is it?", "--profile", "shop").stdout == "Yes.\n"
        for command in (["quote", "Is it?"], ["batch", "in.csv", "--out", "out.csv", "--yes"], ["init"]):
            result = service.cli(*command, cwd=tmp_path)
            assert result.returncode == 0, result.stderr
