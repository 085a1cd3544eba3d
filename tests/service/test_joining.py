"""The service on a Ray cluster that it did not start."""

import json

import pytest

from harness import BIN, Service
from ray_nodes import Nodes
from tuppence.service.ports import free_port
from tuppence.service.record import Record
from tuppence.testing import Say

pytestmark = [pytest.mark.service, pytest.mark.outside]

PAID_ANSWER = "Hello from the cluster."


@pytest.fixture
def nodes(tmp_path):
    with Nodes(tmp_path, free_port()) as nodes:
        yield nodes


def test_a_job_starts_a_service_that_outlives_it_and_other_homes_share_that_one(tmp_path, sim, nodes):
    def job(variables):
        options = (
            "--address",
            nodes.dashboard_url,
            "--runtime-env-json",
            json.dumps({"env_vars": variables}),
        )
        return service.run(BIN / "ray", "job", "submit", *options, "--", "tuppence", "run", "Say hello")

    sim.respond = lambda request: Say(PAID_ANSWER)
    with Service(tmp_path, sim.config() | {"server": {"loops": 1}}) as service:
        service.env |= nodes.env
        result = job({name: service.env[name] for name in ("TUPPENCE_HOME", "TUPPENCE_CONFIG", "SIM_KEY")})
        assert result.returncode == 0 and PAID_ANSWER in result.stdout, result.stdout + result.stderr
        record = Record.read(service.home)

        other = {"TUPPENCE_HOME": str(tmp_path / "other")}
        result = job(other)
        assert result.returncode == 0 and PAID_ANSWER in result.stdout, result.stdout + result.stderr
        assert Record.read(service.home) == record and len(service.http.get("/v1/tasks").json()["tasks"]) == 2

        wrong = {"RAY_AUTH_TOKEN": "0" * 64}
        result = service.cli("up", "--address", nodes.address, env=other | wrong)
        assert result.returncode == 2 and "token" in result.stderr, result.stderr

        result = service.cli("up", "--address", nodes.address, env=other)
        assert result.returncode == 2 and str(service.home.path) in result.stderr
        assert service.wait(service.submit("Say hello"))["status"] == "done"


@pytest.mark.parametrize(
    ("address", "cause"),
    [("ray://127.0.0.1:10001", "HOST:PORT"), ("127.0.0.1:six", "HOST:PORT"), (None, "connection refused")],
)
def test_an_address_that_cannot_work_is_refused_with_its_cause(tmp_path, sim, address, cause):
    with Service(tmp_path, sim.config()) as service:
        result = service.cli("up", "--address", address or f"127.0.0.1:{free_port()}")
        assert result.returncode == 2 and cause in result.stderr
