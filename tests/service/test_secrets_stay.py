"""On the real service: keys stay out of Ray, its traffic out of proxies, and a workspace off its import path."""

import socket
import sys

import pytest

from harness import Service
from ray_nodes import Nodes
from rig import KEY, calls_then
from tuppence.service.ports import free_port
from tuppence.testing import Call

pytestmark = pytest.mark.service

TOOLS = """
import os, sys
from tuppence import tool

@tool(effect="read")
def where() -> dict:
    return {"is_on_path": os.getcwd() in map(os.path.abspath, sys.path), "cwd": os.getcwd()}
"""
DUMP = """
import pickle, sys, ray
from ray._private import state, worker
ray.init(address=sys.argv[1], logging_level="ERROR")
gcs = worker.global_worker.gcs_client
for space in (None, b"tuppence", b"serve", b"fun", b"job", b"session", b"cluster"):
    for key in gcs.internal_kv_keys(b"", space):
        sys.stdout.buffer.write(key + (gcs.internal_kv_get(key, space) or b""))
sys.stdout.buffer.write(pickle.dumps([state.actors(), state.jobs()]))
"""


def test_a_proxy_gets_nothing_that_is_for_this_machine_and_the_working_folder_is_not_imported(tmp_path, sim):
    (work := tmp_path / "work").mkdir()
    (work / "yaml.py").write_text("raise SystemExit('a file in the workspace was run')\n")
    sim.respond = calls_then("Here.", Call("where"))
    with socket.create_server(("127.0.0.1", 0)) as proxy, Service(tmp_path, sim.config(), TOOLS) as service:
        address = f"127.0.0.1:{proxy.getsockname()[1]}"
        service.env = {
            name: value for name, value in service.env.items() if not name.lower().endswith("_proxy")
        }
        service.env |= {"HTTP_PROXY": f"http://{address}", "http_proxy": f"http://{address}"}
        service.env |= {"ALL_PROXY": f"socks://{address}/"}
        result = service.cli("run", "Where are you?", cwd=work)
        assert result.stdout == "Here.\n", result.stderr
        assert sim.requests[-1].tool_results == [f'{{"is_on_path":false,"cwd":"{work}"}}']
        proxy.setblocking(False)
        with pytest.raises(BlockingIOError):
            proxy.accept()


@pytest.mark.outside
def test_a_shared_cluster_is_never_given_a_key(tmp_path, sim):
    with (
        Nodes(tmp_path, free_port()) as nodes,
        Service(tmp_path, sim.config() | {"server": {"loops": 1}}) as service,
    ):
        service.env |= nodes.env
        service.up("--address", nodes.address).configure({"budget": {"daily_usd": 3}})
        assert service.cli("run", "Say hello").returncode == 0 and service.budget()["cap_usd"] == "3.00"
        dump = service.run(sys.executable, "-c", DUMP, nodes.address, errors="replace").stdout
        assert "Ledger" in dump and KEY not in dump and service.home.token() not in dump
