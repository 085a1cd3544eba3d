"""Writes whose outcome is not known, and work that must outlast a fault elsewhere."""

import pytest

from rig import calls_then, until
from tuppence.core.errors import Unavailable
from tuppence.testing import Call, Say, Status, script

TOOLS = """
    import asyncio
    from pathlib import Path
    from tuppence import NotRun, tool

    HERE = Path(__file__).parent
    FAULTS = {"broken": RuntimeError, "timeout": TimeoutError, "not_run": NotRun, "bad": ValueError}

    async def act(how):
        with (HERE / "effects.log").open("a") as log:
            log.write(how + "\\n")
        while (HERE / "hold").exists():
            await asyncio.sleep(0.01)
        if how in FAULTS:
            raise FAULTS[how](how)
        return "fine"

    @tool
    async def pay(how: str, note: str = "") -> str:
        '''Write.'''
        return await act(how)

    @tool(idempotent=True)
    async def put(how: str) -> str:
        '''Write, once for each key.'''
        return await act(how)
"""


async def start_held(rig):
    (rig.folder / "hold").touch()
    task_id = await rig.start(tools=TOOLS).submit()
    await until(lambda: rig.effects)
    return task_id


async def crash_and_let_go(rig):
    await rig.stop()
    (rig.folder / "hold").unlink()
    await rig.crash()


@pytest.mark.parametrize(
    ("name", "how", "status"),
    [
        ("pay", "broken", "waiting"),
        ("put", "timeout", "waiting"),
        ("pay", "not_run", "done"),
        ("pay", "bad", "waiting"),
    ],
)
async def test_repeating_a_write_that_broke_midway_needs_approval(rig, sim, name, how, status):
    call = Say(calls=[Call(name, {"how": how})])
    sim.respond = script(call, call, "It failed.")
    assert (await rig.start(tools=TOOLS).run()).status == status
    assert ("nobody knows" in sim.requests[1].tool_results[0]) == (status == "waiting")


async def test_a_null_argument_does_not_disguise_a_repeat(rig, sim):
    sim.respond = Say(calls=[Call("pay", {"how": "timeout", "note": None})])
    task = await rig.resume((await rig.start(tools=TOOLS).run()).id, happened=True)
    assert (task.status, len(rig.effects)) == ("waiting", 1)


async def test_an_interrupted_idempotent_write_that_may_not_run_again_stays_in_doubt(rig, sim):
    sim.respond = calls_then("Finished.", Call("put", {"how": "well"}))
    task_id = await start_held(rig)
    await rig.override(disable_tools=["put"])
    await crash_and_let_go(rig)
    await rig.wait(task_id)
    assert len(rig.effects) == 1 and "nobody knows" in sim.requests[-1].tool_results[0]


@pytest.mark.parametrize(("name", "how"), [("put", "broken"), ("pay", "not_run")])
async def test_an_override_reaches_a_write_before_its_retry(rig, sim, name, how):
    sim.respond = calls_then("Finished.", Call(name, {"how": how}))
    task_id = await start_held(rig)
    await rig.override(disable_tools=[name])
    (rig.folder / "hold").unlink()
    await rig.wait(task_id)
    [told] = sim.requests[-1].tool_results
    assert len(rig.effects) == 1 and "disabled" in told and ("nobody knows" in told) == (how == "broken")


async def test_a_persons_word_on_a_write_outlasts_a_second_resume(rig, sim):
    sim.respond = calls_then("Finished.", Call("pay", {"how": "well"}))
    task_id = await start_held(rig)
    await rig.override(paused=True)
    await crash_and_let_go(rig)
    await rig.wait(task_id)
    assert (await rig.resume(task_id, happened=False)).status == "deferred"
    await rig.resume(task_id)
    await rig.override(paused=False)
    await rig.finish(task_id)
    assert sim.requests[-1].tool_results == ["fine"]


@pytest.mark.parametrize("reply", [Say("CANNOT: the file is missing."), Say(stop="refusal")])
async def test_a_task_that_gave_up_tries_again_when_resumed(rig, sim, reply):
    sim.respond = script(reply, reply, "Found it.")
    task = await rig.resume((await rig.start().run()).id)
    assert (task.status, len(sim.requests)) == ("needs_human", 2)
    assert (await rig.resume(task.id)).answer == "Found it."


@pytest.mark.parametrize(("actor", "method"), [("semaphore", "release"), ("breakers", "report")])
async def test_a_paid_reply_is_kept_when_its_outcome_cannot_be_reported(rig, sim, monkeypatch, actor, method):
    async def down(*_):
        raise Unavailable("it is restarting")

    def answer(request):
        monkeypatch.setattr(getattr(rig, actor), method, down)
        return "Yes."

    sim.respond = script(Status(500), answer)
    task = await rig.start().run()
    assert (task.answer, len(sim.requests), rig.budget.presumed_usd) == ("Yes.", 2, 0)


async def test_changed_preset_checks_open_a_new_segment(rig, sim):
    def presets(word):
        return {"refine": {"presets": {"mine": {"checks": [{"type": "contains", "text": word}]}}}}

    sim.respond = script(Say(calls=[Call("stock", {"sku": "A"})], thinking="Hm."), "Seven tents.")
    task = await rig.start(presets("poles"), api="anthropic").run(preset="mine", max_steps=1)
    await rig.stop()
    task = await rig.start(presets("tents"), api="anthropic").resume(task.id, max_steps=2)
    assert task.status == "done" and len(rig.events(task.id, "segment")) == 2
