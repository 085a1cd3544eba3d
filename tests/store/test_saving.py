from datetime import date
from decimal import Decimal

import pytest

from rig import calls_then
from tuppence.console.overview import overview
from tuppence.ledger.reports import report
from tuppence.service.descriptions import saving
from tuppence.testing import Call, Say, Status, script

PRICES = {"cheap": (1, 5), "strong": (10, 50), "dearest": (20, 100)}
TIERS = {"budget": ["cheap"], "standard": ["strong"], "frontier": ["dearest"]}


def start(rig, tiers=TIERS):
    models = {
        name: {
            "provider": "sim",
            "context_tokens": 64_000,
            "usd_per_mtok": {"input": read, "output": written},
        }
        for name, (read, written) in PRICES.items()
    }
    rig.start({"models": models, "tiers": tiers, "budget": {"daily_usd": 50}})


def on_strong(task):
    used = [call.usage for call in task.calls if call.usage]
    return (
        sum(10 * each.prompt + Decimal("2.5") * each.cache_write + 50 * each.output for each in used) / 10**6
    )


async def test_a_task_the_report_and_the_card_price_the_same_tokens_on_the_strong_model(rig, sim):
    start(rig)
    sim.respond = calls_then("One paper.", Call("scholar", {"query": "tents"}))
    task = await rig.run("Find a paper on tents.", tier="budget")
    estimate = task.estimated_saving
    assert (estimate.strong_model, estimate.strong_usd) == ("strong", on_strong(task) + Decimal("0.04"))
    assert estimate.saved_usd == estimate.strong_usd - task.cost_usd == on_strong(task) * Decimal("0.9")
    assert report(rig.db, "day", date.min, date.max).estimated_saving == estimate
    card = overview(rig.db, rig.settings, 1, task.updated_at.timestamp()).savings[0]
    assert (card.usd, "estimate" in card.name) == (estimate.saved_usd, True)
    assert saving(estimate)[0].startswith("Estimate: on strong") and saving(estimate)[0].endswith(" more.")


async def test_a_presumed_charge_is_neither_saved_nor_lost(rig, sim):
    start(rig)
    sim.respond = script(Status(504), Say("Seven."))
    task = await rig.finish(await rig.submit(tier="budget"))
    assert any(call.presumed for call in task.calls)
    assert task.estimated_saving.saved_usd == on_strong(task) * Decimal("0.9")
    assert report(rig.db, "model", date.min, date.max).estimated_saving == task.estimated_saving


@pytest.mark.parametrize(("tier", "share", "sentences"), [("standard", 0, 0), ("frontier", -1, 1)])
async def test_the_strong_model_saves_nothing_and_a_dearer_one_loses(rig, sim, tier, share, sentences):
    start(rig)
    sim.respond = "Seven."
    task = await rig.run(tier=tier, budget_usd=5)
    assert task.estimated_saving.saved_usd == on_strong(task) * share
    assert [line.endswith(" less.") for line in saving(task.estimated_saving)] == [True] * sentences


async def test_with_no_paid_model_there_is_no_estimate(rig):
    start(rig, {"local": ["embedded"], "budget": []})
    assert (await rig.run("Hello", tier="local")).estimated_saving is None
