import json
import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tuppence.config.gpu.cards import has_vllm
from tuppence.doctor.commands import gpu_offer
from tuppence.service.ports import free_port

pytestmark = pytest.mark.skipif(has_vllm(), reason="these describe a machine without the extra")


@pytest.fixture
def card(tmp_path, monkeypatch):
    """Puts an `nvidia-smi` of the test's own first on the path."""
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")

    def card(script):
        (folder / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (folder / "nvidia-smi").chmod(0o755)

    card("echo 'NVIDIA-SMI has failed'; exit 9")
    return card


@pytest.fixture
def doctor(tmp_path, card):
    def doctor(config=None, **env):
        (path := tmp_path / "config.yaml").write_text(
            yaml.safe_dump({"server": {"port": free_port()}} | (config or {}))
        )
        command = [Path(sys.executable).parent / "tuppence", "doctor", "--json", "--config", path]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | env)
        return result.returncode, {
            finding["check"]: finding for finding in json.loads(result.stdout)["checks"]
        }

    return doctor


def test_a_bare_machine_works_and_is_told_how_to_do_better(doctor):
    code, found = doctor()
    assert code == 0 and [*found] == ["config", "keys", "prices", "gpu", "sandbox", "port", "disk"]
    assert "ANTHROPIC_API_KEY" in found["keys"]["fix"] and found["gpu"]["state"] == "note"
    assert gpu_offer() is None


def test_a_key_is_named_and_never_shown(doctor):
    _, found = doctor(OPENAI_API_KEY="sk-very-secret")
    assert "OPENAI_API_KEY" in found["keys"]["detail"] and "very-secret" not in json.dumps(found)


def test_a_card_is_offered_the_extra_with_its_downloads(doctor, card):
    card("echo 'NVIDIA GeForce RTX 4060 Ti, 16380'")
    code, found = doctor()
    assert (
        code == 0 and "scripts/install --vllm" in found["vllm"]["fix"] and "9,216" in found["model"]["detail"]
    )
    for text in (found["vllm"]["detail"], gpu_offer()):
        assert "4.5 GB of packages" in text and "10.0 GB for Qwen/Qwen2.5-14B-Instruct-AWQ" in text


def test_a_model_too_big_for_the_card_is_a_problem_and_a_tiny_card_gets_no_offer(doctor, card):
    card("echo 'Big, 24564'; echo 'Small, 4096'")
    code, found = doctor({"vllm": {"model": "Qwen/Qwen2.5-14B-Instruct-AWQ"}})
    assert code == 1 and "does not fit" in found["model"]["detail"] and gpu_offer() is None


def test_a_taken_port_and_a_stopped_server_are_problems(doctor):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        code, found = doctor(
            {
                "server": {"port": taken.getsockname()[1]},
                "providers": {"ollama": {"base_url": f"http://127.0.0.1:{free_port()}/v1"}},
                "models": {"own": {"provider": "ollama", "usd_per_mtok": 0}},
                "tiers": {"local": ["own"]},
            }
        )
    assert code == 1 and "server.port" in found["port"]["fix"]
    assert "providers.ollama.base_url" in found["server"]["fix"]


def test_a_broken_config_does_not_hide_the_other_checks(doctor):
    code, found = doctor({"budgit": {}})
    assert code == 2 and "did you mean 'budget'" in found["config"]["detail"] and "sandbox" in found
