import time
from decimal import Decimal

import pytest

from rig import calls_then, until
from tuppence.testing import Call, Say, script

TOOLS = """
    import time
    from pathlib import Path
    from tuppence import NotRun, current_call, tool

    HERE = Path(__file__).parent
    FAULTS = {"down": ConnectionError, "bad": ValueError, "not_run": NotRun, "timeout": TimeoutError}

    def act(how):
        with (HERE / "effects.log").open("a") as log:
            log.write(current_call().idempotency_key + "\\n")
        if how in FAULTS:
            raise FAULTS[how](how)
        while (HERE / "hold").exists():
            time.sleep(0.01)
        return "fine"

    @tool(effect="read")
    def look(how: str, n: int = 0) -> str:
        '''Read.'''
        return act(how)

    @tool
    def pay(how: str, n: int = 0) -> str:
        '''Write.'''
        return act(how)

    @tool(idempotent=True)
    def put(how: str, n: int = 0) -> str:
        '''Write, safely.'''
        return act(how)

    @tool(effect="dangerous")
    def wipe(n: int) -> str:
        '''Destroy.'''
        return act("well")

    @tool(effect="read", health=lambda: not (HERE / "sick").exists())
    def weather() -> str:
        '''Has a health check.'''
        return act("well")
"""

REPEATABLE = {"tools": {"options": {"pay": {"repeatable": True, "idempotent": True}}}}


async def call(rig, name, how, times=1, **fields):
    rig.sim.respond = calls_then(
        "It may have failed.", *(Call(name, {"how": how, "n": n}) for n in range(times))
    )
    return await rig.run(**fields)


@pytest.mark.parametrize(
    ("name", "how", "runs", "status"),
    [
        ("look", "down", 4, "done"),
        ("look", "timeout", 4, "done"),
        ("look", "bad", 1, "done"),
        ("pay", "down", 1, "done"),
        ("pay", "not_run", 2, "done"),
        ("pay", "timeout", 1, "needs_human"),
        ("put", "down", 2, "done"),
        ("put", "timeout", 2, "done"),
    ],
)
async def test_retries_follow_the_effect_and_the_cause_and_keep_one_key(rig, name, how, runs, status):
    task = await call(rig.start(tools=TOOLS), name, how)
    assert (len(rig.effects), len(set(rig.effects)), task.status) == (runs, 1, status)


async def test_each_call_has_its_own_key_but_one_sent_twice_runs_once(rig, sim):
    twice = Call("pay", {"how": "well"}, id="call_1")
    sim.respond = calls_then("Finished.", twice, twice, Call("pay", {"how": "well", "n": 1}))
    await rig.start(tools=TOOLS).run()
    assert (len(rig.effects), len(set(rig.effects)), sim.requests[-1].tool_results) == (2, 2, ["fine"] * 3)


async def test_the_same_write_in_another_step_or_task_has_another_key(rig, sim):
    write = Say(calls=[Call("put", {"how": "well"})])
    rig.start({"tools": {"options": {"put": {"repeatable": True}}}}, tools=TOOLS)
    for _ in range(2):
        sim.respond = script(write, write, "Finished.")
        await rig.run()
    assert (len(rig.effects), len(set(rig.effects))) == (4, 4)


async def test_a_write_run_again_while_the_first_is_still_going_waits_for_it(rig, sim):
    (hold := rig.folder / "hold").touch()
    task = await call(rig.start({"tools": {"timeout_s": 0.3}}, tools=TOOLS), "pay", "well")
    assert task.status == "needs_human"
    hold.unlink()
    assert (await rig.resume(task.id, happened=False)).status == "done"
    assert len(rig.effects) == 1 and sim.requests[-1].tool_results == ["fine"]


async def test_three_broken_calls_open_a_tools_breaker_and_one_probe_closes_it(rig, sim):
    rig.start({"breakers": {"open_s": 1}, "retries": {"write_tool": 0}} | REPEATABLE, tools=TOOLS)
    await call(rig, "pay", "down", times=4)
    assert len(rig.effects) == 3 and "breaker is open" in sim.requests[-1].tool_results[3]
    await until(lambda: time.time() > rig.reader.conditions().breakers[0].probe_at.timestamp())
    await call(rig, "pay", "well", times=2)
    assert len(rig.effects) == 5 and rig.reader.conditions().breakers == []


