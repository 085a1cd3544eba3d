"""The operator's Python in the real worker, called as the loops call it."""

import asyncio
import json
import os
import shutil
import signal
import sys
import textwrap
from contextlib import ExitStack
from pathlib import Path

import psutil
import pytest
import yaml

from rig import calls_then, until
from tuppence.checks.custom import load_checks
from tuppence.config.home import Home
from tuppence.config.resolver import load_settings
from tuppence.core.errors import ConfigError
from tuppence.service.processes import is_alive
from tuppence.testing import Call, Say
from tuppence.toolbox.catalogue import configured_tools
from tuppence.toolbox.worker.keeper import running_worker
from tuppence.tools.base import ToolContext, ToolOutcome
from tuppence.tools.call import run_tool

TOOLS = """
import asyncio, ctypes, os, subprocess, sys, time
from pathlib import Path

import helpers
from tuppence import ToolError, check, current_call, tool

HERE = Path(__file__).parent
seen = []
if (HERE / "unimportable").exists():
    raise ConnectionError("the database is down")


def note(line):
    with (HERE / "effects.log").open("a") as log:
        log.write(line + "\\n")


def is_held():
    return (HERE / "hold").exists()


def accident(how):
    note(how)
    if how == "segfault":
        import resource
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        ctypes.string_at(0)
    if how == "exit":
        os._exit(3)
    if how == "sleep":
        time.sleep(3600)
    if how == "gil":
        ctypes.PyDLL(None).sleep(3600)
    while how == "stubborn":
        try:
            time.sleep(3600)
        except BaseException:
            pass


@tool(effect="read")
def pid(): return os.getpid()

@tool(effect="read")
async def async_pid(): return os.getpid()

@tool(effect="read")
def version(): return helpers.VERSION + "a"

@tool(effect="read", isolated=True)
def isolated_version(): return version()

@tool(health=lambda: not is_held())
def count():
    seen.append(1)
    return len(seen)

@tool(effect="read")
async def loop_id(): return id(asyncio.get_running_loop())

@tool(effect="read")
def echo(text: str):
    print("printed by a tool")
    return text + os.environ.get("SHOP_KEY", "")

def described():
    call = current_call()
    return [call.task_id, call.idempotency_key, call.workspace, call.skill_folders, call.service_code]

@tool
def context(): return described()

@tool
async def async_context(): return described()

@tool(isolated=True)
def isolated_context(): return described()

@tool
async def fail(how: str):
    raise {"refuse": ToolError("No."), "exit": SystemExit(2), "cancel": asyncio.CancelledError()}[how]

@tool(effect="read")
def look(name: str):
    note(f"look {name}")
    while is_held():
        time.sleep(0.01)
    return f"saw {name}"

@tool(effect="read", cost_usd="0.01")
def buy(name: str): return look(name)

def write(name):
    note(f"write {name}")
    while is_held():
        time.sleep(0.01)
    note(f"wrote {name}")
    return f"wrote {name}"

@tool
def refund(name: str): return write(name)

@tool(timeout_s=0.3, idempotent=True)
def ship(name: str): return write(name)

@tool(timeout_s=2)
async def async_refund(name: str):
    note(f"write {name}")
    try:
        while is_held():
            await asyncio.sleep(0.01)
    finally:
        await asyncio.sleep(0.01)
        note(f"left {name}")
    return f"wrote {name}"

@tool(effect="read", timeout_s=0.5)
def bad(how: str): accident(how)

@tool(effect="read", timeout_s=2)
async def async_bad(how: str):
    try:
        accident(how)
    finally:
        await asyncio.sleep(0.01)
        note("cleaned up")

@tool(effect="read", timeout_s=3600)
async def endless(how: str): accident(how)

@tool
def spawn(): return [os.getpid(), subprocess.Popen(["sleep", "3600"]).pid]

@check(timeout_s=0.5)
def risky(text):
    accident(text)
    return text == "fine"
"""


