"""Where a ladder meets the rest of Tuppence."""

import os
import subprocess
from dataclasses import replace

import pytest

from routing_world import CHECKED, climbed, finished, first_to, plays, start, write
from tuppence.core.keys import KeyRequest
from tuppence.core.requests import TaskRequest
from tuppence.files.recorder import MAX_FILE_BYTES
from tuppence.store.keys import CreateKey, find_key
from tuppence.testing import Call, Say
from tuppence.tools.builtin.shell.sandbox import sandbox_problem

sandboxed = pytest.mark.skipif(sandbox_problem() is not None, reason="needs bubblewrap")
CLEAN = [("cheap", "failed", True), ("mid", "passed", False)]
KEPT = [("cheap", "failed", False), ("mid", "passed", False)]


def bash(command):
    return Call("Bash", {"command": command})


def shell(command, folder):
    return subprocess.run(command, shell=True, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture
def work(tmp_path):
    (folder := tmp_path / "work").mkdir()
    commit = "git -c user.name=a -c user.email=a@example.com commit -qm a"
    shell(f"git init -q; echo a > old.txt; git add .; {commit}; echo b >> old.txt; echo c > new.txt", folder)
    return folder


@sandboxed
async def test_the_users_uncommitted_work_comes_back_and_a_subagents_goes(rig, sim, work):
    look = "git status --short; cat *.txt"
    spoil, delegate = bash("echo x > old.txt; rm new.txt"), Call("Task", {"goal": "Help out"})
    main = plays(cheap=[spoil, delegate, "Done."], mid=[bash(look), write("out", "4"), "Done."])
    helper = plays(cheap=[write("junk.txt", "x"), "Written."])
    sim.respond = lambda request: (helper if "Help out" in request.user_texts[0] else main)(request)
    before = shell(look, work)
    task = await finished(start(rig), workspace=str(work), verify="grep -qx 4 out", profile="code")
    assert climbed(task) == CLEAN and sim.requests[-1].tool_results[0].strip() == before.strip()


@sandboxed
async def test_nothing_is_undone_if_the_snapshot_lacks_a_file_that_was_changed(rig, sim, work):
    (work / "big").touch()
    os.truncate(work / "big", MAX_FILE_BYTES + 1)
    sim.respond = plays(cheap=[bash("echo x | tee big old.txt"), "No."], mid=["RIGHT"])
    task = await finished(start(rig), workspace=str(work), profile="code", **CHECKED)
    assert (climbed(task), (work / "old.txt").read_text()) == (KEPT, "x\n")


async def test_attachments_come_back_as_they_were_sent(rig, sim):
    read = Call("Read", {"file_path": "in.txt"})
    sim.respond = plays(cheap=[write("in.txt", "spoiled"), "No."], mid=[read, "RIGHT"])
    task = await finished(start(rig), files=[{"name": "in.txt", "content": "as sent"}], **CHECKED)
    assert climbed(task) == CLEAN and "as sent" in sim.requests[-1].tool_results[0]


@pytest.mark.parametrize(
    "call",
    [
        Call("Remember", {"fact": "The tents are red."}),
        Call("Schedule", {"message": "Look at the tents", "at": "72h"}),
        Call("Ask", {"question": "Which tent?"}),
    ],
    ids=lambda call: call.name,
)
async def test_what_cannot_be_undone_is_not_forgotten(rig, sim, call):
    sim.respond = plays(cheap=[call, "No."], mid=["RIGHT"])
    task = await start(rig).run("Remember that the tents are red, and remind me in three days", **CHECKED)
    if call.name == "Ask":
        task = await rig.respond(task.id, "The red one")
    assert climbed(task) == KEPT and first_to(sim, "mid").tool_results


async def test_a_key_climbs_only_its_own_models(rig, sim):
    sim.respond = Say("No.")
    limited = KeyRequest(name="k", daily_usd=1, models=["cheap", "top"])
    await start(rig).ledger_service.change(CreateKey("k", "hash", limited))
    await rig.dispatcher.submit("a", TaskRequest(prompt="Look", **CHECKED), None, find_key(rig.db, "k"))
    assert (await rig.wait("a")).status == "needs_human"
    assert {request.model for request in sim.requests} == {"cheap", "top"}


@pytest.mark.parametrize("calls_before", [1, 3], ids=["on the first rung", "on the second"])
async def test_a_surge_has_the_dearer_rungs_wait_for_its_end(rig, sim, calls_before):
    sim.respond = plays(cheap=["No."], mid=[Call("stock", {"sku": "A"}), "RIGHT"])
    start(rig, {"budget": {"surge_calls": calls_before}})
    tasks = [await rig.run(**CHECKED), await rig.run(**CHECKED)]
    assert [task.status for task in tasks] == ["deferred"] * 2
    assert {request.model for request in sim.requests[calls_before:]} == {"cheap"}
    await rig.ledger_service.set_caps(replace(rig.settings.config.budget.caps, surge_calls=None))
    await rig.override(reset=True)
    assert [climbed(await rig.finish(task.id)) for task in tasks] == [CLEAN] * 2