async def test_bad_arguments_and_failures_at_one_time_do_not_open_it(rig):
    rig.start({"retries": {"read_tool": 0}} | REPEATABLE, tools=TOOLS)
    await call(rig, "pay", "bad", times=5)
    await call(rig, "look", "down", times=5)
    assert len(rig.effects) == 10 and rig.reader.conditions().breakers == []


async def test_a_health_check_opens_and_closes_a_breaker(rig, sim):
    sim.respond = calls_then("Finished.", Call("weather", {}))
    (sick := rig.folder / "sick").touch()
    await rig.start({"breakers": {"health_every_s": 0.05}}, tools=TOOLS).breakers.watch(-1)
    await until(lambda: rig.reader.conditions().breakers)
    await rig.run()
    assert rig.effects == [] and "health check failed" in sim.requests[-1].tool_results[0]
    sick.unlink()
    await until(lambda: not rig.reader.conditions().breakers)


async def degrade(rig, good, bad):
    await call(rig, "look", "well", times=good)
    for _ in range(bad):
        await call(rig, "look", "down")


def levels(rig):
    return [each.level for each in rig.reader.conditions().degraded]


async def test_one_runaway_cannot_degrade_its_profile(rig):
    await call(rig.start(tools=TOOLS), "look", "well", times=10)
    await call(rig, "look", "down", times=30)
    assert levels(rig) == []


async def test_a_tools_own_errors_degrade_nobody(rig):
    rig.start(tools=TOOLS)
    for _ in range(12):
        await call(rig, "look", "bad")
    assert levels(rig) == [] and (await call(rig, "pay", "well")).status == "done"


@pytest.mark.parametrize(("good", "bad", "level"), [(12, 8, "cautious"), (6, 12, "supervised")])
async def test_a_degraded_profiles_guessed_budgets_do_not_grow(rig, sim, monkeypatch, good, bad, level):
    # The task's own good calls would lift the level, if they were reported while it ran.
    monkeypatch.setattr("tuppence.gateway.health_cache.GATHER_S", 60)
    await degrade(rig.start(tools=TOOLS), good, bad)
    assert levels(rig) == [level] and any(f"is {level}" in alert.message for alert in rig.budget.alerts)
    sim.respond = lambda request: Say(
        calls=[Call("Glob", {"pattern": f"*.{request.step}"})], output_tokens=2000
    )
    task = await rig.run()
    assert (task.status, task.budget_usd) == ("out_of_budget", Decimal("0.30"))


async def test_a_supervised_profile_has_no_effects_and_others_are_untouched(rig, sim):
    await degrade(rig.start({"profiles": {"other": {}}}, tools=TOOLS), 6, 12)
    before = len(rig.effects)
    await call(rig, "pay", "well")
    assert len(rig.effects) == before and "only read tools" in sim.requests[-1].tool_results[0]
    await call(rig, "pay", "well", profile="other")
    assert len(rig.effects) == before + 1


async def test_a_paused_profile_stays_paused_through_a_restart_and_recovers_when_quiet(rig, sim):
    await degrade(rig.start({"degradation": {"quiet_s": 2}}, tools=TOOLS), 1, 9)
    await rig.crash()
    sim.reset()
    task = await call(rig, "look", "well")
    assert (task.status, sim.requests) == ("deferred", [])
    assert "9 of its last 10 tool calls failed, most often look" in task.reason
    assert (await rig.finish(task.id)).status == "done" and levels(rig) == []


async def test_silence_denies_and_after_three_the_task_asks_no_more(rig, sim):
    sim.respond = calls_then("Finished.", *(Call("wipe", {"n": n}) for n in range(5)))
    task_id = await rig.start({"approvals": {"timeout_s": 0.01}}, tools=TOOLS).submit()
    await until(lambda: rig.reader.task(task_id).status == "done")
    assert (len(rig.events(task_id, "asked")), rig.effects) == (3, [])
    assert (
        "Nobody approved" in sim.requests[-1].tool_results[0]
        and "unanswered" in sim.requests[-1].tool_results[4]
    )