class Shop:
    def __init__(self, folder, stack):
        self.folder, self._stack = folder, stack
        (folder / "shop.py").write_text(TOOLS)
        (folder / "helpers.py").write_text("VERSION = '1'")

    def settings(self, **config):
        config = {"tools": {"python": ["shop.py"]}} | config
        (path := self.folder / "config.yaml").write_text(yaml.safe_dump(config))
        return load_settings(Home(self.folder / "home"), path, {})

    def start(self, **config):
        self.running = self._stack.enter_context(running_worker(self.settings(**config)))
        self.tools = configured_tools(self.running).tools
        return self

    def call(self, tool, key=None, tools=None, **arguments):
        key, secrets = key or os.urandom(4).hex(), frozenset({"SHOP_KEY"})
        context = ToolContext("task-1", key, Path("/w"), (), secrets, (Path("/skill"),), (Path("/code"),))
        return asyncio.create_task(run_tool((tools or self.tools)[tool], arguments, context, 2_000_000))

    async def ok(self, tool, **arguments):
        outcome = await self.call(tool, **arguments)
        assert outcome.status == "ok", outcome
        return outcome.content

    async def worker(self):
        return psutil.Process(int(await self.ok("pid")))

    def hold(self):
        (self.folder / "hold").touch()

    def release(self):
        (self.folder / "hold").unlink()

    @property
    def effects(self):
        log = self.folder / "effects.log"
        return log.read_text().splitlines() if log.exists() else []

    async def noted(self, *lines):
        await until(lambda: {*lines} <= {*self.effects})


@pytest.fixture
def shop(tmp_path):
    with ExitStack() as stack:
        yield Shop(tmp_path, stack)


async def test_loops_share_one_workers_state_and_import_nothing_themselves(shop):
    modules = {*sys.modules}
    other_loop = configured_tools(shop.start().running).tools
    assert [await shop.ok("count", tools=tools) for tools in (shop.tools, other_loop) * 2] == [*"1234"]
    assert await shop.ok("loop_id") == await shop.ok("loop_id", tools=other_loop)
    assert (await shop.worker()).pid != os.getpid()
    assert not [name for name in {*sys.modules} - modules if name.startswith("_tuppence_tools_")]


async def test_a_call_is_the_same_in_the_worker_as_in_a_loop(shop, monkeypatch, capfd):
    monkeypatch.setenv("SHOP_KEY", "secret-0123456789")
    shop.start()
    for tool in ("context", "async_context", "isolated_context"):
        assert json.loads(await shop.ok(tool, key="k")) == ["task-1", "k", "/w", ["/skill"], ["/code"]]
    assert await shop.ok("echo", text="é\n" * 400_000) == "é\n" * 400_000 + "[SHOP_KEY hidden]"
    assert "printed by a tool" in capfd.readouterr().err
    assert await shop.call("fail", how="refuse") == ToolOutcome("No.", "error")
    assert await shop.call("fail", how="exit") == ToolOutcome("SystemExit: 2", "broken")
    assert (await shop.call("fail", how="cancel")).status == "broken"
    health = {"health": shop.tools["count"].health}
    await shop.ok("health", tools=health)
    shop.hold()
    assert await shop.call("health", tools=health) == ToolOutcome("it returned False", "error")


def test_without_python_there_is_no_worker(shop):
    assert shop.start(tools={}).running.worker is None


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("pass\nimport nowhere", r"tools.python: .*shop.py:2: ModuleNotFoundError"),
        ("import os; os._exit(4)", r"shop.py: importing ended the process. Exit code 4"),
        ("from tuppence import tool\n@tool\ndef Read(): ...", r"shop.py:2: duplicate tool name 'Read'"),
    ],
)
def test_a_bad_file_stops_the_start_with_its_cause(shop, source, cause):
    (shop.folder / "shop.py").write_text(source)
    with pytest.raises(ConfigError, match=cause):
        shop.start()


async def test_a_segfault_among_eight_tasks_fails_one_call_and_presumes_nothing(rig, sim):
    def model(request):
        if request.step or not request.tools:
            return Say("Here is what I found.")
        name = next(each for each in ["poison", *"0123456"] if f"item-{each}" in str(request.body))
        return Say(
            calls=[Call("bad", {"how": "segfault"}) if name == "poison" else Call("look", {"name": name})]
        )

    (rig.folder / "helpers.py").touch()
    (rig.folder / "hold").touch()
    sim.respond = model
    rig.start(tools=TOOLS, worker=True)
    others = [await rig.submit(f"Look up item-{number}") for number in range(7)]
    await until(lambda: len(rig.effects) == 7)
    poisoned = await rig.submit("Look up item-poison")
    await until(lambda: "segfault" in rig.effects)
    await rig.wait(poisoned)
    (rig.folder / "hold").unlink()
    for number, task_id in enumerate(others):
        assert (await rig.wait(task_id)).status == "done"
        assert [each["content"] for each in rig.events(task_id, "tool_result")] == [f"saw {number}"]
        assert rig.effects.count(f"look {number}") == 2
    [result] = rig.events(poisoned, "tool_result")
    assert result["status"] == "broken"
    assert "Killed by signal 11" in result["content"]
    assert rig.budget.presumed_usd == 0


