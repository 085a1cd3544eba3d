import asyncio
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import psutil
import pytest

from tuppence.core.calls import Loading, Prompt
from tuppence.core.messages import UserMessage
from tuppence.local.embedded.engine import EmbeddedEngine


def make(model, tmp_path):
    return EmbeddedEngine(str(model), quantize=None, context_tokens=512, cache_dir=tmp_path / "cache")


def ask(engine, text="Hi", on_progress=lambda _: None):
    return engine.complete(Prompt("", (UserMessage(text),)), 8, on_progress)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A model hub on loopback that answers every request with its `status`."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.server.requests += 1
            self.send_error(self.server.status)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.requests, server.status = 0, 404
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        monkeypatch.delenv("HF_HUB_OFFLINE", raising=False)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "cause"), [(404, "bad_request"), (401, "bad_request"), (503, "unreachable")]
)
async def test_a_refusal_from_the_hub_names_the_model_and_the_fix(hub, tmp_path, status, cause):
    hub.status = status
    failure = await ask(make("acme/tiny", tmp_path))
    assert failure.cause == cause
    assert "acme/tiny" in failure.detail
    assert "embedded.model" in failure.detail
    assert "\n" not in failure.detail


async def test_concurrent_callers_share_one_attempt_and_a_later_call_tries_again(hub, tmp_path):
    engine, seen = make("acme/tiny", tmp_path), [[], [], []]
    failures = await asyncio.gather(*(ask(engine, on_progress=events.append) for events in seen))
    assert [failure.cause for failure in failures] == ["bad_request"] * 3
    assert all(isinstance(events[0], Loading) for events in seen)
    shared = hub.requests
    await ask(engine)
    assert hub.requests == 2 * shared > 0


async def test_a_cached_model_never_reaches_the_hub(hub, tmp_path):
    repo, commit = tmp_path / "hub/models--acme--tiny", "a" * 40
    (repo / "snapshots" / commit).mkdir(parents=True)
    (repo / "refs").mkdir()
    (repo / "refs/main").write_text(commit)
    for name in ("config.json", "tokenizer.json", "model.safetensors"):
        (repo / "snapshots" / commit / name).write_text("{}")
    failure = await ask(make("acme/tiny", tmp_path))
    assert failure.cause == "bad_request"
    assert failure.detail.startswith("Cannot load acme/tiny")
    assert "\n" not in failure.detail
    assert hub.requests == 0


async def test_a_missing_or_empty_folder_is_named_and_leaves_no_process(tmp_path):
    before = set(psutil.Process().children())
    engine = make(tmp_path / "model", tmp_path)
    assert "does not exist" in (await ask(engine)).detail
    (tmp_path / "model").mkdir()
    assert "has no config.json" in (await ask(engine)).detail
    assert set(psutil.Process().children()) <= before


async def test_a_huge_prompt_is_refused_before_anything_loads(tmp_path):
    failure = await ask(make(tmp_path / "absent", tmp_path), "word " * 100_000)
    assert failure.cause == "too_long"
    assert not (tmp_path / "cache").exists()
