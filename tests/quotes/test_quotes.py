import random
from decimal import Decimal
from inspect import signature

import pytest

from rig import keeps_working
from tuppence.cli import tasks as cli_tasks
from tuppence.core.errors import InvalidRequest
from tuppence.core.requests import TaskRequest
from tuppence.features.routing.router import RouterService
from tuppence.quotes import commands as cli_quote
from tuppence.quotes.estimate import Cost, high_cost, mean_cost
from tuppence.quotes.quote import quote_task
from tuppence.quotes.store import past_tasks
from tuppence.testing import Say

PROMPT = "Is TENT-2 available?"
PLAIN = {"policies": {"evaluator": "off"}, "quotes": {"min_tasks": 9}}


async def quote(rig, prompt=PROMPT, **fields):
    router = RouterService(rig.settings)
    quoted = await quote_task(TaskRequest(prompt=prompt, **fields), router, rig.db, rig.settings)
    assert 0 <= quoted.expected_usd <= quoted.high_usd <= quoted.max_usd
    return quoted


async def history(rig, **fields):
    costs = []
    for number in range(1, 10):
        rig.sim.respond = lambda _, tokens=100 * number: Say("Yes.", output_tokens=tokens)
        costs.append((await rig.run(PROMPT, **fields)).cost_usd)
    return costs


@pytest.mark.parametrize(
    ("costs", "mean", "high"),
    [
        ([Cost(n) for n in range(1, 9)], 4, 100),
        ([Cost(n) for n in range(1, 10)], 5, 9),
        ([Cost(n) for n in range(1, 20)], 10, 18),
        ([Cost(500)] * 20, 100, 100),
        ([Cost(1, cut_off=True)] * 30 + [Cost(n) for n in range(1, 20)], 10, 19),
        ([Cost(10)] * 15 + [Cost(20, cut_off=True)] * 5, 32, 100),
    ],
)
def test_the_figures(costs, mean, high):
    assert mean_cost(costs, 100) == pytest.approx(mean, abs=0.5)
    assert high_cost(costs, 100) == high


@pytest.mark.parametrize("cut_share", [0, 0.4])
def test_nine_in_ten_are_covered_though_limits_cut_the_history_short(cut_share):
    draw = random.Random(0)

    def observed():
        cost, limit = draw.randrange(1000), draw.randrange(1000) if draw.random() < cut_share else 1000
        return Cost(min(cost, limit), cost > limit)

    # Costs are uniform, so a high figure of 900 covers nine in ten.
    highs = [high_cost([observed() for _ in range(59)], 1000) for _ in range(200)]
    assert 890 < sum(highs) / len(highs) < 925


async def test_a_first_quote_says_so_and_leaves_no_trace(rig):
    quoted = await quote(rig.start(PLAIN), budget_usd="0.25")
    assert "too little history" in quoted.note
    assert 0 < quoted.expected_usd < quoted.high_usd == quoted.max_usd == Decimal("0.25")
    assert (rig.sim.requests, rig.reader.tasks(1).tasks, rig.budget.spent_usd) == ([], [], 0)
    assert (await rig.run(PROMPT)).model == quoted.model


async def test_history_gives_the_figures_and_a_long_file_raises_them(rig):
    costs = await history(rig.start(PLAIN))
    quoted = await quote(rig)
    assert (quoted.similar_tasks, quoted.note, quoted.high_usd) == (9, None, max(costs))
    assert quoted.expected_usd == pytest.approx(sum(costs) / 9, abs=Decimal("1e-9"))
    assert (await quote(rig, kind="search")).similar_tasks == 0

    files = [{"name": "a.txt", "content": "word " * 10_000}]
    longer = await quote(rig, files=files)
    rig.sim.respond = lambda _: Say("Yes.", output_tokens=500)
    actual = (await rig.run(PROMPT, files=files)).cost_usd
    assert longer.expected_usd > 2 * quoted.expected_usd
    assert longer.expected_usd == pytest.approx(actual, rel=Decimal("0.25"))


async def test_another_models_history_is_repriced(rig):
    small = rig.sim.config()["models"]["small"]
    models = {
        name: small | {"usd_per_mtok": {"input": usd, "output": usd}}
        for name, usd in (("small", 1), ("big", 4))
    }
    costs = await history(
        rig.start(PLAIN | {"models": models, "tiers": {"frontier": ["big"]}}), tier="budget"
    )
    quoted = await quote(rig, tier="frontier")
    assert (quoted.model, "at its prices" in quoted.note) == ("big", True)
    assert quoted.high_usd == pytest.approx(4 * max(costs), rel=Decimal("0.01"))


async def test_tasks_that_ran_out_of_steps_do_not_pass_for_cheap_ones(rig):
    rig.start(PLAIN).sim.respond = keeps_working
    tasks = [task := await rig.run(PROMPT, max_steps=1) for _ in range(9)]
    assert (await quote(rig, max_steps=1)).high_usd < 2 * max(each.cost_usd for each in tasks)
    roomier = await quote(rig, max_steps=10)
    assert roomier.high_usd == roomier.max_usd > 10 * task.cost_usd


@pytest.mark.parametrize(("cap", "name"), [("daily_usd", "today's"), ("monthly_usd", "the month's")])
async def test_the_maximum_is_what_is_left(rig, cap, name):
    task = await rig.start(PLAIN | {"budget": {cap: 0.2}}).run(PROMPT)
    quoted = await quote(rig, budget_usd=5)
    assert (quoted.max_usd, name in quoted.note) == (Decimal("0.2") - task.cost_usd, True)
    assert (await quote(rig, budget_usd=5, wait_for_budget=True)).max_usd == 5


async def test_reads_are_bounded_and_leave_out_subagents_and_failures(rig):
    rig.start(PLAIN)
    first, second, *_ = [await rig.run(PROMPT) for _ in range(4)]
    assert len(past_tasks(rig.db, first.kind, 3)) == 3
    rig.db.execute("UPDATE tasks SET parent_id = ? WHERE id = ?", (first.id, second.id))
    rig.db.execute("UPDATE tasks SET status = 'failed' WHERE id = ?", (first.id,))
    assert len(past_tasks(rig.db, first.kind, 10)) == 2


def test_the_command_takes_the_options_of_run():
    assert {*signature(cli_quote.quote).parameters} == {*signature(cli_tasks.run).parameters} - {"detach"}


async def test_what_could_not_run_gets_no_quote(rig):
    with pytest.raises(InvalidRequest, match="no configured model can read"):
        await quote(rig.start(PLAIN), "word " * 390_000)
