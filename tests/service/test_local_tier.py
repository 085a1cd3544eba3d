"""The local tier's Serve apps on the service's own cluster, with a stand-in for vLLM."""

from pathlib import Path

import pytest

from harness import Service, eventually, survivors
from stand_in_vllm import ANSWER, engine_processes, notes
from tuppence.config.loader import merge
from tuppence.testing import Say

pytestmark = [pytest.mark.service, pytest.mark.outside]

CHECKS = """
from tuppence import check


@check
def polite(text: str):
    return "please" in text or "Say please."
"""


def stand_in(folder, **changes):
    vllm = {
        "server_class": "stand_in_vllm:StandInServer",
        "engine_args": {"folder": str(folder)},
        "device": "cpu",
        "model": "Qwen/Qwen3-4B-AWQ",
        "max_replicas": 1,
        "upscale_s": 1,
    }
    return {"server": {"loops": 1}, "vllm": vllm | changes}


def classify(service, **fields):
    return service.wait(service.submit("Classify this: tents", kind="classify", **fields))


def test_an_engine_that_cannot_start_says_why_and_the_users_own_server_takes_over(tmp_path, sim):
    sim.respond = lambda request: Say(
        "Tents, please." if "Say please" in request.user_texts[-1] else "Tents."
    )
    (tmp_path / "broken").touch()
    (tmp_path / "checks.py").write_text(CHECKS)
    config = merge(sim.config(), stand_in(tmp_path)) | {"tiers": {"local": ["vllm", "small"]}}
    config = merge(config, {"models": {"small": {"usd_per_mtok": 0}}, "refine": {"python": ["checks.py"]}})
    with Service(tmp_path, config) as service:
        service.env["PYTHONPATH"] = str(Path(__file__).parent)
        service.up()
        eventually(
            lambda: "vLLM did not start: RuntimeError: CUDA out of memory" in service.home.log.read_text()
        )
        task = classify(service, checks=[{"type": "python", "name": "polite"}])
        assert (task["answer"], task["checked"][0]["passed"], task["steps"]) == ("Tents, please.", True, 1)
        assert len(sim.requests) == 4, "three candidates and a repair"
        eventually(lambda: survivors(engine_processes(tmp_path)) == [])


def test_an_idle_engine_is_unloaded_and_the_next_task_wakes_it(tmp_path):
    config = stand_in(tmp_path, min_replicas=0, downscale_s=2) | {"tiers": {"local": ["vllm"]}}
    with Service(tmp_path, config) as service:
        service.env["PYTHONPATH"] = str(Path(__file__).parent)
        service.up()
        eventually(lambda: "unloaded while idle" in service.home.log.read_text())
        eventually(lambda: survivors(engine_processes(tmp_path)) == [])
        assert classify(service)["answer"] == ANSWER and len(notes(tmp_path, "started")) == 2
        engines = engine_processes(tmp_path)
        replicas = service.http.get("/v1/health").json()["replicas"]
        assert any(each["name"].startswith("tuppence-pipeline") and each["running"] for each in replicas)
        assert service.cli("down").returncode == 0 and survivors(engines) == []
