import json
import resource
import sqlite3
import threading
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import yaml

from tuppence.config.home import Home
from tuppence.config.loader import load_config
from tuppence.config.resolver import load_settings
from tuppence.doctor import machine
from tuppence.doctor.database import database
from tuppence.doctor.embedded import embedded
from tuppence.doctor.servers import servers
from tuppence.doctor.weights import weights_bytes
from tuppence.store.database import open_database

PAGE = 4096


@pytest.fixture
def home(tmp_path):
    home = Home(tmp_path)
    with closing(open_database(home.database)) as db:
        db.execute("CREATE TABLE filler (words TEXT)")
        db.executemany("INSERT INTO filler VALUES (?)", [("x" * 3000,)] * 10)
    return home


def files_of(home):
    return {path.name: path.read_bytes() for path in home.path.iterdir()}


@pytest.mark.parametrize(
    "harm",
    [
        lambda data: b"not a database!!" + data[16:],
        lambda data: data[:44] + b"\xff" * 4 + data[48:],
        lambda data: data[: -5 * PAGE] + b"\xff" * PAGE + data[-4 * PAGE :],
        lambda data: data[: 9 * PAGE] + bytes(PAGE) + data[10 * PAGE :],
        lambda data: data.replace(b"CREATE TABLE filler", b"CREATE \xff\xfeBLE filler"),
        lambda data: data[: len(data) // 2],
        lambda data: data[:-10],
        lambda data: b"",
        lambda data: data[:60] + (999).to_bytes(4) + data[64:],
    ],
    ids=["header", "format", "page", "zeroes", "schema", "half", "tail", "empty", "newer"],
)
def test_a_damaged_database_is_named_and_left_as_it_is(home, harm):
    home.database.write_bytes(harm(home.database.read_bytes()))
    before = files_of(home)
    [found] = database(home)
    assert found.state == "problem" and str(home.database) in found.detail and "tuppence restore" in found.fix
    assert files_of(home) == before


def test_a_whole_database_passes_whether_closed_in_use_or_older(home):
    before = files_of(home)
    assert [each.state for each in database(home)] == ["ok"] and files_of(home) == before
    with closing(sqlite3.connect(home.database, isolation_level=None)) as db:
        db.executescript("PRAGMA user_version = 3; BEGIN IMMEDIATE; DELETE FROM filler;")
        assert [each.state for each in database(home)] == ["note"]


def listing(owner, *names, **more):
    return {"data": [{"id": name, "owned_by": owner, **more} for name in names] or None}


@pytest.mark.parametrize(
    ("provider", "wanted", "body", "state", "fix"),
    [
        ("ollama", "qwen3", listing("library", "qwen3:latest"), "ok", ""),
        ("ollama", "qwen3", listing("library", "qwen3:8b"), "problem", "`ollama pull qwen3`"),
        ("ollama", "qwen3:8b", listing("library"), "problem", "`ollama pull qwen3:8b`"),
        ("vllm", "any", listing("llamacpp", "model.gguf"), "ok", ""),
        ("llamacpp", "a/b", listing("llamacpp", "c", status={}), "problem", "`llama-server -hf a/b`"),
        ("box", "a/b", listing("vllm", "a/c"), "problem", "`vllm serve a/b`"),
        ("box", "gemma", listing("organization_owner", "qwen/qwen3"), "problem", "`lms get gemma`"),
        ("lm-studio", "qwen3", listing("", "qwen/qwen3"), "ok", ""),
        ("box", "a", listing("me", "b"), "note", "models.own.id"),
        ("box", "a", ["no list"], "ok", ""),
    ],
)
def test_a_model_that_its_server_lacks_is_named(tmp_path, provider, wanted, body, state, fix):
    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200 if self.path == "/v1/models" else 404)
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        config = {
            "providers": {
                provider: {"api": "openai-chat", "base_url": f"http://127.0.0.1:{server.server_port}/v1"}
            },
            "models": {"own": {"provider": provider, "id": wanted, "usd_per_mtok": 0}},
            "tiers": {"budget": ["own"]},
        }
        (path := tmp_path / "config.yaml").write_text(yaml.safe_dump(config))
        [found] = servers(load_settings(Home(tmp_path), path))
    assert found.state == state and fix in (found.fix or "")


@pytest.mark.parametrize(
    ("line", "limits"),
    [
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "900000000"}),
        ("4:cpu,memory:/docker/1", {"memory/memory.limit_in_bytes": "900000000"}),
    ],
)
def test_a_limit_on_a_cgroup_or_one_above_it_counts(tmp_path, line, limits):
    for name, text in {"cgroup": line, **limits}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    found = machine.memory(machine.memory_bytes(tmp_path, tmp_path))
    assert found.state == "problem" and found.detail.startswith("0.9 GB")


def test_the_default_model_needs_room_beside_the_service(tmp_path):
    settings = load_settings(Home(tmp_path), None, {})
    assert [next(embedded(settings, False, gb * 10**9)).state for gb in (2, 4)] == ["problem", "ok"]


def test_weights_are_sized_by_their_files_or_else_their_name(tmp_path):
    (tmp_path / "model.safetensors").write_bytes(bytes(1000))
    names = (
        str(tmp_path),
        "acme/Two2.5-1.7B-Instruct",
        "acme/Mix-8x7B",
        "acme/Big-30B-A3B",
        "acme/mini-4bit",
    )
    assert [*map(weights_bytes, names)] == [1000, 3.4e9, 112e9, 60e9, None]


@pytest.mark.parametrize(("limit", "states"), [(512, ["problem"]), (1024, ["note"]), (4096, [])])
def test_open_files_are_weighed_against_the_running_tasks(monkeypatch, limit, states):
    monkeypatch.setattr(resource, "getrlimit", lambda _: (256, limit))
    assert [each.state for each in machine.open_files(load_config(None, {}))] == states