async def test_a_write_in_a_killed_worker_becomes_a_question(rig, sim):
    (rig.folder / "helpers.py").touch()
    (rig.folder / "hold").touch()
    sim.respond = calls_then("Refunded.", Call("pid", {}), Call("refund", {"name": "A"}))
    task_id = await rig.start(tools=TOOLS, worker=True).submit("Refund A")
    await until(lambda: rig.effects)
    os.kill(int(rig.events(task_id, "tool_result")[0]["content"]), signal.SIGKILL)
    assert (await rig.wait(task_id)).status == "needs_human"
    assert rig.effects == ["write A"]


async def test_a_write_outlives_its_loop_and_is_not_run_twice(rig, sim):
    (rig.folder / "helpers.py").touch()
    (rig.folder / "hold").touch()
    sim.respond = calls_then("Refunded.", Call("refund", {"name": "A"}))
    task_id = await rig.start(tools=TOOLS, worker=True).submit("Refund A")
    await until(lambda: rig.effects)
    await rig.crash()
    assert (await rig.wait(task_id)).status == "needs_human"
    (rig.folder / "hold").unlink()
    await until(lambda: "wrote A" in rig.effects)
    assert (await rig.resume(task_id, happened=False)).status == "done"
    assert rig.effects == ["write A", "wrote A"]


async def test_after_a_crash_only_free_reads_run_again_and_the_culprit_is_kept_apart(shop):
    shop.start().hold()
    calls = [shop.call(tool, name=tool) for tool in ("look", "buy", "refund")]
    await shop.noted("look look", "look buy", "write refund")
    assert "Exit code 3" in (await shop.call("bad", how="exit")).content
    shop.release()
    assert [outcome.status for outcome in await asyncio.gather(*calls)] == ["ok", "unknown", "unknown"]
    assert shop.effects.count("look buy") == shop.effects.count("write refund") == 1
    worker = await shop.worker()
    assert (await shop.call("bad", how="exit")).status == "unknown"
    assert await shop.worker() == worker


async def test_the_configs_options_decide_a_calls_timeout_and_whether_it_runs_again(shop):
    options = {"look": {"effect": "write"}, "buy": {"timeout_s": 0.2}}
    worker = await shop.start(tools={"python": ["shop.py"], "options": options}).worker()
    shop.hold()
    write = shop.call("look", name="A")
    await shop.noted("look A")
    assert await shop.call("buy", name="B") == ToolOutcome("buy timed out after 0.2 s.", "unknown")
    worker.kill()
    assert (await write).status == "unknown"
    assert shop.effects.count("look A") == 1


async def test_a_write_that_had_not_begun_just_runs(shop):
    worker = await shop.start().worker()
    worker.suspend()
    call = shop.call("refund", name="A")
    await asyncio.sleep(0.05)
    worker.kill()
    assert await call == ToolOutcome("wrote A")
    assert shop.effects == ["write A", "wrote A"]


async def test_an_async_tool_that_blocks_is_interrupted_and_its_neighbours_end_well(shop):
    worker = await shop.start().worker()
    shop.hold()
    write = shop.call("async_refund", name="A")
    await shop.noted("write A")
    blocker = shop.call("async_bad", how="sleep")
    await shop.noted("sleep")
    shop.release()
    assert await shop.ok("count") == "1"
    assert await blocker == ToolOutcome("async_bad timed out after 2 s.", "unknown")
    assert await write == ToolOutcome("wrote A")
    await shop.noted("cleaned up")
    assert await shop.ok("async_pid") == str(worker.pid)


@pytest.mark.parametrize("how", ["sleep", "gil"])
async def test_others_go_on_beside_a_call_that_blocks_until_it_is_cancelled(shop, how):
    worker = await shop.start().worker()
    blocker = shop.call("endless", how=how)
    await shop.noted(how)
    outcomes = await asyncio.gather(shop.call("async_pid"), shop.call("async_refund", name="A"))
    assert [outcome.status for outcome in outcomes] == ["ok", "ok"]
    assert not blocker.done()
    blocker.cancel()
    await asyncio.wait([blocker])
    assert blocker.cancelled()
    if how == "gil":
        await until(lambda: not is_alive(worker))
    assert [await shop.ok("count") for _ in range(2)] == ["1", "2"]
    assert await shop.ok("async_pid") == await shop.ok("pid")
    assert shop.effects.count("write A") == 1


async def test_a_call_that_holds_the_gil_times_out_and_a_read_beside_it_does_not(shop):
    worker = await shop.start().worker()
    shop.hold()
    read = shop.call("look", name="A")
    await shop.noted("look A")
    holder = shop.call("bad", how="gil")
    await shop.noted("gil")
    shop.release()
    assert await holder == ToolOutcome("bad timed out after 0.5 s.", "unknown")
    assert await read == ToolOutcome("saw A")
    await until(lambda: not is_alive(worker))


