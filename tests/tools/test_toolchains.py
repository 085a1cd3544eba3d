"""Building and testing code in the sandbox."""

import os
import venv

import pytest

from tuppence.tools.builtin.shell import resource_limits
from tuppence.tools.builtin.shell.sandbox import sandbox_problem

pytestmark = pytest.mark.skipif(sandbox_problem() is not None, reason=str(sandbox_problem()))


@pytest.fixture
def home(tmp_path, monkeypatch):
    (home := tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    return home


async def test_a_python_in_the_home_is_there_read_only_and_the_secrets_beside_it_are_not(
    bench, home, monkeypatch
):
    venv.create(home / "py", symlinks=True)
    (next((home / "py/lib").glob("*/site-packages")) / "mine.py").write_text("print('mine')")
    for secret in (home / ".netrc", home / "py/pip.conf"):
        secret.write_text("hunter2")
    monkeypatch.setenv("PATH", f"{home}/py/bin{os.pathsep}{os.environ['PATH']}")
    assert await bench.ok("Bash", command="python -m mine") == "mine"
    assert "Read-only" in await bench.error("Bash", command=f"touch {home}/py/bin/x")
    assert "hunter2" not in await bench.error("Bash", command=f"cat {home}/.netrc {{{home},~}}/py/pip.conf")


@pytest.mark.parametrize(
    ("config", "author"),
    [("", "Tuppence"), ("[user]\nname = Shop\nemail = a@b.example\n[x]\ntoken = hunter2", "Shop")],
)
async def test_git_has_an_identity_and_nothing_else_of_the_users(bench, home, config, author):
    (home / ".gitconfig").write_text(config)
    command = (
        "git init -q . 2>/dev/null; git commit -q --allow-empty -m x && git log --format=%an; git config -l"
    )
    output = await bench.ok("Bash", command=command)
    assert output.startswith(f"{author}\n") and "hunter2" not in output


async def test_a_command_has_limits_on_memory_and_processor_time(bench):
    assert "unlimited" not in await bench.ok("Bash", command="ulimit -d; ulimit -t; ulimit -u")


async def test_too_many_processes_end_the_command(bench, monkeypatch):
    monkeypatch.setattr(resource_limits, "MAX_PROCESSES", 10)
    assert "over 10 processes" in await bench.error(
        "Bash", command="for n in {1..20}; do sleep 99 & done; wait"
    )


async def test_memory_is_counted_with_the_scratch_folder(bench, monkeypatch):
    monkeypatch.setattr(resource_limits, "memory_bytes", lambda: 2**26)
    assert "of memory" in await bench.error("Bash", command="head -c 100M /dev/zero >/tmp/big; sleep 99")
