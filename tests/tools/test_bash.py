import asyncio
import json
import os
import socket
import sys
import tracemalloc

import pytest

from tuppence.tools.builtin.shell import sandbox
from tuppence.tools.builtin.shell.sandbox import sandbox_problem

needs_sandbox = pytest.mark.skipif(sandbox_problem() is not None, reason=str(sandbox_problem()))


@pytest.fixture(params=[pytest.param(True, marks=needs_sandbox), False], ids=["sandboxed", "bare"])
def shell(bench, request):
    bench.load(bash_sandbox=request.param)
    return bench


async def test_a_command_runs_in_the_workspace_with_no_input(shell):
    output = await shell.ok("Bash", command="pwd; cat; echo err >&2; echo x > f", description="Try it")
    assert output == f"{shell.workspace}\nerr"
    assert (shell.workspace / "f").read_text() == "x\n"


async def test_a_failure_returns_its_output_and_code(shell):
    assert await shell.error("Bash", command=r"printf 'a\377'; exit 3") == "a\ufffd\n[Exit code 3.]"
    assert "command not found" in await shell.error("Bash", command="--version")


async def test_a_timeout_returns_the_output_so_far_and_kills_everything(shell):
    error = await shell.error("Bash", command="echo started; trap '' TERM; sleep 99 & sleep 99", timeout=1000)
    assert error == "started\n[Killed: timed out after 1 s.]"
    await shell.until(lambda: not shell.processes())


async def test_the_timeout_that_a_model_asks_for_is_capped(bench):
    bench.load(bash_max_timeout_s=0.1)
    assert "after 0.1 s" in await bench.error("Bash", command="exec >&- 2>&-; sleep 99", timeout=10**400)


async def test_background_jobs_end_with_the_call(shell):
    assert await shell.ok("Bash", command="sleep 99 & echo done") == "done"
    await shell.until(lambda: not shell.processes())


async def test_cancelling_kills_everything(shell):
    call = asyncio.create_task(shell.call("Bash", command="sleep 99 & touch ready; wait"))
    await shell.until((shell.workspace / "ready").exists)
    assert shell.processes()
    call.cancel()
    with pytest.raises(asyncio.CancelledError):
        await call
    await shell.until(lambda: not shell.processes())


async def test_a_flood_of_output_takes_little_memory(shell):
    tracemalloc.start()
    output = await shell.ok("Bash", command="echo first; yes | head -c 50000000; echo last")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert output.startswith("first\n") and output.endswith("\nlast") and "left out]" in output
    assert peak_bytes < 10_000_000


async def test_only_listed_variables_are_passed_on(shell, monkeypatch):
    for name in ("ACME_KEY", "TZ", "LOGNAME"):
        monkeypatch.setenv(name, "set")
    shell.set(secret_env=frozenset({"LOGNAME"}))
    assert await shell.ok("Bash", command='echo "$ACME_KEY,$TZ,$LOGNAME"') == ",set,"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"command": " "}, "is empty"),
        ({"command": "a\0"}, "NUL"),
        ({"command": "é" * 60_000}, "over 100,000 bytes"),
        ({"command": "true", "run_in_background": True}, "not supported"),
    ],
)
async def test_a_command_that_cannot_run_names_its_cause(bench, arguments, cause):
    assert cause in await bench.error("Bash", **arguments)


SERVICE = """
import asyncio, json, pathlib, sys
from tuppence.tools.base import ToolContext, ToolLimits
from tuppence.tools.call import run_tool
from tuppence.tools.registry import load_tools
workspace, file, name, arguments, confined = json.loads(sys.argv[1])
tools = load_tools([pathlib.Path(file)], ToolLimits(bash_sandbox=confined)).tools
asyncio.run(run_tool(tools[name], arguments, ToolContext("t", "k", pathlib.Path(workspace)), 100))
"""


