import os
import socket
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

import httpx
import httpx2
import pytest

from tuppence.config import network
from tuppence.config.network import client_options, proxy_for, proxy_variables
from tuppence.messaging.bot_api import BotApi
from tuppence.messaging.config import TelegramConfig
from tuppence.upkeep.traces import _Session

PROXY = "http://proxy.example:3128"
NAMES = {"gpu.shop.example": ["10.1.2.3"], "mixed.example": ["10.1.2.3", "203.0.113.9"]}


@pytest.fixture(autouse=True)
def bare(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    monkeypatch.setattr(network, "_addresses_of", lambda host: NAMES.get(host, []))


@contextmanager
def listening():
    """A server or a proxy, which notes the target of each request."""
    targets = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            targets.append(self.path)
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server.server_port, targets
        server.shutdown()


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.2", "[::1]", "192.168.1.20", "10.0.0.5", "172.20.0.2", "100.101.1.1", "[fd00::5]"),
        *("[::ffff:10.0.0.5]", "ollama", "GPU.local.", "host.docker.internal", "gpu.shop.example"),
        socket.gethostname(),
    ],
)
def test_a_nearby_host_is_reached_directly(monkeypatch, host):
    monkeypatch.setenv("ALL_PROXY", PROXY)
    assert proxy_for(f"http://{host}:11434/v1") is None


@pytest.mark.parametrize(
    "host", ["api.example", "mixed.example", "203.0.113.9", "172.32.0.1", "[2001:db8::1]"]
)
def test_an_outside_host_is_reached_by_the_proxy_unless_it_is_exempt(monkeypatch, host):
    monkeypatch.setenv("http_proxy", PROXY)
    assert (proxy_for(f"http://{host}/v1"), proxy_for(f"https://{host}/v1")) == (PROXY, None)
    monkeypatch.setenv("NO_PROXY", ".example, 203.0.113.0/24,172.32.0.1,2001:db8::/32")
    assert proxy_for(f"http://me:secret@{host}:8/v1") is None


def test_libraries_accept_the_variables_and_a_nearby_mirror_is_exempt(monkeypatch):
    variables = proxy_variables({"HTTPS_PROXY": PROXY, "HF_ENDPOINT": "http://192.168.1.9:8090"})
    assert {"192.168.1.9", "10.0.0.0/8"} <= {*variables["no_proxy"].split(",")}
    assert proxy_variables(variables) == variables
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    for library in (httpx, httpx2):
        library.Client().close()


async def _plain(url):
    async with httpx2.AsyncClient(**client_options(url)) as http:
        await http.post(url)


async def _traces(url):
    with _Session() as session:
        session.post(url)


async def _telegram(url):
    async with BotApi(TelegramConfig(base_url=url), "1:token")._requests[0] as request:
        await request.do_request(url, "POST")


@pytest.mark.parametrize("post", [_plain, _traces, _telegram])
async def test_each_client_sends_only_outside_requests_to_the_proxy(monkeypatch, post):
    with listening() as (proxy, proxied), listening() as (own, direct):
        monkeypatch.setenv("HTTP_PROXY", f"http://127.0.0.1:{proxy}")
        await post("http://outside.invalid/a")
        await post(f"http://127.0.0.1:{own}/b")
    assert (proxied, direct) == (["http://outside.invalid/a"], ["/b"])
