"""Two homes on one machine, and the accidents that only a new process mends."""

import signal
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from harness import BIN, Service, eventually, survivors
from rig import QUICK, calls_then
from tuppence.service.ports import free_port
from tuppence.testing import Call, SimulatedProvider

pytestmark = pytest.mark.service

MEMORY_IS_SHORT = {"RAY_memory_usage_threshold": "0.001"}
"""With this, Ray's monitor would take any machine for full, and kill the actors as they start."""


@pytest.fixture(scope="module")
def homes(tmp_path_factory):
    same_ports = {"server": {"dashboard_port": free_port(), "metrics_port": free_port(), "loops": 1}}
    with ExitStack() as stack, ThreadPoolExecutor() as pool:
        sim = stack.enter_context(SimulatedProvider("Hello."))
        config = sim.config() | QUICK | same_ports
        services = [stack.enter_context(Service(tmp_path_factory.mktemp("home"), config)) for _ in range(2)]
        services[0].env |= MEMORY_IS_SHORT
        yield sim, *pool.map(Service.up, services)


def test_two_homes_start_at_once_and_each_takes_a_ray_job(homes):
    def submit_job(service):
        command = (BIN / "ray", "job", "submit", "--", "tuppence", "run", "Hi")
        return service.run(*command, env=service.status["ray_env"]).stdout

    _, *services = homes
    with ThreadPoolExecutor() as pool:
        assert ["Hello." in said for said in pool.map(submit_job, services)] == [True, True]
    assert [len(service.http.get("/v1/tasks").json()["tasks"]) for service in services] == [1, 1]
    assert "done after 1 step" in services[0].home.log.read_text()


def test_a_stuck_loop_and_a_lost_raylet_fail_the_health_check_and_are_replaced(homes):
    sim, *services = homes
    sim.respond = calls_then("Seven.", Call("stock", {"sku": "A"}))
    old = services[1].processes()
    (stuck := services[0].actors()["Loop-1"]).send_signal(signal.SIGSTOP)
    services[1].process("raylet").kill()
    task_id = services[0].submit()
    health = services[0].http.get("/healthz")
    assert health.status_code == 503 and "Loop-1" in health.text

    assert services[0].wait(task_id)["answer"] == "Seven."
    eventually(lambda: [service.health() for service in services] == [200, 200], timeout_s=120)
    assert services[1].wait(services[1].submit())["answer"] == "Seven."
    assert "raylet has ended" in services[1].home.log.read_text()
    assert survivors([stuck, *old[1:]]) == []