@pytest.mark.parametrize(
    ("name", "confined"), [pytest.param("Bash", True, marks=needs_sandbox), ("Bash", False), ("apart", False)]
)
async def test_child_processes_die_with_a_killed_service(bench, name, confined):
    file = bench.source("""
        import os
        @tool(isolated=True)
        def apart(command: str):
            os.chdir(current_call().workspace)
            os.system(command)
    """)
    job = [str(bench.workspace), str(file), name, {"command": "sleep 99 & touch ready; wait"}, confined]
    service = await asyncio.create_subprocess_exec(sys.executable, "-c", SERVICE, json.dumps(job))
    try:
        await bench.until((bench.workspace / "ready").exists)
        assert bench.processes()
    finally:
        service.kill()
        await service.wait()
    await bench.until(lambda: not bench.processes())


@needs_sandbox
async def test_the_sandbox_shows_only_the_workspace_and_a_read_only_system(bench):
    outside = bench.put("../outside", "private").resolve()
    assert bench.registry.tools["Bash"].effect == "write"
    assert "No such file" in await bench.error("Bash", command=f"cat {outside}")
    await bench.ok("Bash", command="test ! -w /usr && test ! -w /etc && test ! -w / && test ! -e /run")
    await bench.ok("Bash", command="touch /tmp/left")
    await bench.ok("Bash", command="test ! -e /tmp/left")
    assert await bench.ok("Bash", command="echo /proc/[0-9]*") == "/proc/1 /proc/2"
    await bench.ok("Bash", command="grep -q 'CapEff:.0*$' /proc/self/status")


@needs_sandbox
async def test_the_sandbox_hides_protected_paths_and_the_home_inside_a_workspace(bench, monkeypatch):
    files = [bench.put(name, "private") for name in ("a/state/token", "b/c/config.yaml", "user/notes")]
    monkeypatch.setenv("HOME", str(files[2].parent))
    bench.set(protected=(files[0].parent, files[1], bench.workspace / "absent"))
    for file in files:
        assert "private" not in (await bench.call("Bash", command=f"cat {file}")).content
        await bench.error("Bash", command=f"echo changed > {file}")
    for folder in ("a", "a/state", "b", "b/c"):
        await bench.error("Bash", command=f"mv {folder} {folder}-moved")
    await bench.ok("Bash", command="touch b/c/other")
    assert [file.read_text() for file in files] == ["private"] * 3
    assert not (bench.workspace / "absent").exists()


@needs_sandbox
@pytest.mark.parametrize("under_system", [False, True])
async def test_a_private_workspace_is_usable_but_not_the_home_around_it(bench, monkeypatch, under_system):
    workspace = bench.put("home/tasks/1/f").parent
    token = bench.put("home/token", "private")
    if under_system:
        monkeypatch.setattr(sandbox, "SYSTEM", (*sandbox.SYSTEM, str(bench.folder)))
    bench.set(workspace=workspace, protected=(token.parent,))
    await bench.ok("Bash", command="echo x > f && test ! -e ../../token")
    assert (workspace / "f").read_text() == "x\n"


@needs_sandbox
@pytest.mark.parametrize(("network", "status"), [(False, "error"), (True, "ok")])
async def test_the_sandbox_has_a_network_only_on_request(bench, network, status):
    bench.load(bash_network=network)
    with socket.create_server(("127.0.0.1", 0)) as server:
        outcome = await bench.call("Bash", command=f": > /dev/tcp/127.0.0.1/{server.getsockname()[1]}")
    assert outcome.status == status


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is looked for only on Linux")
@pytest.mark.parametrize(
    ("script", "cause"), [(None, "not installed"), ("echo 'No permissions' >&2; exit 1", "(No permissions)")]
)
def test_without_a_working_sandbox_bash_is_dangerous(bench, monkeypatch, script, cause):
    if script:
        bench.put("bwrap", f"#!/bin/sh\n{script}\n").chmod(0o755)
    monkeypatch.setitem(os.environ, "PATH", str(bench.workspace))
    sandbox_problem.cache_clear()
    try:
        assert cause in sandbox_problem()
        assert bench.load().tools["Bash"].effect == "dangerous"
    finally:
        sandbox_problem.cache_clear()


def test_with_the_sandbox_turned_off_bash_is_dangerous(bench):
    assert bench.load(bash_sandbox=False).tools["Bash"].effect == "dangerous"
