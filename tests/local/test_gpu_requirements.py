import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tuppence.config.gpu.cards import local_cards
from tuppence.config.gpu.requirements import unmet_requirements

ROOT = Path(__file__).parents[2]
NVIDIA_SMI = """#!{python} -S
import sys
options = dict(each[2:].split("=") for each in sys.argv[1:])
for index, (name, mib, capability) in enumerate({cards!r}):
    known = {{"name": name, "memory.total": mib, "driver_version": {driver!r}, "compute_cap": capability}}
    if str(index) in options.get("id", str(index)).split(","):
        print(", ".join(known[field] for field in options["query-gpu"].split(",")))
"""
T4, GTX, RTX = ("Tesla T4", "15360", "7.5"), ("GTX 1080", "8192", "6.1"), ("RTX 5090", "32607", "12.0")

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="vLLM runs only on Linux")


@pytest.fixture
def program(tmp_path, monkeypatch):
    (folder := tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("CC", "true")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def program(name, text):
        (folder / name).write_text(text if text.startswith("#!") else f"#!/bin/sh\n{text}\n")
        (folder / name).chmod(0o755)
        return folder / name

    return program


@pytest.fixture
def machine(program):
    def machine(*cards, driver="580.65.06"):
        program("nvidia-smi", NVIDIA_SMI.format(python=sys.executable, cards=cards, driver=driver))
        return {each.check: str(each) for each in unmet_requirements()}

    return machine


@pytest.mark.parametrize(
    ("cards", "driver", "check", "words"),
    [
        ([T4], "575.57.08", "driver", "this is 575.57.08"),
        ([GTX], "580.65.06", "card", "GTX 1080 has 6.1; use a server such as Ollama"),
        ([GTX, RTX], "1010.2", "card", "GTX 1080 has 6.1; name only the other cards"),
    ],
)
def test_an_old_driver_or_card_is_named(machine, cards, driver, check, words):
    unmet = machine(*cards, driver=driver)
    assert [*unmet] == [check] and words in unmet[check]


def test_only_the_cards_that_may_be_used_count(machine, monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "1, 2")
    assert machine(GTX, RTX, T4) == {} and [card.name for card in local_cards()] == ["RTX 5090", "Tesla T4"]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert local_cards() == []


def test_a_compiler_and_headers_are_needed_only_beside_a_card(machine, program, monkeypatch, tmp_path):
    monkeypatch.setenv("CC", str(program("cc", "! grep -q Python.h check.c")))
    assert f"python3.{sys.version_info.minor}-dev" in machine(T4)["headers"]
    program("cc", "echo 'stdlib.h: No such file' >&2; exit 1")
    assert "stdlib.h: No such file" in machine(T4)["compiler"]
    monkeypatch.delenv("CC")
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert "no gcc or clang" in machine(T4)["compiler"] and machine() == {}


def test_an_old_or_another_system_is_named(machine, monkeypatch):
    monkeypatch.setattr(platform, "libc_ver", lambda: ("glibc", "2.28"))
    assert "has 2.28" in machine()["system"]
    monkeypatch.setattr(platform, "system", lambda: "Darwin")
    assert "needs Linux" in machine()["system"]


@pytest.fixture
def install(tmp_path):
    """In a clone whose Python has no libraries, and whose uv only says that it was reached."""
    clone = tmp_path / "clone"
    for folder in ("scripts", ".venv/bin", "actors", "serve", "configs"):
        (clone / folder).mkdir(parents=True)
    for name in ("src", "pyproject.toml", "constraints.txt"):
        (clone / name).symlink_to(ROOT / name)
    for name, text in {"python": f'exec {sys.executable} -S "$@"', "uv": "echo downloading; exit 9"}.items():
        (clone / ".venv/bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (clone / ".venv/bin" / name).chmod(0o755)
    script = shutil.copy(ROOT / "scripts/install", clone / "scripts")
    return lambda *options: subprocess.run([script, *options], capture_output=True, text=True).stderr


def test_the_installer_checks_before_it_downloads(machine, program, install):
    machine(GTX, driver="550.54.14")
    said = install("--vllm")
    assert "550.54.14" in said and "GTX 1080" in said and "downloading" not in said
    assert "downloading" in install("--vllm", "--unchecked") and "downloading" in install()
    program("nvidia-smi", "echo 'Driver/library version mismatch'; exit 18")
    assert "restart the machine" in install("--vllm")
    machine(T4)
    assert "downloading" in install("--vllm")


@pytest.mark.parametrize(
    ("processor", "macos", "is_refused"),
    [("x86_64", "15.7", True), ("arm64", "14.8.1", True), ("arm64", "15.0", False), ("arm64", "26.1", False)],
)
def test_the_installer_says_which_macs_will_do(
    program, install, tmp_path, monkeypatch, processor, macos, is_refused
):
    shutil.rmtree(tmp_path / "clone/.venv")
    program("uname", f'[ "$1" = -s ] && echo Darwin || echo {processor}')
    program("sw_vers", f"echo {macos}")
    monkeypatch.setenv("PYTHON", "false")
    assert ("Apple silicon" if is_refused else "needs Python") in install()
