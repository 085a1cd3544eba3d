"""A wave's money when the cap is lowered, a backup is restored or an invoice is reconciled."""

import math
from decimal import Decimal

import routing_world
from deadline_rig import DAY_S, HOUR_S, NOON, billed, each_once, finish_all, in_a_wave, park, start
from rig import until
from tuppence.config.home import Home
from tuppence.ledger.views import Invoice
from tuppence.store import parking
from tuppence.testing import Hang, Say, script
from tuppence.upkeep.backups import back_up, restore


async def test_a_wave_that_a_lowered_cap_no_longer_covers_is_cancelled(rig, sim, clock):
    start(rig, clock)
    sim.slow.takes_s, sim.respond = math.inf, Say("Done.", output_tokens=2000)
    ids = await park(rig, 8, DAY_S, max_steps=1)
    await in_a_wave(rig)
    await rig.stop()
    start(rig, clock, budget={"daily_usd": "0.05"})
    await rig.dispatcher.activity()
    await until(lambda: sim.slow.jobs[0].ended_at)
    sim.slow.takes_s = 0
    await finish_all(rig, ids)
    assert 0 < sim.bill_usd <= Decimal("0.05")


async def test_a_restored_home_collects_its_wave_for_when_its_tasks_are_resumed(rig, sim, clock):
    start(rig, clock)
    sim.slow.takes_s, operations = math.inf, []
    ids = await park(rig, 2)
    await in_a_wave(rig)
    back_up(rig.home, archive := rig.folder / "backup.tar.gz")
    await rig.stop()
    rig.home = Home(rig.folder / "restored")
    assert restore(archive, rig.home) == 2
    start(rig, clock)
    sim.slow.on_operation = operations.append
    await rig.dispatcher.activity()
    await until(lambda: len(operations) > 2)
    sim.slow.takes_s = 0
    await until(lambda: not parking.has_work(rig.db))
    assert rig.budget.spent_usd == sim.bill_usd > 0
    await rig.override(paused=False)
    assert [(await rig.resume(task_id)).answer for task_id in ids] == ["Re: row 00", "Re: row 01"]
    assert billed(sim) == each_once(2)


async def test_a_wave_from_the_day_before_does_not_explain_away_what_is_presumed(rig, sim, clock):
    start(rig, clock)
    clock.set(NOON + 11.9 * HOUR_S)
    sim.slow.takes_s, sim.respond = HOUR_S, Say("Done.", output_tokens=1000)
    ids = await park(rig, 1, DAY_S)
    await in_a_wave(rig)
    clock.offset_s += HOUR_S
    await finish_all(rig, ids)
    day_before = sim.bill_usd
    sim.respond = script(Hang(0), "Done.")
    await rig.run("Say it.", tier="budget")
    billed_usd = sim.bill_usd - day_before
    invoice = Invoice(provider="sim", since="2027-03-11", until="2027-03-11", billed_usd=billed_usd)
    assert (await rig.ledger_service.reconcile(invoice, ["small"], "r")).calls == 1
    assert rig.budget.month.spent_usd == sim.bill_usd


async def test_a_cost_that_the_provider_reports_is_not_halved_again(rig, sim, clock):
    start(rig, clock, "openai-chat", models={"small": {"traits": {"reports_cost": True}}})
    sim.respond = Say("Done.", cost_usd="0.001")
    (task,) = await finish_all(rig, await park(rig, 1))
    assert [call.route for call in task.calls] == ["batch"]


async def test_what_a_model_costs_is_learned_at_its_ordinary_price(rig, sim, clock):
    routing_world.start(rig)
    sim.respond = lambda request: "WRONG" if request.model == "cheap" else "RIGHT"
    task = await rig.finish(await rig.submit("Say it.", deadline_s=3 * DAY_S, **routing_world.CHECKED))
    assert [rung.outcome for rung in task.rungs] == ["failed", "passed"]
    assert {call.route for call in task.calls if call.role == "main"} == {"batch"}
    await until(lambda: rig.db.execute("SELECT 1 FROM outcomes").fetchone())
    ordinary = task.cost_usd + sum(call.cost_usd for call in task.calls if call.route == "batch")
    for table in ("rungs", "outcomes"):
        assert rig.db.execute(f"SELECT sum(cost) FROM {table}").fetchone()[0] == ordinary * 10**9
