from rig import calls_then, keeps_working, until
from tuppence.testing import Call, Say, Status

PRICE = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
TIERS = {"models": {"big": {"provider": "sim", "usd_per_mtok": PRICE}}, "tiers": {"frontier": ["big"]}}


async def override_during_the_first_call(rig, reply, override, **fields):
    """The call is answered only once the override is stored."""
    stored = []

    async def respond(request):
        await until(lambda: stored)
        return reply(request)

    rig.sim.respond = respond
    task_id = await rig.submit(**fields)
    await until(lambda: rig.sim.requests)
    await rig.override(**override)
    stored.append(True)
    return await rig.wait(task_id)


def three_steps(request):
    return keeps_working(request) if request.step < 2 else Say("Done.")


async def test_a_forced_tier_reaches_a_running_task_by_its_next_step_and_outlasts_a_restart(rig, sim):
    await override_during_the_first_call(rig.start(TIERS), three_steps, {"tier": "budget"}, tier="frontier")
    assert [request.model for request in sim.requests] == ["big", "small", "small"]
    await rig.crash()
    assert (await rig.run(tier="frontier")).model == "small"
    await rig.override(tier="auto")
    assert (await rig.run(tier="frontier")).model == "big"


async def test_a_tool_disabled_while_the_model_asks_for_it_does_not_write(rig, sim):
    reply = calls_then("Could not.", Call("refund", {"order": "A7"}))
    task = await override_during_the_first_call(rig.start(), reply, {"disable_tools": ["refund"]})
    assert (task.status, rig.effects) == ("done", []) and "disabled refund" in sim.requests[-1].tool_results[
        0
    ]
    assert sim.requests[1].extends(sim.requests[0])
    await rig.override(enable_tools=["refund"])
    await rig.run()
    assert rig.effects == ["refund A7"]


async def test_a_pause_holds_running_and_new_tasks_through_a_restart_until_it_is_lifted(rig, sim):
    running = await override_during_the_first_call(rig.start(), three_steps, {"paused": True})
    new = await rig.run()
    await rig.crash()
    await rig.override(tier="budget", reset=True)
    assert [(task.status, task.wakes_at) for task in (running, new)] == [("deferred", None)] * 2
    assert len(sim.requests) == 1 and rig.budget.held_usd == 0
    await rig.override(paused=False)
    assert [(await rig.finish(task.id)).steps for task in (running, new)] == [3, 3]


async def test_retries_can_be_sent_to_a_person(rig, sim):
    sim.respond = Status(503)
    await rig.start().override(retries_to_human=True)
    task = await rig.run()
    assert (task.status, len(sim.requests)) == ("needs_human", 1) and "503" in task.reason
    sim.respond = "Yes."
    assert (await rig.resume(task.id)).status == "done"


async def test_an_unusual_rate_of_paid_calls_forces_the_budget_tier_and_alerts(rig, sim):
    sim.respond = lambda request: keeps_working(request) if request.step < 5 else Say("Done.")
    await rig.start(TIERS | {"budget": {"surge_calls": 3}}).run(tier="frontier")
    assert [request.model for request in sim.requests] == ["big"] * 3 + ["small"] * 3
    assert [alert.kind for alert in rig.budget.alerts] == ["surge"]
    await rig.override(reset=True)
    sim.respond = "Yes."
    assert (await rig.run(tier="frontier")).model == "big"