async def test_a_blocked_loop_that_cannot_be_freed_costs_the_worker(shop):
    worker = await shop.start().worker()
    assert (await shop.call("async_bad", how="stubborn")).status == "unknown"
    await until(lambda: not is_alive(worker))
    assert await shop.ok("async_pid") == await shop.ok("pid")


async def test_after_a_timeout_another_write_ends_before_the_worker_is_replaced(shop):
    worker = await shop.start().worker()
    shop.hold()
    write = shop.call("refund", name="A")
    await shop.noted("write A")
    assert await shop.call("bad", how="sleep") == ToolOutcome("bad timed out after 0.5 s.", "unknown")
    await asyncio.sleep(2.5)  # Past the hung call's grace.
    assert is_alive(worker)
    shop.release()
    assert await write == ToolOutcome("wrote A")
    await until(lambda: not is_alive(worker))
    assert await shop.ok("count") == "1"


async def test_a_write_that_timed_out_runs_on_and_a_call_with_its_key_gets_its_result(shop):
    shop.start().hold()
    assert (await shop.call("ship", key="k", name="A")).status == "unknown"
    shop.release()
    await shop.noted("wrote A")
    assert await shop.ok("ship", key="k", name="A") == "wrote A"
    assert shop.effects == ["write A", "wrote A"]


async def test_a_late_writes_result_outlives_the_worker(shop):
    worker = await shop.start().worker()
    shop.hold()
    assert (await shop.call("ship", key="k", name="A")).status == "unknown"
    shop.release()
    await until(lambda: any(shop.running.worker.glob("late-*")))
    worker.kill()
    await until(lambda: not is_alive(worker))
    assert await shop.ok("ship", key="k", name="A") == "wrote A"
    assert shop.effects == ["write A", "wrote A"] and not any(shop.running.worker.glob("late-*"))


async def test_a_cancelled_async_call_cleans_up_and_keeps_the_worker(shop):
    worker = await shop.start().worker()
    shop.hold()
    call = shop.call("async_refund", name="A")
    await shop.noted("write A")
    call.cancel()
    await shop.noted("left A")
    assert await shop.worker() == worker


async def test_a_new_worker_runs_the_files_as_they_were_at_the_start(shop):
    worker = await shop.start().worker()
    (shop.folder / "shop.py").write_text("def broken(:")
    (shop.folder / "helpers.py").unlink()
    worker.kill()
    await until(lambda: not is_alive(worker))
    assert await shop.ok("version") == await shop.ok("isolated_version") == "1a"
    assert [await shop.ok("count") for _ in range(2)] == ["1", "2"]


async def test_while_a_new_worker_cannot_import_calls_are_not_run_and_say_why(shop):
    worker = await shop.start().worker()
    (shop.folder / "unimportable").touch()
    worker.kill()
    outcome = await shop.call("refund", name="A")
    assert outcome.status == "not_run"
    assert "the database is down" in outcome.content
    (shop.folder / "unimportable").unlink()
    async with asyncio.timeout(60):
        while await shop.ok("count") != "2":
            pass


async def test_a_check_that_crashes_or_freezes_fails_only_its_answer(shop):
    settings = shop.start(refine={"python": ["shop.py"]}).running
    check = load_checks(settings.config.refine.python, settings.worker)["risky"]
    assert "Killed by signal 11" in await check.issue("segfault")
    assert await check.issue("fine") is None
    assert await check.issue("wrong") == "The answer fails the check risky."
    assert await check.issue("gil") == "The check risky did not finish within 0.5 s."


OWNER = """
    import asyncio, sys, time
    from pathlib import Path
    from tuppence.config.home import Home
    from tuppence.config.resolver import load_settings
    from tuppence.toolbox.catalogue import configured_tools
    from tuppence.toolbox.worker.keeper import running_worker
    from tuppence.tools.base import ToolContext

    with running_worker(load_settings(Home(Path("home")), Path("config.yaml").resolve(), {})) as settings:
        call = configured_tools(settings).tools["spawn"].run({}, ToolContext("t", "k", Path()))
        print(asyncio.run(call), settings.worker, flush=True)
        time.sleep(3600)
"""


async def test_the_worker_and_its_children_die_with_a_killed_service(shop):
    shop.settings()
    owner = await asyncio.create_subprocess_exec(
        sys.executable, "-c", textwrap.dedent(OWNER), cwd=shop.folder, stdout=asyncio.subprocess.PIPE
    )
    try:
        pids, folder = (await owner.stdout.readline()).decode().split()
        processes = [psutil.Process(pid) for pid in json.loads(pids)]
    finally:
        owner.kill()
        await owner.wait()
    await until(lambda: not any(map(is_alive, processes)))
    shutil.rmtree(folder)
