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

    monkeypatch.setenv("CC", "true")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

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
    assert code == 0 and " ".join(found) == "config keys prices gpu memory embedded sandbox port disk"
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


def test_a_card_that_vllm_cannot_use_gets_no_offer_and_is_a_problem_if_asked_for(doctor, card, capsys):
    card("case $1 in *driver*) echo 550.54.14 ;; *) echo 'NVIDIA GeForce RTX 4060 Ti, 16380' ;; esac")
    assert gpu_offer() is None and "cannot use yet" in capsys.readouterr().err
    found = doctor({"vllm": {"memory_share": 0.9}})[1]["driver"]
    assert found["state"] == "problem" and "580 or newer, and this is 550.54.14" in found["detail"]


def test_a_model_too_big_for_the_card_is_a_problem_and_a_tiny_card_gets_no_offer(doctor, card):
    card("echo 'Big, 24564'; echo 'Small, 4096'")
    code, found = doctor({"vllm": {"model": "Qwen/Qwen2.5-14B-Instruct-AWQ"}})
    assert code == 1 and "does not fit" in found["model"]["detail"] and gpu_offer() is None


def test_vllm_that_is_asked_for_needs_the_extra_and_a_card_of_the_stated_size(doctor, card):
    tiers = {"tiers": {"local": ["vllm", "embedded"]}}
    code, found = doctor(tiers)
    assert (code, found["gpu"]["state"], found["vllm"]["state"]) == (1, "problem", "problem")
    assert doctor(tiers | {"vllm": {"card_gb": 24}})[1]["gpu"]["state"] == "note"
    card("echo 'Small, 8192'")
    assert "card_gb is 24" in doctor(tiers | {"vllm": {"card_gb": 24}})[1]["gpu"]["detail"]


def test_a_home_that_cannot_be_made_is_a_problem_and_none_is_made(doctor, tmp_path):
    (tmp_path / "file").touch()
    code, found = doctor(TUPPENCE_HOME=str(tmp_path / "file" / "home"))
    assert code == 1 and "cannot be written" in found["home"]["detail"]
    assert doctor(TUPPENCE_HOME=str(tmp_path / "new"))[0] == 0 and not (tmp_path / "new").exists()


def test_an_engine_that_the_processor_cannot_run_matters_unless_there_is_another_model(doctor, tmp_path):
    (tmp_path / "mistralrs.py").write_text("import signal\nsignal.raise_signal(signal.SIGILL)")
    code, found = doctor(PYTHONPATH=str(tmp_path))
    assert code == 1 and "lacks an instruction" in found["embedded"]["detail"]
    code, found = doctor(PYTHONPATH=str(tmp_path), OPENAI_API_KEY="sk-1")
    assert (code, found["embedded"]["state"]) == (0, "note")


def test_a_model_beyond_the_memory_and_the_disk_is_a_problem(doctor, tmp_path):
    code, found = doctor({"embedded": {"model": "acme/Giant-900000B"}}, HF_HOME=str(tmp_path / "hub"))
    assert code == 1 and "smaller embedded.model" in found["embedded"]["fix"]
    assert found["download"]["state"] == "problem" and "HF_HOME" in found["download"]["fix"]
    code, found = doctor({"embedded": {"model": "./absent"}})
    assert code == 1 and "absent does not exist" in found["embedded"]["detail"]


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
