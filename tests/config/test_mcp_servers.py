import json
import pickle
from pathlib import Path

import pytest
import yaml

from tuppence.core.errors import ConfigError
from tuppence.service.differences import differences, fingerprint, restart_variables

TOKEN = "nt_4f9a8b7c6d5e"
FILE = {
    "globalShortcut": "",
    "mcpServers": {
        "notes": {
            "type": "stdio",
            "command": "./bin/notes",
            "args": ["--port", 80, "${DATA:-data}", "~/notes"],
            "env": {"NOTES_TOKEN": "${env:MINE}", "DEBUG": True},
            "disabled": False,
            "autoApprove": ["add"],
            "timeout": 60000,
        },
        "My Wiki": {"type": "streamable-http", "serverUrl": "https://wiki.example/mcp", "headers": None},
        "old": {"url": "https://old.example/sse", "disabledTools": ["wipe"]},
        "line": {"command": "npx -y 'some server'"},
        "off": {"command": "${NOT_SET}", "disabled": True},
        "off too": {"command": "x", "enabled": False},
    },
}
TEXT = json.dumps(FILE, indent=2)


@pytest.fixture
def from_file(load, tmp_path):
    def from_file(data, **env):
        (tmp_path / "mcp").mkdir(exist_ok=True)
        (tmp_path / "mcp/servers.json").write_bytes(data.encode() if isinstance(data, str) else data)
        return load("mcp_servers: mcp/servers.json", **{"MINE": TOKEN} | env)

    return from_file


@pytest.mark.parametrize(
    "data",
    [
        TEXT,
        TEXT.replace("\n", "\r\n").encode("utf-8-sig"),
        TEXT.encode("utf-16"),
        TEXT.replace("mcpServers", "servers").replace('"command"', '"Command"'),
        json.dumps(FILE["mcpServers"]),
    ],
    ids=["clean", "bom", "utf-16", "vs code", "bare"],
)
def test_another_clients_file_is_read(from_file, tmp_path, data):
    settings, folder = from_file(data), tmp_path / "mcp"
    servers = settings.mcp.servers
    transports = {server.label: server.transport for server in servers.values()}
    assert transports == {"My_Wiki": "http", "line": "stdio", "notes": "stdio", "old": "sse"}
    notes = servers["notes"]
    assert notes.argv == (str(folder / "bin/notes"), "--port", "80", "data", str(Path.home() / "notes"))
    assert (notes.cwd, notes.env, notes.timeout_s) == (folder, {"NOTES_TOKEN": TOKEN, "DEBUG": "true"}, 60)
    assert (servers["line"].argv, servers["old"].without) == (("npx", "-y", "some server"), ("wipe",))
    assert settings.secrets["MINE"] == TOKEN and TOKEN not in repr(settings) and not settings.warnings


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('{\n"mcpServers": {},\n}', "line 3.*trailing commas"),
        ('{"mcpServers": {"a": {}, "a": {}}}', "'a' is given twice"),
        ('{"mcpServers": []}', "should hold"),
        ('{"command": "x"}', "should hold"),
        (b'{"caf\0": {}}', "not UTF-8"),
        ("[" * 100_000, "nested too deeply"),
        (" " * 1_000_001, "over the limit"),
    ],
    ids=range(7),
)
def test_a_bad_file_is_named_with_its_cause(from_file, data, cause):
    with pytest.raises(ConfigError, match=f"mcp_servers: .*servers.json: .*{cause}"):
        from_file(data)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mcp_servers: gone.json", "gone.json: cannot be read"),
        ("mcp_servers: [a]", "mcp_servers: should hold servers by name"),
        ("web: {allow_private: 'http://wiki.lan'}", "web.allow_private: should list hosts"),
        ("web: {allow_private: 10.0.0.300}", "web.allow_private: should list hosts"),
    ],
)
def test_a_bad_section_is_refused(load, text, cause):
    with pytest.raises(ConfigError, match=cause):
        load(text)


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (None, "a command or a url"),
        ({"disabled": False}, "a command or a url"),
        ({"command": "x", "url": "http://a"}, "either a command or a url"),
        ({"comand": "x"}, "did you mean 'command'"),
        ({"command": "x", "efect": "dangerous"}, "did you mean 'effect'"),
        ({"command": "x", "effects": {"a": "risky"}}, "effects.a: should be 'read'"),
        ({"command": "x", "args": "-y"}, "args: should be a list"),
        ({"command": "x", "type": "http"}, "type: should be"),
        ({"command": "x", "args": ["${A}", "${B}"]}, "A and B are not set"),
        ({"command": "x", "args": ["${input:key}"]}, "write ${NAME}"),
        ({"command": "x", "env": {"K": "${OPENAI_API_KEY}"}}, "OPENAI_API_KEY is never given"),
        ({"url": "http://a/${TUPPENCE_TOKEN}"}, "TUPPENCE_TOKEN is never given"),
        ({"url": "http://a", "oauth": {"issuer": "a.example"}}, "oauth.issuer: should be an address"),
        ({"url": "http://a", "oauth": {"client_secret": "${OPENAI_API_KEY}"}}, "is never given"),
        ({"url": f"wiki.example/?key={TOKEN}"}, "url: should be an address"),
        ({"url": "http://a", "headers": {"X-Key": f"{TOKEN}\nHost: b"}}, "headers.X-Key: holds characters"),
    ],
)
def test_a_bad_entry_is_skipped_with_a_warning(load, entry, cause):
    text = yaml.safe_dump({"mcp_servers": {"bad": entry, "good": {"command": "x"}}})
    settings = load(text, OPENAI_API_KEY=TOKEN)
    [warning] = settings.warnings
    assert warning.startswith("mcp_servers.bad is skipped: ") and cause in warning and TOKEN not in warning
    assert [*settings.mcp.servers] == ["good"]


