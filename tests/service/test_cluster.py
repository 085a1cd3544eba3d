"""Three real Ray nodes with logical GPUs. Everything is the product's own, except that a stand-in replaces vLLM."""

from decimal import Decimal
from importlib.resources import files

import grpc
import psutil
import pytest
import yaml

from harness import BIN, Service, eventually, survivors
from ray_nodes import Nodes
from rig import QUICK, keeps_working
from stand_in_vllm import ANSWER, engine_processes, notes
from tuppence.service.ports import free_port
from tuppence.service.processes import end_processes
from tuppence.service.record import Record
from tuppence.testing import Say

pytestmark = [pytest.mark.service, pytest.mark.outside]

CAP_USD = Decimal("0.20")
PAID_ANSWER = "Paid tents are in stock."


def config(folder, sim):
    sim.respond = lambda request: keeps_working(request, 600) if request.tools else Say(PAID_ANSWER)
    vllm = {
        "server_class": "stand_in_vllm:StandInServer",
        "engine_args": {"folder": str(folder)},
        "card_gb": 16,
        "max_sequences": 6,
        "max_replicas": 3,
        "upscale_s": 1,
    }
    return {
        **sim.config(),
        **QUICK,
        "budget": {"daily_usd": str(CAP_USD)},
        "loop": {"answer_tokens": 600},
        "server": {"loops": 1},
        "tiers": {"local": ["vllm"], "budget": ["small"]},
        "vllm": vllm,
    }


def submit(service):
    return service.submit("Classify this: tents", kind="classify")


def logged(service, text):
    return eventually(lambda: text in service.home.log.read_text())


@pytest.fixture
def nodes(tmp_path):
    with Nodes(tmp_path, free_port()) as nodes:
        yield nodes


def test_replicas_follow_the_gpus_and_tasks_outlive_a_node(tmp_path, sim, nodes):
    with Service(tmp_path, config(tmp_path, sim)) as service:
        service.env |= nodes.env
        service.up("--address", nodes.address)
        assert service.wait(submit(service))["answer"] == PAID_ANSWER, "there is no GPU yet"

        (tmp_path / "loading").touch()
        first = nodes.add(gpus=1)
        eventually(lambda: notes(tmp_path, "started"))
        assert service.wait(submit(service))["answer"] == PAID_ANSWER, "a loading engine holds up no task"
        (tmp_path / "loading").unlink()
        logged(service, "ready, with 1 replica")
        task = eventually(lambda: (t := service.wait(submit(service)))["answer"] == ANSWER and t)
        assert (task["status"], Decimal(task["cost_usd"])) == ("done", 0)

        (tmp_path / "writing").touch()
        local = [submit(service) for _ in range(20)]
        second = nodes.add(gpus=1)
        eventually(lambda: {note["node"] for note in notes(tmp_path, "asked")} == {first["id"], second["id"]})

        runaways = [service.submit(max_steps=1000, budget_usd="5") for _ in range(5)]
        nodes.processes()
        replica, *engine = engine_processes(tmp_path, first["id"])
        raylet = psutil.Process(first["raylet"])
        end_processes([raylet, *(child for child in raylet.children(recursive=True) if child not in engine)])
        eventually(lambda: survivors([replica, *engine]) == [], timeout_s=10)
        (tmp_path / "writing").unlink()

        tasks = [*map(service.wait, local)]
        assert [(task["status"], task["answer"]) for task in tasks] == [("done", ANSWER)] * 20
        assert {service.wait(task_id)["status"] for task_id in runaways} == {"out_of_budget"}
        assert CAP_USD / 2 < sim.bill_usd == Decimal(service.budget()["spent_usd"]) <= CAP_USD

        head = psutil.Process(nodes.head["raylet"]).children()
        titles = [" ".join(process.cmdline()) for process in head]
        for name in ("Ledger", "Loop", "Api", "Pipeline"):
            assert any(name in title for title in titles), f"{name} is not on the head"

        engines = engine_processes(tmp_path, second["id"])
        assert len(survivors(engines)) == 3 and service.cli("down").returncode == 0
        eventually(lambda: survivors(engines) == [], timeout_s=5)


def test_a_killed_service_frees_the_gpu_and_a_deployed_engine_is_the_operators_own(tmp_path, sim, nodes):
    with Service(tmp_path, config(tmp_path, sim)) as service:
        service.env |= nodes.env
        nodes.add(gpus=1)
        (tmp_path / "writing").touch()
        logged(service.up("--address", nodes.address), "ready, with 1 replica")
        task_id = submit(service)
        eventually(lambda: notes(tmp_path, "asked"))

        replica, *_ = engines = engine_processes(tmp_path)
        [port] = [
            c.laddr.port for c in replica.net_connections() if c.status == "LISTEN" and c.laddr.ip == "::"
        ]
        with grpc.insecure_channel(f"127.0.0.1:{port}") as channel, pytest.raises(grpc.RpcError) as refusal:
            channel.unary_unary("/ray.serve.ASGIService/HandleRequest")(b"", timeout=10)
        assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED

        end_processes([Record.read(service.home).process()])
        eventually(lambda: survivors(engines) == [])
        (tmp_path / "writing").unlink()

        deployment = yaml.safe_load((files("tuppence.configs") / "serve.yaml").read_text())
        deployment["applications"][0]["args"] = service.config["vllm"]
        (tmp_path / "serve.yaml").write_text(yaml.safe_dump(deployment))
        eventually(lambda: not any("AppCleaner" in p.name() for p in survivors(nodes.processes())))
        result = service.run(
            BIN / "serve", "deploy", tmp_path / "serve.yaml", "--address", nodes.dashboard_url
        )
        assert result.returncode == 0, result.stdout + result.stderr
        eventually(lambda: len(notes(tmp_path, "started")) == 2)

        assert service.up("--address", nodes.address).wait(task_id)["answer"] == ANSWER
        assert service.cli("down").returncode == 0
        assert len(notes(tmp_path, "started")) == 2 and len(survivors(engine_processes(tmp_path))) == 3
