from deadline_rig import DAY_S, NOON, finish_all
from routing_world import CHECKED, CHECKS, climbed, plays, three_tiers


async def test_each_rung_of_a_ladder_waits_for_a_batch(rig, sim, clock):
    clock.set(NOON)
    (rig.folder / "checks.py").write_text(CHECKS)
    rig.start(three_tiers(sim, {"refine": {"python": ["checks.py"]}}), clock=clock)
    sim.respond = plays(cheap=["No."], mid=["RIGHT"])
    (task,) = await finish_all(rig, [await rig.submit(kind="summarise", deadline_s=DAY_S, **CHECKED)])
    assert climbed(task) == [("cheap", "failed", True), ("mid", "passed", False)]
    assert [(each.route, each.step) for each in sim.requests] == [("batch", 0), ("batch", 1), ("batch", 0)]
    assert [rung.cost_usd for rung in task.rungs] == [
        sum(each.cost_usd for each in sim.requests if each.model == model) for model in ("cheap", "mid")
    ]