@pytest.mark.parametrize(
    ("entry", "signs_in"),
    [
        ({}, True),
        ({"oauth": True, "headers": {"X-Team": "7"}}, True),
        ({"oauth": {"callbackPort": 8080}, "auth": {"CLIENT_ID": "of another client"}}, True),
        ({"oauth": False}, False),
        ({"oauth": {"enabled": False}}, False),
        ({"headers": {"authorization": "Bearer x"}}, False),
        ({"url": "https://me:word@a.example/mcp"}, False),
    ],
)
def test_a_remote_server_takes_a_sign_in_unless_it_has_a_key(load, entry, signs_in):
    settings = load(yaml.safe_dump({"mcp_servers": {"a": {"url": "https://a.example/mcp"} | entry}}))
    assert (pickle.loads(pickle.dumps(settings.mcp)).servers["a"].oauth is not None) == signs_in


@pytest.mark.parametrize(
    ("entry", "secret"),
    [
        ({"command": "x", "env": {"API_KEY": TOKEN}}, True),
        ({"command": "x", "env": {"HEADERS": json.dumps({"Authorization": f"Bearer {TOKEN}"})}}, True),
        ({"command": "x", "args": ["--api-key", TOKEN]}, True),
        ({"command": "x", "args": [f"--token={TOKEN}"]}, True),
        ({"command": "x", "args": [f"postgres://me:{TOKEN}@db/shop"]}, True),
        ({"url": f"https://a.example/mcp?v=1&apiKey={TOKEN}"}, True),
        ({"url": "https://a.example/mcp", "headers": {"Authorization": "Bearer ${THING}"}}, True),
        ({"command": "x", "env": {"REPOSITORY": "${THING}", "PAGE_ID": "0123456789abcdef" * 2}}, False),
        ({"command": "x", "args": ["--folder", "${THING}"], "env": {"CREDENTIALS": __file__}}, False),
    ],
)
def test_secrets_are_told_from_other_values(load, entry, secret):
    settings = load(yaml.safe_dump({"mcp_servers": {"s": entry}}), THING=TOKEN)
    assert TOKEN in settings.secrets.values() if secret else settings.mcp.secrets == {}
    assert TOKEN not in repr(settings)


def test_a_stray_entry_or_an_awkward_name_spoils_nothing(from_file, load):
    setup = from_file('{"mcpServers": {"_note": "Ours", "a": {"command": "x"}}}').mcp
    assert ([*setup.servers], [*setup.skipped]) == (["a"], ["_note"])
    assert [*load("mcp_servers: {servers: {command: x}}").mcp.servers] == ["servers"]


def test_a_change_in_the_file_or_a_variable_is_a_difference(from_file):
    before = fingerprint(from_file(TEXT))
    assert differences(before, fingerprint(from_file(json.dumps(FILE)))) == []
    assert differences(before, fingerprint(from_file(TEXT.replace("wipe", "drop")))) == ["mcp_servers.old"]
    assert differences(before, fingerprint(from_file(TEXT, MINE="other"))) == ["$MINE"]
    assert restart_variables(from_file(TEXT), {"MINE": "new", "OTHER": "x"}, ()).keys() & {
        "MINE",
        "OTHER",
    } == {"MINE"}


EXAMPLES = sorted((Path(__file__).parents[2] / "examples/mcp").glob("*.yaml"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_each_example_loads_and_hides_its_key(load, example):
    [variable] = load(example.read_text()).mcp.variables
    settings = load(example.read_text(), **{variable: TOKEN})
    assert len(settings.mcp.servers) == 1 and settings.secrets[variable] == TOKEN
